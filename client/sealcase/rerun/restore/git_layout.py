"""Decides which restored checkouts share a repository, and where each one's files go."""

import posixpath
from collections.abc import Callable, Iterable
from typing import NamedTuple

from sealcase.format.git_state import Layout, Worktree
from sealcase.format.text import to_bytes
from sealcase.rerun.restore.git_checkout import Checkout
from sealcase.rerun.restore.tree_writer import TreeWriter


class Placed(NamedTuple):
    checkout: Checkout
    layout: Layout


def lay_out(writer: TreeWriter, checkouts: Iterable[Checkout], may_share: Callable[[str], bool]) -> list[list[Placed]]:
    """Returns the worktrees of each repository, and writes the files that tie them together."""
    by_common_folder: dict[str, list[Placed]] = {}
    # Main worktrees come first.
    for checkout in sorted(checkouts, key=lambda each: each.state.worktree is not None):
        worktree = checkout.state.worktree
        layout = Layout(f"{checkout.folder}/.git", f"{checkout.folder}/.git")
        if worktree and _is_usual(checkout.folder, worktree) and may_share(worktree.common_folder):
            others = by_common_folder.get(worktree.common_folder)
            if others or not writer.has(worktree.common_folder):
                layout = Layout(worktree.own_folder, worktree.common_folder)
                _link(writer, checkout.folder, worktree, is_first=not others)
        by_common_folder.setdefault(layout.common_folder, []).append(Placed(checkout, layout))
    return list(by_common_folder.values())


def _link(writer: TreeWriter, folder: str, worktree: Worktree, *, is_first: bool) -> None:
    texts = {
        f"{folder}/.git": worktree.git_file,
        f"{worktree.own_folder}/gitdir": f"{folder}/.git\n",
        f"{worktree.own_folder}/commondir": "../..\n",
    }
    if is_first:
        texts[f"{worktree.common_folder}/HEAD"] = worktree.main_head
    for path, text in texts.items():
        writer.write_file(path, [to_bytes(text)])


def _is_usual(folder: str, worktree: Worktree) -> bool:
    """A seal may not lead git, or have its files written, anywhere but into a `.git`, where no other tool looks."""
    named = posixpath.normpath(posixpath.join(folder, worktree.git_file.removeprefix("gitdir: ").removesuffix("\n")))
    is_below = posixpath.dirname(named) == f"{worktree.common_folder}/worktrees"
    return named == worktree.own_folder and is_below and worktree.common_folder.endswith("/.git")
