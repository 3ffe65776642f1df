"""Tells the story of a session, or of one turn, from its runs and the records of its turns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from archive.story import trees
from archive.story.cost import Spending
from archive.story.events import Command, Event, LastMessage, Note, Story, Task
from archive.story.reading import Reader
from archive.story.trees import Workspace
from sealcase.errors import FormatError
from sealcase.format.agent import Turn, UnsealedCommand
from sealcase.format.digest import EMPTY
from sealcase.format.seal import Seal
from sealcase_web.batches import batches
from seals.models import Run

_MAX_RUNS_A_TURN = 2000

_Moment = Callable[[], Workspace | None]
"""Gives the workspace at some place in the story. That may take reading a seal, so it waits until a page needs it."""


class Turns:
    """Puts runs in order, each under the turn that names it, with the edits between them."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._story = Story()
        self._seals: dict[int, Seal | None] = {}
        self._latest: _Moment = lambda: None

    def story(self, runs: Sequence[Run]) -> Story:
        """Tells of runs and records of turns, which come in the order in which they finished."""
        turns = {}
        for run in runs:
            seal = self._seal_of(run) if run.is_turn else None
            if seal and seal.predicate.turn:
                turns[run.pk] = (seal, seal.predicate.turn)
        named = {seal_id for _, turn in turns.values() for seal_id in turn.seals[:_MAX_RUNS_A_TURN]}
        held = {run.seal_id: run for run in runs}
        # Not every agent tells its commands the session's id, and a purged run has lost it.
        for batch in batches(named - held.keys()):
            held |= {run.seal_id: run for run in self._reader.source.team.runs.filter(seal_id__in=batch)}
        for run in runs:
            if run.pk in turns:
                self._add_turn(run, *turns[run.pk], held)
            elif run.seal_id not in named:
                self._add_run(run)
        return self._story

    def story_alone(self, run: Run, seal: Seal, base: str) -> Story:
        """Tells of one turn without its runs, as a share link must."""
        turn = seal.predicate.turn
        assert turn
        self._begin(run, seal, turn)
        if turn.seals:
            self._story.add(Note("The turn's sealed commands are runs of their own, which this link doesn't open."))
        self._add_unsealed(turn.unsealed)
        self._end(run, seal, turn, base)
        return self._story

    def _add_turn(self, run: Run, seal: Seal, turn: Turn, held: dict[str, Run]) -> None:
        self._begin(run, seal, turn)
        seal_ids = turn.seals[:_MAX_RUNS_A_TURN]
        unsealed = defaultdict(list)
        for command in turn.unsealed:
            unsealed[min(command.seals_before, len(seal_ids))].append(command)
        for position, seal_id in enumerate(seal_ids):
            self._add_unsealed(unsealed[position])
            if seal_id in held:
                self._add_run(held[seal_id])
            else:
                self._add_gap(f"Run {seal_id[:12]} has not been uploaded.")
        if len(turn.seals) > len(seal_ids):
            self._add_gap(f"The turn has {len(turn.seals) - len(seal_ids):,} more runs, which are not in this order.")
        self._add_unsealed(unsealed[len(seal_ids)])
        self._end(run, seal, turn, run.get_absolute_url())

    def _begin(self, run: Run, seal: Seal, turn: Turn) -> None:
        if turn.start:
            start = Workspace(seal, turn.start)
            self._story.chapters.append(partial(self._between_turns, self._latest, start))
            self._latest = lambda: start
        if turn.task:
            self._story.add(Task(turn.task))
        for used in turn.usage:
            tokens = (used.input_tokens, used.output_tokens, used.cached_tokens)
            spending = Spending(used.model, run.finished_at, *tokens, reported_usd=used.cost_usd, is_sum=True)
            self._story.spendings.append(spending)

    def _end(self, run: Run, seal: Seal, turn: Turn, url: str) -> None:
        left = trees.before_run(seal)
        self._add_edits(until=lambda: left)
        self._story.places[run.seal_id] = len(self._story.chapters)
        self._story.add(LastMessage(seal.predicate.claim or "", seal, url, sent_back=turn.sent_back or ""))

    def _add_unsealed(self, commands: Sequence[UnsealedCommand]) -> None:
        for command in commands:
            self._story.add(Command(command.command, command.tests, is_unsealed=True))

    def _add_run(self, run: Run) -> None:
        if run.purged_at:
            self._add_gap(f"Run {run.seal_id[:12]} was purged.", run.get_absolute_url())
            return
        self._add_edits(until=partial(self._workspace_of, run, trees.before_run))
        self._story.places[run.seal_id] = len(self._story.chapters)
        self._story.chapters.append(partial(self._command, run))
        self._latest = partial(self._workspace_of, run, trees.after_run)

    def _add_gap(self, text: str, url: str = "") -> None:
        self._story.add(Note(f"{text} What was changed before and by it is among the next edits.", url))

    def _add_edits(self, until: _Moment) -> None:
        self._story.chapters.append(partial(self._edits, self._latest, until))
        self._latest = until

    def _edits(self, since: _Moment, until: _Moment) -> Iterator[Event]:
        earlier, later = since(), until()
        if earlier and later:
            yield from trees.edits_between(self._reader, earlier, later)

    def _between_turns(self, since: _Moment, start: Workspace) -> Iterator[Event]:
        edits = list(self._edits(since, lambda: start))
        if edits:
            yield Note("Between the turns, the workspace changed. That may be the user's work.")
            yield from edits

    def _command(self, run: Run) -> Iterator[Event]:
        seal = self._seal_of(run)
        if seal is None:
            yield Note(f"The seal of run {run.seal_id[:12]} is damaged, so edits around it are not known.")
            return
        predicate = seal.predicate
        streams = {"Output": predicate.streams.stdout, "Standard error": predicate.streams.stderr}
        outputs = [self._reader.stream(title, ref) for title, ref in streams.items() if ref and ref != EMPTY]
        receipt = predicate.receipt
        yield Command(receipt.command, predicate.tests, receipt.exit_code, seal.seconds, outputs, run=run)
        yield from trees.edits_by(self._reader, seal)

    def _workspace_of(self, run: Run, when: Callable[[Seal], Workspace]) -> Workspace | None:
        seal = self._seal_of(run)
        return when(seal) if seal else None

    def _seal_of(self, run: Run) -> Seal | None:
        if run.pk not in self._seals:
            self._seals[run.pk] = None
            with suppress(FormatError):
                seal = run.seal()
                self._seals[run.pk] = seal
                # The records of turns are all read before the page begins, and must leave it its budget.
                if not run.is_turn:
                    self._reader.spend(len(seal.document))
        return self._seals[run.pk]
