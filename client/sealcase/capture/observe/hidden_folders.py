"""Says what is sealed of `.git` and `__pycache__` as plain files. Git's objects are sealed by `capture/history/`."""

import os
import re
from collections.abc import Collection

from sealcase.capture.trace.file_log import FileLog
from sealcase.format.git_state import EXTRA_FILES, is_history_file
from sealcase.format.text import to_os
from sealcase.workspace.git import is_stray_git_file

# Hooks, messages, and the state of a rebase or a bisection. None holds a version of a file, as `patch` does.
# OpenCode keeps its id for the project here too.
_PLAIN_FILE = r"opencode|hooks/.+|(?!HEAD\Z)[A-Z_]+|(?:sequencer|rebase-merge)/(?!patch\Z)[^/]+"
_OF_A_WORKTREE = ("HEAD", "gitdir", "commondir")


class HiddenFolders:
    """Of a folder that the run walked through, as `find` and `du` do, every name is kept. Few files keep bytes."""

    def __init__(self, log: FileLog, git_folders: Collection[str] = ()) -> None:
        """`git_folders` are those of the repositories that a rerun rebuilds."""
        self._log = log
        self._git_folders = git_folders
        # A rerun hides its own repository's files from a walk, so it could neither copy nor remove them.
        made_a_copy = any(path.endswith("/.git/HEAD") for path in log.created & log.written)
        self._walked = {folder for folder in log.listed if folder.endswith("/__pycache__")}
        if not made_a_copy:
            self._walked.update(folder for folder in log.listed if folder.endswith("/.git") and not log.touched(folder))

    def holds(self, path: str) -> bool:
        """Tells whether a path is one of these folders' that is sealed, by its name at least."""
        for end in ("/.git", "/__pycache__"):
            above, found, _ = f"{path}/".partition(f"{end}/")
            if found and above + end in self._walked:
                return True
        return path.endswith("/.git/hooks") or self._shows_a_worktree(path) or self.keeps_bytes(path)

    def _shows_a_worktree(self, path: str) -> bool:
        """Git looks at each linked worktree's `.git` file, to tell whether that worktree is still there."""
        return path.endswith("/.git") and path not in self._log.read and os.path.isfile(to_os(path))

    def keeps_bytes(self, path: str) -> bool:
        if is_stray_git_file(path):
            return True
        name = path.partition("/.git/")[2]
        if name.startswith("worktrees/"):
            name = name.removeprefix("worktrees/").partition("/")[2]
            if name in _OF_A_WORKTREE:
                return path.removesuffix(f"/{name}") not in self._git_folders
        if not name or name in EXTRA_FILES:
            return False
        if is_history_file(name):
            # Unless the run changed it, it is sealed with its repository.
            return self._log.touched(path)
        return re.fullmatch(_PLAIN_FILE, name) is not None
