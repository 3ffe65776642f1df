"""Says where each of a restored repository's files goes, as gitrepository-layout(5) has it."""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from sealcase.format.git_state import Worktree
from sealcase.format.text import to_bytes
from sealcase.rerun.restore.tree_writer import TreeWriter

_OF_EACH_WORKTREE = ("index", "logs/HEAD", "info/sparse-checkout")


class Layout(NamedTuple):
    """The two folders differ only for a linked worktree."""

    own_folder: str
    common_folder: str

    def path(self, name: str) -> str:
        is_own = name in _OF_EACH_WORKTREE or ("/" not in name and name.endswith("HEAD"))
        return f"{self.own_folder if is_own else self.common_folder}/{name}"


def lay_out(writer: TreeWriter, folder: str, worktree: Worktree | None, is_free: Callable[[str], bool]) -> Layout:
    """Returns the layout of the repository at `folder`, and writes the files that tie a linked worktree's together."""
    if worktree is None or not _is_usual(folder, worktree) or not is_free(worktree.common_folder):
        return Layout(f"{folder}/.git", f"{folder}/.git")
    texts = {
        f"{folder}/.git": worktree.git_file,
        f"{worktree.own_folder}/gitdir": f"{folder}/.git\n",
        f"{worktree.own_folder}/commondir": "../..\n",
        f"{worktree.common_folder}/HEAD": worktree.main_head,
    }
    for path, text in texts.items():
        writer.write_file(path, [to_bytes(text)])
    return Layout(worktree.own_folder, worktree.common_folder)


def _is_usual(folder: str, worktree: Worktree) -> bool:
    """A seal may not lead git, or have its files written, anywhere but into a `.git`, where no other tool looks."""
    named = posixpath.normpath(posixpath.join(folder, worktree.git_file.removeprefix("gitdir: ").removesuffix("\n")))
    is_below = posixpath.dirname(named) == f"{worktree.common_folder}/worktrees"
    return named == worktree.own_folder and is_below and worktree.common_folder.endswith("/.git")
