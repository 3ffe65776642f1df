"""Opens the right store: this machine's own or, in a sandbox that can't write to it, a fallback in the temp folder.

A run in the fallback leaves a mark in its `outbox/`. The next command outside the sandbox copies that seal home.
"""

import os
import sqlite3
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sealcase.config import fallback_folder, sandbox_fallbacks, server_url, store_folder
from sealcase.errors import SealcaseError
from sealcase.format.digest import digest_of
from sealcase.store.catalog import Catalog
from sealcase.store.durable import write_file
from sealcase.store.local import LocalStore, Table
from sealcase.store.writer import BlobWriter

_NOT_FOR_PUSHING = b"keep"


def open_store(root: str, environ: Mapping[str, str] = os.environ) -> LocalStore:
    """Opens the store for a command in the workspace `root`."""
    home = store_folder(environ)
    fallback = fallback_folder(environ)
    if _is_read_only(home):
        with suppress(OSError):
            if not _is_inside(fallback, root):
                fallback.mkdir(mode=0o700)
        problem = _why_unsafe(fallback, root)
        if problem:
            raise SealcaseError(
                f"can't write to the local store at {home}, and its fallback {fallback} {problem}.\n"
                "Set SEALCASE_HOME to a folder that you can write to."
            )
        return LocalStore(fallback, stands_in_for=home)
    store = LocalStore(home)
    for folder in sandbox_fallbacks(environ):
        if _waiting_in(folder, home) and not _why_unsafe(folder, root):
            # What can't be copied now keeps its mark, and is tried again.
            with suppress(OSError, sqlite3.Error):
                _collect(folder, store, environ)
    return store


def hand_over(store: LocalStore, seal_id: str, *, push: bool = True) -> None:
    """Marks a new seal for copying home, if it was made in the fallback."""
    if store.stands_in_for:
        outbox = _outbox(store.folder, store.stands_in_for)
        outbox.mkdir(parents=True, exist_ok=True)
        write_file(outbox / seal_id, b"" if push else _NOT_FOR_PUSHING, store.scratch)


def waiting_seals(environ: Mapping[str, str]) -> list[str]:
    """Returns the ids of the seals that wait in the fallback for this machine's store."""
    return [seal_id for folder in sandbox_fallbacks(environ) for seal_id in _waiting_in(folder, store_folder(environ))]


def _waiting_in(fallback: Path, home: Path) -> list[str]:
    try:
        return os.listdir(_outbox(fallback, home))
    except OSError:
        return []


def _outbox(fallback: Path, home: Path) -> Path:
    # One user's stores share the fallback, and each must get only its own seals.
    return fallback / "outbox" / digest_of(os.fsencode(os.path.realpath(home)))[:16]


def _is_read_only(home: Path) -> bool:
    nearest = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    return nearest.is_dir() and not os.access(nearest, os.W_OK)


def _is_inside(fallback: Path, root: str) -> bool:
    return fallback.resolve().is_relative_to(os.path.realpath(root))


def _why_unsafe(fallback: Path, root: str) -> str | None:
    if _is_inside(fallback, root):
        return "lies in the workspace"
    try:
        status = fallback.lstat()
    except OSError:
        return "can't be made"
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or stat.S_IMODE(status.st_mode) != 0o700:
        return "is not a folder of this user's with mode 0700"
    return None


class _Reader(LocalStore):
    """Reads the fallback and mends nothing in it. A sandboxed command could plant links to have us write outside."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index = sqlite3.connect(f"{(folder / 'index.sqlite3').as_uri()}?mode=ro", uri=True, timeout=10)

    def __exit__(self, *_: object) -> None:
        self.index.close()

    @contextmanager
    def _noting_damage(self, digest: str, table: Table) -> Iterator[None]:
        yield


def _collect(folder: Path, store: LocalStore, environ: Mapping[str, str]) -> None:
    """Copies the waiting seals in the order of their runs, which the gate goes by."""
    waiting = set(_waiting_in(folder, store.folder))
    with _Reader(folder) as fallback:
        outbox = _outbox(fallback.folder, store.folder)
        # Marks are removed from it, so it must not lead elsewhere.
        if outbox.resolve() != _outbox(fallback.folder.resolve(), store.folder):
            return
        _adopt_key(store, fallback)
        for seal_id in reversed(Catalog(fallback).ids()):
            if seal_id in waiting:
                with suppress(SealcaseError, FileNotFoundError):
                    _copy_seal(seal_id, fallback, store)
                    if server_url(environ) and not (outbox / seal_id).stat().st_size:
                        Catalog(store).queue(seal_id, server_url(environ))
                    (outbox / seal_id).unlink()


def _adopt_key(store: LocalStore, fallback: LocalStore) -> None:
    """Makes the fallback's key this machine's, if the machine's very first run was in a sandbox."""
    made = fallback.folder / "key"
    if not (store.folder / "key").exists() and made.is_file() and not made.is_symlink():
        with suppress(FileExistsError, SealcaseError):
            # This raises if the key is damaged.
            fallback.signing_key()
            write_file(store.folder / "key", made.read_bytes(), store.scratch, replace=False)


def _copy_seal(seal_id: str, fallback: LocalStore, store: LocalStore) -> None:
    # Few runs get here, and the others are spared this import.
    from sealcase.store.references import referenced

    seal = Catalog(fallback).load(seal_id)
    with BlobWriter(store) as writer:
        for digest in store.missing(referenced(seal, fallback)):
            writer.put_stream(fallback.stream(digest), expected=digest)
        writer.commit()
    context = seal.predicate.context
    Catalog(store).add(seal, root=context.root if context and not seal.predicate.turn else None)
