"""Lists the seals in the local store, and what has been done with each."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from sealcase.config import sandbox_fallbacks
from sealcase.errors import FormatError, UsageError
from sealcase.format.report import Report, Verdict
from sealcase.format.seal import Seal
from sealcase.store.durable import write_file
from sealcase.store.local import LocalStore


class Catalog:
    """The seals of one store: their files, and their rows in its index."""

    def __init__(self, store: LocalStore) -> None:
        self._store = store
        self._index = store.index

    def add(self, seal: Seal, *, root: str | None = None) -> None:
        """Adds a seal whose blobs are committed. `root` is given only for a run made here, which `last` then means."""
        write_file(self._path(seal.id), seal.document, self._store.scratch)
        with self._store.transaction() as index:
            index.execute("INSERT OR IGNORE INTO seals VALUES (NULL, ?, ?, ?)", (seal.id, root, time.time()))

    def load(self, seal_id: str) -> Seal:
        """Reads a seal, checking its signature and that it is the one asked for."""
        # `run` adds seals and loads none, so it is spared this import.
        from sealcase.format.documents.parse import parse_seal

        try:
            seal = parse_seal(self._path(seal_id).read_bytes())
        except FileNotFoundError:
            raise FormatError(f"the file of seal {seal_id[:12]} is gone from the store", code="seal_lost") from None
        if seal.id != seal_id:
            raise FormatError(f"seal {seal_id[:12]} was altered: its content has another id", code="digest_mismatch")
        return seal

    def find(self, name: str, root: str) -> str | None:
        """Returns the id that `last`, an id or a prefix means here, or None when no seal held has that prefix."""
        if name == "last":
            if newest := self.ids(root=root, limit=1):
                return newest[0]
            raise UsageError(f"there is no seal of {root} yet.\nMake one with: sealcase run -- COMMAND")
        # "g" sorts after every hex digit.
        query = "SELECT id FROM seals WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 5"
        found = self._select_ids(query, id_prefix(name))
        if len(found) > 1:
            raise UsageError(f"{name} could mean {', '.join(seal_id[:12] for seal_id in found)}. Give more of the id.")
        return found[0] if found else None

    def ids(self, *, root: str | None = None, limit: int = -1) -> list[str]:
        """Returns the ids of all seals, or of those made in `root`, newest first."""
        query = "SELECT id FROM seals WHERE ?1 IS NULL OR root = ?1 ORDER BY number DESC LIMIT ?2"
        return self._select_ids(query, root, limit)

    def ids_with_turns(self, root: str) -> list[str]:
        """Returns the ids of the runs made in `root` and of the records of agents' turns there, newest first."""
        # A turn is never `last`, so its row has no root, and only its seal says where it was.
        query = "SELECT id, root FROM seals WHERE root = ? OR root IS NULL ORDER BY number DESC"
        rows = self._index.execute(query, (root,)).fetchall()
        return [seal_id for seal_id, row_root in rows if row_root or self._is_turn_in(seal_id, root)]

    def _is_turn_in(self, seal_id: str, root: str) -> bool:
        try:
            predicate = self.load(seal_id).predicate
        except FormatError:
            return False
        return predicate.turn is not None and predicate.context is not None and predicate.context.root == root

    def made_after(self, number: int, root: str, limit: int) -> list[tuple[int, str]]:
        """Returns the number and id of the newest runs made in `root` after the one of that number, oldest first."""
        query = "SELECT number, id FROM seals WHERE root = ? AND number > ? ORDER BY number DESC LIMIT ?"
        return self._index.execute(query, (root, number, limit)).fetchall()[::-1]

    def added_before(self, moment: float) -> set[str]:
        return set(self._select_ids("SELECT id FROM seals WHERE added < ?", moment))

    def unsent(self, server: str, *, queued_only: bool = False) -> list[str]:
        """Returns the seals that a server lacks, oldest first. A seal is queued when `run` could not send it."""
        query = """SELECT id FROM seals LEFT JOIN pushes ON seal = id AND server = ?
                   WHERE done = 0 OR (done IS NULL AND NOT ?) ORDER BY number"""
        return self._select_ids(query, server, queued_only)

    def sent(self) -> set[str]:
        """Returns the seals that some server holds whole."""
        return set(self._select_ids("SELECT seal FROM pushes WHERE done"))

    def sent_before(self, seal_id: str, server: str) -> str | None:
        """Returns, for a seal that a server has yet to get, the newest one of the same workspace that it got."""
        query = """SELECT id FROM seals JOIN pushes ON seal = id AND server = ?2 AND done
                   WHERE root = (SELECT root FROM seals WHERE id = ?1)
                   AND NOT EXISTS (SELECT 1 FROM pushes WHERE seal = ?1 AND server = ?2 AND done)
                   ORDER BY number DESC LIMIT 1"""
        return next(iter(self._select_ids(query, seal_id, server)), None)

    def mark_sent(self, seal_id: str, server: str) -> None:
        self._index.execute("INSERT OR REPLACE INTO pushes VALUES (?, ?, 1)", (seal_id, server))

    def queue(self, seal_id: str, server: str) -> None:
        self._index.execute("INSERT OR IGNORE INTO pushes VALUES (?, ?, 0)", (seal_id, server))

    def unqueue(self, seal_id: str, server: str) -> None:
        """Stops sending a refused seal after every run. `push` still tries it."""
        self._index.execute("DELETE FROM pushes WHERE seal = ? AND server = ? AND NOT done", (seal_id, server))

    def note_rerun(self, report: Report) -> None:
        self._index.execute("INSERT INTO reruns VALUES (?, ?, ?)", (report.seal, report.verdict, time.time()))

    def has_reproduced(self, seal_id: str) -> bool:
        query = "SELECT 1 FROM reruns WHERE seal = ? AND verdict = ?"
        return self._index.execute(query, (seal_id, Verdict.REPRODUCED.value)).fetchone() is not None

    def note_start(self, cwd: str, command: Sequence[str]) -> Callable[[], None]:
        """Leaves a mark that a run has begun, for the gate. Call the result once the run's seal is added."""
        path = self._start_path(cwd, command)
        path.parent.mkdir(exist_ok=True)
        path.touch()
        ours = path.stat().st_mtime_ns

        def clear() -> None:
            with suppress(OSError):
                # A run of the same command that began meanwhile has made the mark its own.
                if path.stat().st_mtime_ns == ours:
                    path.unlink()

        return clear

    def unsealed_start(self, cwd: str, command: Sequence[str]) -> float | None:
        """Returns when the last run of a command began, if it has left no seal."""
        mark = self._start_path(cwd, command)
        times = []
        # It may have begun on either side of a sandbox.
        for folder in (self._store.stands_in_for or self._store.folder, *sandbox_fallbacks()):
            with suppress(OSError):
                times.append((folder / mark.parent.name / mark.name).stat().st_mtime)
        return max(times, default=None)

    def _start_path(self, cwd: str, command: Sequence[str]) -> Path:
        """Names a command's mark by a signature, since an argument may be a password that a plain hash gives away."""
        keyed = self._store.signing_key().sign("\0".join(("started", cwd, *command)).encode())
        return self._store.folder / "started" / keyed.hex()[:32]

    def remove(self, seal_id: str) -> None:
        with self._store.transaction() as index:
            for table, column in (("seals", "id"), ("pushes", "seal"), ("reruns", "seal")):
                index.execute(f"DELETE FROM {table} WHERE {column} = ?", (seal_id,))
        self._path(seal_id).unlink(missing_ok=True)

    def _select_ids(self, query: str, *values: object) -> list[str]:
        return [seal_id for (seal_id,) in self._index.execute(query, values)]

    def _path(self, seal_id: str) -> Path:
        return self._store.folder / "seals" / f"{seal_id}.json"


def id_prefix(name: str) -> str:
    """Returns the hex digits of an id or its start, as a user typed it."""
    prefix = name.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(r"[0-9a-f]{1,64}", prefix):
        raise UsageError(f"{name!r} is not a seal. Give its id, the start of its id, or `last`.")
    return prefix
