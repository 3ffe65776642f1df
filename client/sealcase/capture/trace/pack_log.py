"""Has git note each object that it reads from a pack. A trace sees only that the pack was opened.

The tracer gives the variable for that to git alone, as it starts. So the command doesn't see it, and git has it even
when a tool such as setuptools-scm clears its variables.
"""

import os
import re
import stat
from collections import defaultdict
from pathlib import Path

from sealcase.host.process_tree import assignments_of
from sealcase.host.ptrace.tracee import Tracee

_VARIABLE = b"GIT_TRACE_PACK_ACCESS="
# These copy or check a pack's bytes without unpacking the objects, and so log nothing.
_READS_RAW = {b"pack-objects", b"index-pack", b"verify-pack"}
_IN_SANDBOX = Path("/dev/.sealcase-pack-access")
_LINE = re.compile(rb"([^/ ]+\.pack) (\d+)$")


def assignment_for(log: Path) -> bytes:
    return _VARIABLE + bytes(log)


def make_git_log(git: Tracee, log: Path) -> bool:
    """Sets a git up that has just been loaded. Returns whether it will log all that it reads from packs."""
    assignment = assignment_for(log)
    try:
        words = Path(f"/proc/{git.tid}/cmdline").read_bytes().split(b"\0")
        variables = assignments_of(git.tid)
        given = [variable for variable in variables if variable.startswith(_VARIABLE)]
        if not given:
            git.add_variable(assignment)
    except OSError:
        return False
    # The user may have a log of their own, which stays theirs.
    return given in ([], [assignment]) and _READS_RAW.isdisjoint(words[1:2])


class SandboxLogs:
    """Gives the gits in a sandbox a log in its own /dev, since ours is read-only or missing there."""

    def __init__(self) -> None:
        self._logs: dict[tuple[int, int], int] = {}
        """A descriptor for each, by device and inode. Held open, a log outlasts its sandbox."""

    def open_in(self, git: Tracee) -> Path | None:
        """Returns the log's path in the sandbox, or None if it can't be written there."""
        try:
            descriptor = os.open(f"/proc/{git.tid}/root{_IN_SANDBOX}", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError:
            return None
        status = os.fstat(descriptor)
        if (status.st_dev, status.st_ino) in self._logs or not stat.S_ISREG(status.st_mode):
            os.close(descriptor)
        else:
            self._logs[status.st_dev, status.st_ino] = descriptor
        return _IN_SANDBOX if stat.S_ISREG(status.st_mode) else None

    def move_to(self, log: Path) -> None:
        while self._logs:
            _, descriptor = self._logs.popitem()
            with open(descriptor, "rb") as lines, log.open("ab") as target:
                target.writelines(lines)


class PackLog:
    """A file in `folder`, which exists only once git has written to it.

    Git keeps only one log. So a nested run reads on in the log of the run around it, `outer`, if it can.
    """

    def __init__(self, folder: Path, outer: bytes | None = None) -> None:
        self.path = folder.absolute() / f"pack-access-{os.urandom(8).hex()}"
        self._is_own = True
        self._start = 0
        if outer and os.access(os.path.dirname(outer), os.R_OK | os.W_OK):
            self.path = Path(os.fsdecode(outer))
            self._is_own = False
            self._start = self.path.stat().st_size if self.path.exists() else 0

    def offsets(self) -> dict[str, set[int]]:
        """Returns the offsets that were read, by the name of their pack. Git spells its folder in many ways."""
        offsets = defaultdict(set)
        if self.path.exists():
            with self.path.open("rb") as lines:
                lines.seek(self._start)
                for match in filter(None, map(_LINE.search, lines)):
                    offsets[os.fsdecode(match[1])].add(int(match[2]))
        return offsets

    def close(self) -> None:
        if self._is_own:
            self.path.unlink(missing_ok=True)
