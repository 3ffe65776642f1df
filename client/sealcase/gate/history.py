"""Asks git for the policy at the base commit, and for the paths that differ from it."""

from collections.abc import Iterator
from pathlib import Path

from sealcase.errors import UsageError
from sealcase.format.text import from_bytes, to_bytes, to_os
from sealcase.gate.policy import Policy, parse_policy
from sealcase.project_file import PROJECT_FILE, SEALIGNORE_FILE, decode_file, read_text_file, sealignore_lines
from sealcase.workspace.git_command import GitError, start_git


def resolve_base(root: str, ref: str) -> str:
    """Returns the id of the commit that `--base` names."""
    # A tag may be named `origin/main`, and git would take it before the branch.
    spellings = [f"refs/{kind}{ref}" for kind in ("", "tags/", "heads/", "remotes/")]
    names = from_bytes(_git(root, "for-each-ref", "--format=%(refname)", *spellings, may_fail=True)).split("\n")
    meanings = [name for name in names if name in spellings]
    if len(meanings) > 1:
        raise UsageError(f"--base {ref} could mean {' or '.join(meanings)}. Give one of them, or the commit's id.")
    commit = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}", may_fail=True)
    if not commit:
        raise UsageError(f"--base {ref} is not a commit here. In a shallow clone, fetch it first.")
    return commit.decode().strip()


def read_policy(root: str, commit: str | None) -> Policy:
    """Reads the policy from a commit or, without one, from today's files."""
    return parse_policy(_text_at(root, commit, PROJECT_FILE), sealignore_lines(_text_at(root, commit, SEALIGNORE_FILE)))


def committed_since(root: str, base: str) -> list[str]:
    """Returns what HEAD changes since it left the base. Without shared history, that is all in which the two differ."""
    start = _git(root, "merge-base", base, "HEAD", may_fail=True).decode().strip() or base
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return _records(root, "diff-tree", *options, start, "HEAD")


def paths_at(root: str, commit: str) -> list[str]:
    return _records(root, "ls-tree", "-r", "-z", "--name-only", commit)


def head_of(root: str) -> str:
    """Returns the id of the commit that is checked out, or an empty string."""
    return _git(root, "rev-parse", "--verify", "--quiet", "HEAD", may_fail=True).decode().strip()


def parents_of_head(root: str) -> list[str]:
    return _git(root, "rev-parse", "HEAD^@", may_fail=True).decode().split()


def tracked_paths(root: str) -> list[str]:
    return _records(root, "ls-files", "-z")


def uncommitted_paths(root: str) -> Iterator[str]:
    """Yields the tracked files that differ from HEAD, also those that git was told not to look at."""
    # The repository's own config could have git overlook an edit whose mtime was put back.
    strict = ("-c", "core.trustctime=true", "-c", "core.checkStat=default")
    options = ("--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=none")
    for record in _records(root, *strict, "status", *options):
        yield record[3:]
    for record in _records(root, "ls-files", "-z", "-v", "--stage"):
        described, _, path = record.partition("\t")
        flag, _, oid, _ = described.split()
        # Any flag but H keeps a file out of `git status`.
        if flag != "H" and _git(root, "hash-object", "--", to_os(path), may_fail=True) != to_bytes(f"{oid}\n"):
            yield path


def _text_at(root: str, commit: str | None, name: str) -> str | None:
    if not commit:
        return read_text_file(Path(to_os(root), name))
    entry = _git(root, "ls-tree", commit, "--", name)
    if not entry:
        return None
    if not entry.startswith((b"100644", b"100755")):
        raise UsageError(f"{name} at the base is not a plain file, so the policy can't be read from it.")
    return decode_file(_git(root, "cat-file", "blob", f"{commit}:{name}"), name)


def _records(root: str, *arguments: str) -> list[str]:
    return [from_bytes(record) for record in _git(root, *arguments).split(b"\0") if record]


def _git(root: str, *arguments: str, may_fail: bool = False) -> bytes:
    """Returns what git prints. With `may_fail`, a git that fails prints nothing."""
    # A replacement object could put another policy in place of the base's.
    git = start_git(root, "--no-replace-objects", *arguments)
    output, complaint = git.communicate()
    if git.returncode == 0:
        return output
    if may_fail:
        return b""
    raise GitError(f"git failed: {from_bytes(complaint).strip()}")
