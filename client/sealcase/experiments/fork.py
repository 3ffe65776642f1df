"""Forks a recorded seal: follows its recording up to a step, goes live with a change, and seals what happened."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from msgspec import Struct, structs

from sealcase.errors import UsageError
from sealcase.experiments.fork_seal import seal_fork
from sealcase.experiments.incidents import Outcome, outcome_of
from sealcase.experiments.replay import with_time_for_live_calls
from sealcase.experiments.variants import Behaviour, behaviour_of
from sealcase.format.report import HOST, Cause
from sealcase.format.seal import Seal
from sealcase.recording.calls import LIVE, Recording
from sealcase.recording.live_routes import require_live_routes
from sealcase.recording.replay.changes import check_changes
from sealcase.recording.replay.plan import Fork, LiveBudget, Replay
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.compare.last_words import last_words
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.recorded import Halted, Playback, Played, play
from sealcase.rerun.session import session_for
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore

DEFAULT_CONCURRENCY = 4


class Variant(Struct, frozen=True, kw_only=True):
    """How one try of a fork went."""

    seal: Seal | None = None
    """None when it never went live."""
    behaviour: Behaviour | None = None
    outcome: Outcome | None = None
    counts: bool = False
    """Whether it was a fair try of the change. One that was cut short or refused would bend the rates."""
    causes: tuple[Cause, ...] = ()
    live_calls: int = 0


def default_cap(recording: Recording, at: int, variants: int) -> int:
    """Returns a limit on live calls that lets each variant take twice as many steps as its parent did, and ten more."""
    return variants * (2 * (len(recording.steps) - at + 1) + 10)


class Forker(Struct, frozen=True):
    """Runs the variants of a fork. It checks all that it can before a live call is paid for."""

    parent: Seal
    recording: Recording
    store: LocalStore
    options: RerunOptions
    environ: Mapping[str, str]

    def run(
        self, fork: Fork, count: int, budget: LiveBudget, *, concurrency: int, root: str | None
    ) -> Iterator[Variant]:
        """Yields each variant as it ends, its seal already stored. `root` is the workspace whose `last` they become."""
        if self.parent.kind != "signed":
            raise UsageError(f"seal {self.parent.id[:12]} is a plain seal, and holds too little to seal a fork of it.")
        check_changes(self.recording, fork.at, fork.changes)
        require_live_routes(self.recording.steps[fork.at - 1 :], self.environ)
        options = self._with_a_system(with_time_for_live_calls(self.options))
        playback = Playback(Replay(recording=self.recording, fork=fork, budget=budget), self.environ)
        leaving = threading.Event()
        options = structs.replace(options, cancelled=leaving.is_set, progress=None)
        with ThreadPoolExecutor(concurrency) as pool:
            futures = [pool.submit(self._variant, playback, options, root) for _ in range(count)]
            try:
                for future in as_completed(futures):
                    yield future.result()
            finally:
                leaving.set()
                pool.shutdown(cancel_futures=True)

    def _with_a_system(self, options: RerunOptions) -> RerunOptions:
        """Chooses the programs that the variants get, and prepares them once. Raises if no attempt is possible."""
        # A live model may use any module of a whole installation, and the seal holds only what its parent used.
        on_host = structs.replace(options, system=HOST)
        with suppress(Blocked), session_for(self.parent, self.store, on_host):
            return on_host
        on_both = structs.replace(options, with_host_programs=True)
        with session_for(self.parent, self.store, on_both):
            return on_both

    def _variant(self, playback: Playback, options: RerunOptions, root: str | None) -> Variant:
        budget = playback.replay.budget
        if budget and budget.spent >= budget.cap:
            return Variant(causes=(Cause("model", "live calls", budget.reached),))
        # A connection to the store's index serves one thread.
        with LocalStore(self.store.folder) as store, session_for(self.parent, store, options) as session:
            try:
                played = play(session, playback)
            except Halted as halted:
                return Variant(causes=halted.findings.causes, live_calls=halted.findings.live_calls)
            findings = played.findings
            if not findings.live_calls:
                return Variant(causes=_causes(played) + _never_live(played))
            seal, recording = seal_fork(session.run, played, store, self.environ)
            Catalog(store).add(seal, root=root)
        live_statuses = [step.reply.status for step in recording.steps if step.source == LIVE]
        was_answered = bool(live_statuses) and 200 <= live_statuses[-1] < 400
        was_hindered = findings.capped or findings.misses or findings.unapplied or played.result.limit
        return Variant(
            seal=seal,
            behaviour=behaviour_of(seal, recording),
            outcome=outcome_of(session.run, played.result, recording),
            counts=was_answered and not was_hindered,
            causes=_causes(played),
            live_calls=findings.live_calls,
        )


def _causes(played: Played) -> tuple[Cause, ...]:
    """Returns what the proxy found, and the limit that stopped the command if one did."""
    if played.result.limit is None:
        return played.findings.causes
    name, value = played.result.limit
    return (*played.findings.causes, Cause("environment", f"{name} limit", f"It was stopped at its limit of {value}."))


def _never_live(played: Played) -> tuple[Cause, ...]:
    """Says why a variant made no live call, unless the proxy's findings already do."""
    if played.findings.misses or played.findings.capped:
        return ()
    message = f"It exited {played.result.exit_code} before the fork's step"
    said = last_words(played.result.read(played.result.stderr) or b"").decode(errors="replace")[:300]
    if said:
        return (Cause("artifact", "exit_code", f"{message}: {said}"),)
    return (Cause("artifact", "exit_code", f"{message}."),)
