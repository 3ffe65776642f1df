"""Stores the workspace as it is between an agent's commands, and signs the record of a turn."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from msgspec import structs

from sealcase.agents.outcomes import SessionTests
from sealcase.capture.intake import Intake
from sealcase.capture.recorder import project_patterns
from sealcase.capture.request import RunRequest, current_context
from sealcase.capture.signing import made_here, session_of, sign, source_of
from sealcase.capture.snapshot.workspace import Snapshot, take_snapshot
from sealcase.config import CaptureLimits, server_url
from sealcase.format.agent import Turn
from sealcase.format.content import Content, items_of
from sealcase.format.predicate import EnvSnapshot, Files, Predicate, Receipt, Withheld
from sealcase.format.seal import Seal
from sealcase.format.text import from_os, to_os
from sealcase.format.tree import encode_times
from sealcase.gate.history import paths_at, tracked_paths
from sealcase.recording.storage.masking import Masker
from sealcase.store.local import LocalStore
from sealcase.workspace.dirty import is_dirty

_KEPT_AT_EACH_END = 25_000


class StoredWorkspace:
    """Holds the workspace's own files, which are in the store by now, and masks texts for the secrets that it knows."""

    def __init__(self, snapshot: Snapshot, intake: Intake) -> None:
        self._snapshot = snapshot
        self._intake = intake
        self.root = snapshot.context.root
        self.tree = intake.take_tree(snapshot.files)
        self.content: Content = items_of(snapshot.files)
        self._repo = snapshot.scan.repos.get(".")
        self.head = self._repo.head if self._repo else None
        intake.commit()

    @property
    def is_dirty(self) -> bool | None:
        return is_dirty(self._snapshot.scan) if self.head else None

    @property
    def tracked(self) -> set[str]:
        """The files that git tracks or HEAD has. Without git, every file counts."""
        if self._repo is None:
            return set(self.content)
        return {*tracked_paths(self.root), *(paths_at(self.root, self.head) if self.head else ())}

    def mask(self, text: str) -> str:
        """Returns a prompt, a message or a command as a seal may hold it."""
        masked = from_os(self._masker.text(text))
        if len(masked) > 2 * _KEPT_AT_EACH_END:
            return f"{masked[:_KEPT_AT_EACH_END]}\n…\n{masked[-_KEPT_AT_EACH_END:]}"
        return masked

    @cached_property
    def _masker(self) -> Masker:
        """A conversation's words are masked as in a recording, so also by the project's and the team's patterns."""
        environ = self._snapshot.request.environ
        patterns = project_patterns(Path(to_os(self.root)))
        if server_url(environ):
            from sealcase.remote.patterns import recent_patterns

            patterns += recent_patterns(environ)
        return Masker(self._intake.scanner.knowing(self._intake.settings_secrets), patterns)

    def sign_turn(self, turn: Turn, claim: str | None, tests: SessionTests, began: float) -> Seal:
        snapshot = self._snapshot
        intake = self._intake
        session = session_of(snapshot.request.environ, intake)
        agent = (session and session.agent) or "agent"
        receipt = Receipt(command=agent, git_head=self.head, dirty=self.is_dirty, exit_code=None, outcome="turn")
        times = {name: snapshot.scan.statuses[name].st_mtime_ns for name in snapshot.files}
        withheld = {snapshot.places.name(path): reason for path, reason in intake.withheld.items()}
        predicate = Predicate(
            entry_command=(agent,),
            context=snapshot.context,
            claim=claim,
            source=source_of(snapshot, intake),
            session=session,
            turn=turn,
            receipt=made_here(receipt, datetime.fromtimestamp(began, UTC), datetime.now(UTC)),
            env_snapshot=EnvSnapshot(workdir=self.tree),
            withheld=tuple(Withheld(name, withheld[name]) for name in sorted(withheld.keys() & snapshot.files.keys())),
            files=Files(times=intake.writer.put(encode_times(times))),
            tests=tests.tests,
            test_runs=tests.test_runs,
            comparison=structs.replace(snapshot.comparison, caches=()),
        )
        return sign(predicate, intake.store.signing_key(), intake)


@contextmanager
def stored_workspace(store: LocalStore, environ: Mapping[str, str], line: str = "") -> Iterator[StoredWorkspace]:
    """Stores the workspace that holds the current folder. The secrets in the shell line `line` become known too."""
    arguments = ("sh", "-c", line.replace("\0", " "))
    request = RunRequest(arguments=arguments, environ=environ, limits=CaptureLimits.from_environ(environ))
    context = current_context(environ)
    with Intake(store, context, request.limits.max_file_bytes) as intake:
        # As before a traced run, git-ignored files are not copied.
        yield StoredWorkspace(take_snapshot(request, context, intake, is_traced=True), intake)
