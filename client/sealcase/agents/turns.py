"""Follows a session from event to event, and ends each turn with a signed record."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import structs

from sealcase.agents.outcomes import reported_tests, session_tests
from sealcase.agents.payloads import Payload
from sealcase.agents.refusals import SENT_BACK, why_refused
from sealcase.agents.state import State, Step, session_state
from sealcase.agents.transcripts import Reading, added_up, read_transcript, transcript_length
from sealcase.agents.workspace import StoredWorkspace, stored_workspace
from sealcase.config import server_url, text
from sealcase.errors import BlobError, FormatError
from sealcase.format.agent import Turn, UnsealedCommand, Usage
from sealcase.format.content import content_digest, items_of
from sealcase.format.text import from_os
from sealcase.project_file import session_settings
from sealcase.store.catalog import Catalog
from sealcase.store.fallback import hand_over, open_store
from sealcase.store.local import LocalStore
from sealcase.workspace.git import workspace_root

_MAX_SENT_BACK = 5
"""For one task. Tests that change a file each time would otherwise keep an agent going for ever."""
_FIRST_LOOK_BACK = 200


@contextmanager
def open_session(environ: Mapping[str, str]) -> Iterator["AgentSession"]:
    """Opens the session that SEALCASE_SESSION names, in the workspace that holds the current folder."""
    root = workspace_root(os.getcwd())
    with open_store(root, environ) as store, session_state(store, text("SESSION", "", environ), root) as state:
        # A sandbox can sign with this machine's key, but can't make it.
        store.signing_key()
        yield AgentSession(store, state, root, environ)


class AgentSession:
    """Has one method for each event. An event that comes twice changes nothing the second time."""

    def __init__(self, store: LocalStore, state: State, root: str, environ: Mapping[str, str]) -> None:
        self._store = store
        self._catalog = Catalog(store)
        self._state = state
        self._environ = environ
        self._settings = session_settings(Path(root))
        self._new_seals = list(self._seals_since_last_event(from_os(root)))
        state.steps += [Step(seal=seal_id) for seal_id in self._new_seals]

    def prompt(self, payload: Payload) -> None:
        """The user asks for something, or `sealcase session` starts."""
        state = self._state
        # Some agents take our own words for a prompt.
        if payload.prompt and SENT_BACK in payload.prompt:
            return
        with stored_workspace(self._store, self._environ) as workspace:
            # The user interrupted the turn before, so no hook told of its end.
            has_edited = state.task and workspace.tree != state.turn_start
            if state.turn_start and (has_edited or state.steps[state.first_step :]):
                self._record(workspace, None, (), None)
            self._begin_turn(workspace)
            if payload.prompt:
                state.task = workspace.mask(payload.prompt)
            state.baseline = workspace.tree
            state.base_commit = workspace.head
            state.sent_back_in_task = 0
            state.is_watched = True
            if payload.model:
                state.model = workspace.mask(payload.model)
        if payload.transcript:
            state.transcript = payload.transcript
            state.transcript_read[payload.transcript] = transcript_length(payload.transcript)

    def tool(self, payload: Payload) -> None:
        """A shell command that is no lookup has ended."""
        tests = reported_tests(payload.command or "", payload.output)
        if not payload.command or (self._new_seals and not tests):
            return
        with stored_workspace(self._store, self._environ, payload.command) as workspace:
            step = Step(command=workspace.mask(payload.command), tests=tests, tree=workspace.tree)
            if step not in self._state.steps[-1:] and not self._is_sealed(step):
                self._state.steps.append(step)

    def message(self, payload: Payload) -> None:
        """The agent has said something, which may turn out to be its last message."""
        if payload.message:
            with stored_workspace(self._store, self._environ) as workspace:
                self._state.message = workspace.mask(payload.message)

    def stop(self, payload: Payload, *, may_send_back: bool = True) -> str | None:
        """The agent wants to stop. Returns what to tell it, if it should go on."""
        state = self._state
        reading = self._read(payload)
        with stored_workspace(self._store, self._environ) as workspace:
            # Gemini CLI's own field repeats fragments of the reply. Another's transcript may lag behind its hook.
            said = payload.message or reading.message
            if text("AGENT", "", self._environ) == "gemini":
                said = reading.message or payload.message
            claim = workspace.mask(said) if said else state.message
            reason = None
            if may_send_back and self._settings.send_back and not payload.was_interrupted:
                reason = self._reason_to_go_on(workspace)
            has_worked = state.steps[state.first_step :] or workspace.tree != state.turn_start
            if has_worked or state.task or reason or reading.usage or claim not in (None, state.last_claim):
                only_model = (Usage(payload.model),) if payload.model else ()
                self._record(workspace, claim, reading.usage or only_model, reason)
                self._begin_turn(workspace)
        return reason

    def end(self) -> None:
        """The agent has exited. If its hooks recorded its last turn, what changed since then is not its work."""
        state = self._state
        if state.task or state.steps[state.first_step :] or not state.has_stopped:
            self.stop(Payload(), may_send_back=False)

    def unsent(self) -> int:
        """Counts the session's runs that the server lacks. A push in the background tells nobody of a refusal."""
        if not server_url(self._environ):
            return 0
        return len(
            {step.seal for step in self._state.steps}.intersection(self._catalog.unsent(server_url(self._environ)))
        )

    def _seals_since_last_event(self, root: str) -> Iterator[str]:
        state = self._state
        ours = text("SESSION", "", self._environ)
        for number, seal_id in self._catalog.made_after(state.last_number, root, _FIRST_LOOK_BACK):
            state.last_number = number
            with suppress(FormatError):
                seal = self._catalog.load(seal_id)
                named = seal.predicate.session.id if seal.predicate.session else None
                # Not every agent tells its commands the session's id.
                is_meanwhile = not named and seal.started is not None and seal.started.timestamp() >= state.began
                if (named == from_os(ours) or is_meanwhile) and not seal.predicate.parent:
                    yield seal_id

    def _is_sealed(self, step: Step) -> bool:
        """Tells whether a report is of one of the latest seals. Hooks may fire twice, or for commands run at once."""
        if any(self._catalog.load(seal_id).predicate.tests for seal_id in self._new_seals):
            return True
        for earlier in self._state.steps[-5:]:
            if earlier.seal:
                predicate = self._catalog.load(earlier.seal).predicate
                is_alike = step.tests == predicate.tests and (step.tests or predicate.receipt.command in step.command)
                if is_alike and predicate.env_snapshot.workdir == step.tree:
                    return True
        return False

    def _read(self, payload: Payload) -> Reading:
        reading = Reading()
        if payload.transcript:
            with suppress(OSError):
                reading = read_transcript(payload.transcript, self._state.transcript_read.get(payload.transcript, 0))
                self._state.transcript_read[payload.transcript] = reading.end
        with suppress(msgspec.ValidationError):
            reading = structs.replace(reading, usage=added_up(msgspec.convert(payload.usage, list[Usage])))
        return reading

    def _reason_to_go_on(self, workspace: StoredWorkspace) -> str | None:
        state = self._state
        files = content_digest(workspace.content)
        if files in state.sent_back or state.sent_back_in_task >= _MAX_SENT_BACK or not self._has_changed(workspace):
            return None
        reason = why_refused(workspace.root, state.base_commit or workspace.head, self._environ)
        if reason:
            state.sent_back.append(files)
            state.sent_back_in_task += 1
        return reason

    def _has_changed(self, workspace: StoredWorkspace) -> bool:
        if self._state.baseline is None:
            # No hook told of the prompt, so all that we know is what differs from the commit.
            return bool(workspace.is_dirty)
        try:
            return items_of(self._store.listing(self._state.baseline)) != workspace.content
        except BlobError:
            return True

    def _record(self, workspace: StoredWorkspace, claim: str | None, usage: tuple[Usage, ...], why: str | None) -> None:
        state = self._state
        state.last_claim = claim
        state.has_stopped = True
        if not self._settings.turns:
            return
        seals: list[str] = []
        unsealed = []
        for step in state.steps[state.first_step :]:
            if step.seal:
                seals.append(step.seal)
            else:
                unsealed.append(UnsealedCommand(step.command, len(seals), step.tests))
        # `sealcase gc` removes a tree that no seal stands on yet.
        start = state.turn_start if state.turn_start and not self._store.missing([state.turn_start]) else None
        turn = Turn(
            task=state.task,
            start=start,
            seals=tuple(seals),
            unsealed=tuple(unsealed),
            usage=tuple(structs.replace(each, model=workspace.mask(each.model)) for each in usage),
            sent_back=workspace.mask(why) if why else None,
        )
        tracked = workspace.tracked
        tests = session_tests(state.steps, self._store, workspace.content, tracked, is_watched=state.is_watched)
        seal = workspace.sign_turn(turn, claim, tests, state.turn_began)
        self._catalog.add(seal)
        hand_over(self._store, seal.id)
        if server_url(self._environ):
            self._catalog.queue(seal.id, server_url(self._environ))

    def _begin_turn(self, workspace: StoredWorkspace) -> None:
        state = self._state
        state.turn_began = time.time()
        state.turn_start = workspace.tree
        state.first_step = len(state.steps)
        state.task = state.message = None
