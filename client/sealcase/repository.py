"""Gives the commands the seals within reach: those in the local store and, if one is set, on the server.

The modules for a server and for reruns are slow to import, so each is loaded by the method that needs it.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Self

from sealcase.config import RerunLimits, server_url
from sealcase.errors import FormatError, UsageError
from sealcase.format.seal import Seal
from sealcase.format.text import from_os, to_os
from sealcase.store.catalog import Catalog, id_prefix
from sealcase.store.fallback import open_store
from sealcase.store.references import referenced, unreadable
from sealcase.workspace.git import workspace_root

if TYPE_CHECKING:
    from sealcase.format.report import Report
    from sealcase.remote.connection import Server
    from sealcase.remote.push import Pushed
    from sealcase.rerun.options import RerunOptions


class SealRepository:
    """Finds, fetches, pushes and reruns seals. Use it in a `with` block."""

    def __init__(
        self,
        environ: Mapping[str, str] = os.environ,
        cwd: str | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.environ = environ
        self.progress = progress
        self._cwd = cwd
        # Most commands work in a folder that has been removed, as they do in one that is no workspace.
        root = os.devnull
        with suppress(FileNotFoundError):
            root = to_os(self.root)
        self.store = open_store(root, environ)
        self.catalog = Catalog(self.store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.progress("")
        # Asking for `self.server` would set up one that was never needed.
        server = vars(self).get("server")
        if server:
            server.close()
        self.store.__exit__()

    @property
    def root(self) -> str:
        """The workspace that `last` speaks of."""
        return from_os(workspace_root(os.path.realpath(self._cwd or os.getcwd())))

    @cached_property
    def server(self) -> "Server | None":
        if not server_url(self.environ):
            return None
        from sealcase.remote.connection import Server

        return Server.from_environ(self.environ)

    def require_server(self) -> "Server":
        if self.server is None:
            raise UsageError("this needs a server. Set SEALCASE_URL and SEALCASE_TOKEN.")
        return self.server

    def seal(self, name: str, *, whole: bool = False) -> Seal:
        """Returns the seal that `last`, an id, a prefix or a share link names. `whole` fetches its bytes too."""
        if _is_link(name):
            return self._shared(name)
        if is_file_name(name) and os.path.isfile(name):
            raise UsageError(f"{name} is a file. If it is a bundle, add it first: sealcase import {name}")
        held = self.catalog.find(name, self.root)
        if held is None and self.server is None:
            advice = "See `sealcase list`, or set SEALCASE_URL and SEALCASE_TOKEN to fetch it."
            raise UsageError(f"no seal here starts with {id_prefix(name)}.\n{advice}")
        if held is None and whole:
            return self.pull(name)[0]
        if held is None:
            from sealcase.remote.pull import fetch_seal

            return fetch_seal(self.require_server(), id_prefix(name))
        seal = self.catalog.load(held)
        if whole and self.server:
            from sealcase.remote.pull import fetch_blobs

            fetch_blobs(seal, self.store, self.server, self.progress)
        return seal

    def _shared(self, link: str) -> Seal:
        from sealcase.remote.share import fetch_shared

        held = set(self.catalog.ids())
        seal = fetch_shared(link, self.store, self.progress)
        # Another team's run is not for `push` to send to this one.
        if self.server and seal.id not in held:
            self.catalog.mark_sent(seal.id, self.server.url)
        return seal

    def seals(self, ids: list[str]) -> Iterator[Seal | tuple[str, FormatError]]:
        """Yields these seals of the local store. A damaged seal comes as its id with what is wrong."""
        for seal_id in ids:
            try:
                yield self.catalog.load(seal_id)
            except FormatError as error:
                yield seal_id, error

    def pull(self, name: str) -> tuple[Seal, list[str]]:
        """Fetches a seal, or mends the copy here. Also returns the digests that the server lacks."""
        from sealcase.remote.pull import fetch_blobs, fetch_seal

        if _is_link(name):
            seal = self._shared(name)
            return seal, self.store.missing(referenced(seal, self.store))
        server = self.require_server()
        seal = fetch_seal(server, self.catalog.find(name, self.root) or id_prefix(name))
        was_here = self.catalog.find(seal.id, self.root) is not None
        # Reading drops each damaged blob from the index, and it is then fetched like any other.
        unreadable(seal, self.store, self.progress)
        absent = fetch_blobs(seal, self.store, server, self.progress)
        self.catalog.add(seal)
        if not was_here:
            self.catalog.mark_sent(seal.id, server.url)
        return seal, absent

    def push(self, seal_id: str) -> "Pushed":
        from sealcase.remote.push import push

        server = self.require_server()
        # The server most likely holds the files of the seal that was sent before this one.
        earlier = None
        earlier_id = self.catalog.sent_before(seal_id, server.url)
        if earlier_id:
            with suppress(FormatError):
                earlier = self.catalog.load(earlier_id)
        pushed = push(self.catalog.load(seal_id), self.store, server, self.progress, earlier)
        self.catalog.mark_sent(seal_id, server.url)
        return pushed

    def rerun_options(
        self, seal: Seal, *, sandbox: bool = True, trust: bool = False, diagnose: bool = True, system: str = "sealed"
    ) -> "RerunOptions":
        """Chooses a sandbox if one is wanted and works. Without one, another key's command runs only if trusted."""
        from sealcase.rerun.isolation.sandbox import sandbox_problem
        from sealcase.rerun.options import RerunOptions

        if system not in ("sealed", "host"):
            raise UsageError(f"a rerun's system is 'sealed' or 'host', not {system!r}.")
        problem = sandbox_problem() if sandbox else "it was switched off"
        if problem and not trust and not self._is_own(seal):
            raise UsageError(
                f"seal {seal.id[:12]} was not made by this machine's key, or is a fork of one that wasn't, "
                f"and there is no sandbox: {problem}.\n"
                "Its command would run with all your rights. If you trust it, add --trust; or use --remote."
            )
        return RerunOptions(
            cache=self.store.folder / "cache",
            sandbox=problem is None,
            system=system,
            allows_nesting=True,
            limits=RerunLimits.from_environ(self.environ),
            hidden=(self.store.folder, *filter(None, [self.store.stands_in_for])),
            reproduced_before=self.catalog.has_reproduced(seal.id),
            diagnose=diagnose,
            progress=self.progress,
        )

    def _is_own(self, seal: Seal) -> bool:
        """Tells whether this machine sealed a run. We sign each fork, but its command and files are its parent's."""
        key = self.store.signing_key().public
        with suppress(FormatError):
            while seal.signer == key and seal.predicate.parent:
                seal = self.catalog.load(seal.predicate.parent)
            return seal.signer == key
        return False

    def rerun(self, seal: Seal, options: "RerunOptions") -> "Report":
        from sealcase.rerun.engine import rerun

        report = rerun(seal, self.store, options)
        # A store that can't be written must not cost the user the report.
        with suppress(sqlite3.Error):
            self.catalog.note_rerun(report)
        return report


def is_file_name(name: str) -> bool:
    """Tells whether this can mean only a file, and no seal."""
    return ("/" in name or "." in name) and not _is_link(name)


def _is_link(name: str) -> bool:
    return name.strip().startswith(("http://", "https://"))
