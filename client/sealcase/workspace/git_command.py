"""Runs git, apart from the caller's own git variables and without letting it lock, fetch or prompt."""

import os
import subprocess

from sealcase.errors import SealcaseError
from sealcase.format.git_state import is_pending_index
from sealcase.format.text import from_bytes, from_os, to_os


class GitError(SealcaseError):
    """Git is missing, or can't read a repository."""


def start_git(
    folder: str, *arguments: str, stdin: int = subprocess.DEVNULL, stderr: int = subprocess.PIPE
) -> subprocess.Popen[bytes]:
    """Starts git in a folder, with its output on a pipe."""
    # Inside a git hook, GIT_DIR and its like would point git at another repository or index.
    environ = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG")
    }
    index = os.environ.get("GIT_INDEX_FILE", "")
    if is_pending_index(from_os(index), folder):
        # For all that runs in the hook, this is the repository's index.
        environ["GIT_INDEX_FILE"] = index
    environ.update(GIT_OPTIONAL_LOCKS="0", GIT_NO_LAZY_FETCH="1", GIT_TERMINAL_PROMPT="0", LC_ALL="C")
    # A file system monitor is a program that the repository's own config may name.
    command = ["git", "-C", to_os(folder), "-c", "core.fsmonitor=false", *arguments]
    try:
        return subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, env=environ)
    except OSError as error:
        raise GitError(f"git can't be run: {error.strerror}") from None


def read_records(git: subprocess.Popen[bytes], separator: str = "\0", *, may_fail: bool = False) -> list[str]:
    """Waits for git, and returns the records that it printed, in portable text."""
    output, complaint = git.communicate()
    if git.returncode and not may_fail:
        raise GitError(from_bytes(complaint).strip().partition("\n")[0] or "git failed")
    records = filter(None, output.decode("utf-8", "surrogateescape").split(separator))
    # ASCII without a NUL is portable text as it is.
    if output.isascii() and separator == "\0":
        return list(records)
    return [from_os(record) for record in records]
