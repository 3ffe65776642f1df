"""Keeps what a session's hooks must remember from one to the next, in the store's `sessions/`."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from sealcase.format.counts import TestCounts
from sealcase.format.digest import digest_of
from sealcase.store.durable import write_file
from sealcase.store.local import LocalStore

_KEPT_SECONDS = 30 * 86400


class Step(Struct, frozen=True):
    """Holds one command of the session: its seal, or else what a hook reported of it."""

    seal: str | None = None
    command: str = ""
    tests: tuple[TestCounts, ...] = ()
    tree: str | None = None
    """The workspace as a command without a seal left it."""


class State(Struct, kw_only=True):
    """Holds one session in one workspace. Its texts are masked."""

    began: float
    """No earlier run belongs to a session that it doesn't name."""
    last_number: int = 0
    """Of the store's newest seal that has been looked at."""
    steps: list[Step] = []
    is_watched: bool = False
    """Whether we would know of every command, by the wrap or by hooks."""

    baseline: str | None = None
    """The workspace's tree when the user last asked for something."""
    base_commit: str | None = None
    sent_back: list[str] = []
    """The states of the files for which the agent was sent back."""
    sent_back_in_task: int = 0

    turn_began: float
    turn_start: str | None = None
    first_step: int = 0
    """The position in `steps` where the turn begins."""
    task: str | None = None
    message: str | None = None
    """The agent's latest words, if a hook of their own gave them."""
    last_claim: str | None = None
    has_stopped: bool = False
    """Whether any turn has ended."""
    transcript_read: dict[str, int] = {}
    """How many bytes of each transcript belong to earlier turns."""
    transcript: str | None = None
    """The one to which the agent now writes."""
    model: str | None = None
    """The last that a hook has named."""


def state_path(store_folder: Path, session_id: str, root: str) -> Path:
    name = digest_of(f"{session_id} {root}".encode(errors="replace"))[:32]
    return store_folder / "sessions" / f"{name}.json"


def read_state(path: Path) -> State | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=State)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


@contextmanager
def session_state(store: LocalStore, session_id: str, root: str) -> Iterator[State]:
    """Yields the session's state, and saves it if the block ends well. Hooks that fire at once take turns."""
    path = state_path(store.folder, session_id, root)
    path.parent.mkdir(exist_ok=True)
    with open(path.with_suffix(".lock"), "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = read_state(path)
        if state is None:
            now = time.time()
            state = State(began=now, turn_began=now)
            _forget_old(store)
        yield state
        write_file(path, msgspec.json.encode(state), store.scratch)


def _forget_old(store: LocalStore) -> None:
    for entry in os.scandir(store.folder / "sessions"):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry)
