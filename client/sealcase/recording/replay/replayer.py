"""Decides each call of a replay or a fork: a recorded reply, a live call or a refusal."""

import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from sealcase.format.report import Cause
from sealcase.format.text import shortened
from sealcase.recording.calls import COMPLETE, Parts, Reply, Request, Step
from sealcase.recording.display.view import view_step
from sealcase.recording.matching.clock import SLACK, Window, window_of
from sealcase.recording.matching.matcher import Match, Matcher
from sealcase.recording.matching.results.aligner import Echo
from sealcase.recording.matching.results.outputs import OutputComparer
from sealcase.recording.matching.volatile import Excuses, relocate
from sealcase.recording.providers import dialect_of, model_asked, read_answer, wants_stream
from sealcase.recording.replay.changes import Change, apply_changes, check_changes, inherited
from sealcase.recording.replay.plan import Findings, Fork, Pause, Replay, Resume
from sealcase.recording.rewriting import Leaf, rewrite_reply

_MAX_CAUSES = 10
_MAX_DIFFERENCES = 100
# What stands in the path of a tool call's arguments within a reply.
_ARGUMENTS = frozenset(["arguments", "partial_json", "input", "args", "=response.function_call_arguments.delta"])


class Serve(Struct, frozen=True):
    """Answers a call with a recorded step."""

    step: Step
    paced: bool = False
    retried: bool = False
    """The recording holds the same request again."""


class GoLive(Struct, frozen=True):
    """Sends a call to the provider, or lets a tool really run."""

    changed: Request | None = None


class Refuse(Struct, frozen=True):
    """Answers a call with an error of ours."""

    message: str


Decision = Serve | GoLive | Refuse
_STOPPED = Refuse("the replay was stopped")


class Replayer:
    """Decides calls, and keeps count of how the run keeps to its recording. The session holds the lock."""

    def __init__(self, replay: Replay, parts: Parts) -> None:
        self.stopped = False
        self.fork: Fork | None = None
        """With its changes checked, and after those that its parent had made."""
        self._plan = replay
        self._recording = replay.recording
        self._parts = parts
        self._unapplied: list[Change] = []
        if replay.fork:
            at = replay.fork.at
            self._unapplied += check_changes(self._recording, at, replay.fork.changes)
            self.fork = Fork(at, (*inherited(self._recording, at), *self._unapplied))
        outputs = OutputComparer(replay.compare_output, exact=replay.exact)
        self._steps = Matcher(self._recording.steps, replay.moved, outputs)
        self._tools = Matcher(self._recording.tools, replay.moved)
        self._started = time.time()
        self._pause_at = replay.pause.at if replay.pause else None
        self._stepping = False
        self._capped = False
        self._strayed_in_command = False
        self._renamed_arguments = False
        self._live_calls = 0
        self._misses: list[Cause] = []
        self._differences: list[Cause] = []
        self._unsettled: dict[str, Cause] = {}
        self._echoes: dict[Echo, None] = {}
        self._first_live_miss: Cause | None = None
        self._problems: list[Cause] = []
        self._masked: set[str] = set()
        self._replayed_spans: list[tuple[int, int]] = []

    def decide(self, request: Request, masked: Request, present: Callable[[], bool]) -> Decision:
        """Decides a model call. It is matched in its `masked` form, and `present` tells if its client still waits."""
        if self.stopped:
            return _STOPPED
        excuses = self.excuses()
        match = self._steps.find(masked, excuses)
        if any(fnmatchcase(model_asked(request), pattern) for pattern in self._plan.live_models):
            if match:
                self._steps.take(match.index)
            return self._go_live(request)
        if match and not self._is_forked_by(match.index + 1):
            return self._serve(match, request, present)
        # A fork that strays before its step would be no test of its change, so there a miss stays a miss.
        if self.fork and (match or self._live_calls or not self._unasked()):
            return self._go_live(request)
        if self._plan.carries_on and (near := self._steps.find_nearly(masked, excuses)):
            if near.differences and not (self._differences or self._misses):
                self._strayed_in_command = near.differs_in_commands
            # A result comes again in other bytes when its client moves the mark for the provider's cache on.
            quoted = {cause.message for cause in self._differences}
            fresh = [quote for quote in near.differences if quote not in quoted]
            self._differences += [Cause("model", f"step {near.index + 1}", quote) for quote in fresh]
            return self._serve(near, request, present)
        miss = self._steps.explain(masked, excuses)
        subject = f"step {miss.index + 1}"
        if self._plan.live_misses:
            self._first_live_miss = self._first_live_miss or Cause("model", subject, miss.message)
            return self._go_live(request)
        return self.miss(subject, miss.message)

    def decide_tool(self, masked: Request) -> Decision:
        """Decides a call under `@sealcase.tool`."""
        # Once anything has gone live the world is no longer the recorded one, so tools really run.
        if self._live_calls:
            return GoLive()
        match = self._tools.find(masked, self.excuses())
        if match is None:
            if self._plan.live_misses or (self.fork and not self._unasked()):
                self._problem(f"tool {masked.target}", "the recording doesn't hold this call, so the tool really ran")
                return GoLive()
            miss = self._tools.explain(masked, self.excuses())
            return self.miss(f"tool call {miss.index + 1} ({masked.target})", miss.message)
        step = self._recording.tools[match.index]
        self._tools.take(match.index)
        self._masked |= match.masked
        # A tool runs if its outcome was not recorded, or if the fork's step lies within it.
        if step.reply.status != 200 or self._is_forked_by(step.spans[1]):
            return GoLive()
        self._replayed_spans.append(step.spans)
        return Serve(step)

    def miss(self, subject: str, message: str) -> Refuse:
        self._misses.append(Cause("model", subject, message))
        return Refuse(f"the recording doesn't hold this call. At {subject}, {message}")

    def note_live_reply(self, number: int, step: Step, mask: Callable[[str], str]) -> None:
        if step.reply.status >= 400:
            said = mask(read_answer(step.request, step.reply).error)[:1000]
            self._problem(f"step {number}", f"the live call failed with status {step.reply.status}: {said}")

    def findings(self) -> Findings:
        differences = self._differences.copy()
        # A fork leaves the recording, which then says nothing of how such a command should have ended.
        if not self._live_calls:
            differences += self._unsettled.values()
        causes = differences[:_MAX_DIFFERENCES] + self._misses[:_MAX_CAUSES] + self._problems
        # After a miss or a stop, the rest goes unasked as a matter of course.
        if not (self._misses or self.stopped):
            causes += self._left_undone()
        return Findings(
            causes=tuple(causes),
            notes=tuple(self._notes()),
            first_live_miss=self._first_live_miss,
            masked=tuple(sorted(self._masked)),
            misses=len(self._misses) + len(differences),
            strayed_in_command=self._strayed_in_command,
            echoes=tuple(self._echoes),
            unasked=tuple(self._unasked()),
            live_calls=self._live_calls,
            capped=self._capped,
            unapplied=bool(self._unapplied),
            stopped=self.stopped,
        )

    def _left_undone(self) -> Iterator[Cause]:
        """Names the recorded calls that were never made, and the changes that were never applied."""
        unasked = self._unasked()
        if unasked and (self.fork or not self._live_calls):
            first = self._recording.steps[unasked[0] - 1].request
            message = f"the run never made this call ({first.method} {first.target})"
            yield Cause("model", f"step {unasked[0]}", f"{message}; unasked steps: {shortened(unasked)}")
        if self._live_calls:
            for change in self._unapplied:
                yield Cause("model", f"--set {change.typed[:80]}", "no live call had a place for this change")
        elif self._tools.unused and not self.fork:
            index = next(iter(self._tools.unused))
            name = self._recording.tools[index].request.target
            yield Cause("model", f"tool call {index + 1} ({name})", "the run never made this call")

    def _notes(self) -> Iterator[str]:
        # A report words its cause for live calls from the first note.
        if self._live_calls:
            noun = "call" if self._live_calls == 1 else "calls"
            yield f"{self._live_calls} model {noun} went to the live provider"
        if self._differences:
            yield f"tool results differed from {self._differences[0].subject} on; the recorded replies were still given"
        if len(self._differences) > _MAX_DIFFERENCES:
            yield f"{len(self._differences) - _MAX_DIFFERENCES:,} more tool results differed than are quoted"
        if self._renamed_arguments:
            yield "recorded tool calls were given this run's temporary paths and ids"
        skipped = [index + 1 for index in self._steps.unused if self._is_within_replayed_tool(index)]
        if skipped:
            yield f"steps {shortened(skipped)} took place within tools whose results were replayed"

    def _serve(self, match: Match, request: Request, present: Callable[[], bool]) -> Decision:
        step = self._recording.steps[match.index]
        number = match.index + 1
        if dialect_of(request) and wants_stream(request) and _is_assembled(step.reply):
            return self.miss(f"step {number}", "the request asks for a stream, and the recorded reply is not one")
        if self._plan.pause and (self._stepping or number == self._pause_at):
            refusal = self._pause(self._plan.pause, number, present)
            if refusal:
                return refusal
        self._steps.take(match.index)
        self._masked |= match.masked
        self._echoes.update(dict.fromkeys(match.echoes))
        self._note_endings(match)
        retried = step.reply.ending != COMPLETE and any(
            later.request.body == step.request.body for later in self._recording.steps[number:]
        )
        return Serve(replace(step, reply=self._renamed(step.reply, match)), self._plan.paced, retried)

    def _note_endings(self, match: Match) -> None:
        """A command may end sooner than in the recording, but only if a later step shows that one ending too."""
        for session, message in match.unsettled.items():
            if message is None:
                self._unsettled.pop(session, None)
            else:
                self._unsettled.setdefault(session, Cause("model", f"step {match.index + 1}", message))

    def _pause(self, pause: Pause, number: int, present: Callable[[], bool]) -> Refuse | None:
        """Asks how to go on, and returns a refusal if the call is not to get its reply."""
        resume = pause.ask(view_step(self._recording, number))
        self._pause_at = None
        self._stepping = False
        if resume == Resume.STOP:
            self.stopped = True
            return _STOPPED
        if present():
            self._stepping = resume == Resume.STEP
            return None
        # The client's patience ran out while a person was reading. Its retry gets the reply.
        if resume == Resume.STEP:
            self._pause_at = number + 1
        return Refuse("the client left during a pause")

    def _renamed(self, reply: Reply, match: Match) -> Reply:
        """Gives recorded tool calls this run's temporary folders and ids, since the old ones don't exist."""
        names = match.renamed | {old: new for new, old in self._plan.moved.items()}
        if not names:
            return reply

        def rename(text: str, leaf: Leaf) -> str:
            if _ARGUMENTS.isdisjoint(leaf.path):
                return text
            return relocate(text, names)

        renamed = rewrite_reply(reply, rename)
        if renamed is not reply:
            self._renamed_arguments = True
        return renamed

    def _go_live(self, request: Request) -> Decision:
        budget = self._plan.budget
        if budget and not budget.spend():
            self._capped = True
            self._problem("live calls", budget.reached)
            return Refuse(budget.reached)
        self._live_calls += 1
        if self.fork is None:
            return GoLive()
        changed, applied = apply_changes(request, self.fork.changes, self._parts)
        self._unapplied = [change for change in self._unapplied if change not in applied]
        return GoLive(changed)

    def _is_forked_by(self, number: int) -> bool:
        return self.fork is not None and number >= self.fork.at

    def _unasked(self) -> list[int]:
        """Lists the numbers of the steps that the run has yet to ask for."""
        due = (index for index in self._steps.unused if not self._is_forked_by(index + 1))
        return [index + 1 for index in due if not self._is_within_replayed_tool(index)]

    def _is_within_replayed_tool(self, index: int) -> bool:
        return any(first <= index < last for first, last in self._replayed_spans)

    def _problem(self, subject: str, message: str) -> None:
        cause = Cause("model", subject, message)
        if cause not in self._problems and len(self._problems) < _MAX_CAUSES:
            self._problems.append(cause)

    def excuses(self) -> Excuses:
        offsets = (0, self._recording.utc_offset, time.localtime().tm_gmtoff)
        now = Window(self._started - SLACK, time.time() + 1, offsets)
        return Excuses(window_of(self._recording), now, self._plan.edits)


def _is_assembled(reply: Reply) -> bool:
    """Tells whether a stream was posted as one JSON object, which a streaming client would read as silence."""
    return reply.status == 200 and not reply.chunks and not reply.streamed and reply.body.startswith(b"{")
