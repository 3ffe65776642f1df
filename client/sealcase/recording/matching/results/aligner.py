"""Puts the recorded tool results into a request, and says how its own differed from them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import dumps, loads, object_of, text_of
from sealcase.recording.matching.difference import quoted
from sealcase.recording.matching.results.frames import Printed, unframed
from sealcase.recording.matching.results.history import Slot, shell_command, slots_in
from sealcase.recording.matching.results.outputs import LISTING, OUTPUT_TIMING, SEARCH_ORDER, Left, OutputComparer
from sealcase.recording.matching.volatile import Excuses, relocate, shape_of, tokens
from sealcase.recording.providers import dialect_of
from sealcase.recording.providers.conversation import ToolCall
from sealcase.recording.providers.dialect import Dialect
from sealcase.recording.rewriting import rewrite_json, shared_start

# Agents' own tools that search with ripgrep, or sort what they find by its time.
_SEARCH_TOOLS = ("glob", "grep", "grep_search")
# With this tool Codex asks a command that is still running for more of its output.
_POLLING_TOOL = "write_stdin"


class Echo(NamedTuple):
    """Holds a text that differed and was excused. An agent that shows its work prints it somewhere after `lead`."""

    lead: str
    old: str
    new: str


class Difference(NamedTuple):
    """Holds a tool result that differs for real, as two items of a history that differ in nothing else."""

    place: int
    old: bytes
    new: bytes
    command: str = ""


class Aligned(Struct, frozen=True):
    request: Request
    """Has the recorded result wherever its own differs by more than the values that a prompt may."""
    masked: frozenset[str] = frozenset()
    differences: tuple[Difference, ...] = ()
    echoes: tuple[Echo, ...] = ()
    unsettled: dict[str, str | None] = {}
    """For each slow command, words for a difference that a later step may yet settle, or None if there is none."""


class _Verdict(NamedTuple):
    """Says how one result differs."""

    masked: frozenset[str] = frozenset()
    left: Left | None = None
    """The texts to quote, if the difference counts and they say it better than the whole result."""
    counts: bool = False
    is_alike: bool = False
    """It differs only as a prompt may. It stays in its request, whose ids must all be renamed consistently."""
    echoes: tuple[Echo, ...] = ()


class _Process(NamedTuple):
    """Holds a shell command with all that was reported of it so far, in the recording and now."""

    command: str
    old: tuple[Printed, ...]
    new: tuple[Printed, ...]


class Aligner:
    """Aligns the requests of one run. Each turn repeats the results before it, so each pair is judged once."""

    def __init__(self, outputs: OutputComparer, moved: Mapping[str, str]) -> None:
        self.outputs = outputs
        self._moved = moved
        self._slots = cache(lambda part: tuple(slots_in(loads(part))))
        self._calls = cache(_calls_in)
        self._unframed = cache(unframed)
        self._shell_command = cache(shell_command)
        self._verdicts: dict[_Process, _Verdict] = {}
        self._alike: dict[tuple[bytes, bytes, int], bool] = {}
        self._named_back: dict[bytes, bytes] = {}
        self._repaired = cache(_repaired)

    def align(self, recorded: Request, asked: Request, excuses: Excuses) -> Aligned:
        dialect = dialect_of(asked)
        old_items = recorded.member(dialect.history) if dialect else None
        new_items = asked.member(dialect.history) if dialect else None
        if dialect is None or not isinstance(old_items, tuple) or not isinstance(new_items, tuple):
            return Aligned(asked)
        calls: list[ToolCall] = []
        sessions: dict[str, _Process] = {}
        items = list(new_items)
        verdicts = []
        differences = []
        for place, (old, new) in enumerate(zip(old_items, new_items, strict=False)):
            calls += self._calls(dialect, old)
            if old != new and self._calls(dialect, old):
                items[place] = self._with_recorded_names(new)
            judged = list(self._judge_item(old, new, calls, sessions, excuses))
            for number, command, verdict in judged:
                verdicts.append(verdict)
                if verdict.counts:
                    differences.append(Difference(place, *_apart(old, new, number, verdict.left), command))
            replaced = tuple(number for number, _, verdict in judged if not verdict.is_alike)
            if replaced:
                items[place] = self._repaired(old, new, replaced)
        return Aligned(
            request=with_history(asked, items),
            masked=frozenset().union(*(verdict.masked for verdict in verdicts)),
            differences=tuple(differences),
            echoes=tuple(echo for verdict in verdicts for echo in verdict.echoes),
            unsettled={session: _if_ended_early(process) for session, process in sessions.items()},
        )

    def _judge_item(
        self, old: bytes, new: bytes, calls: list[ToolCall], sessions: dict[str, _Process], excuses: Excuses
    ) -> Iterator[tuple[int, str, _Verdict]]:
        """Yields the number, the command and the verdict of each result in an item that differs."""
        old_slots, new_slots = self._slots(old), self._slots(new)
        if len(old_slots) != len(new_slots):
            return
        for number, (was, now) in enumerate(zip(old_slots, new_slots, strict=True)):
            call = _take_call(calls, was)
            process = self._process(call, was, now, sessions)
            # The pieces of a command's output may each look alike, and still not add up.
            is_a_later_piece = process is not None and len(process.old) > 1
            if old == new and not is_a_later_piece:
                continue
            verdict = self._verdict(call, process, was, now, excuses)
            if not is_a_later_piece and self._are_alike(old, new, number, excuses):
                verdict = _Verdict(is_alike=True, echoes=verdict.echoes)
            yield number, process.command if process else "", verdict

    def _with_recorded_names(self, item: bytes) -> bytes:
        """Undoes, in a tool call that was served, the renaming of those ids that a prompt may not differ in."""
        if item not in self._named_back:
            names = {new: old for old, new in self.outputs.renamed.items() if not tokens(old)}
            self._named_back[item] = rewrite_json(item, lambda text, _: relocate(text, names))
        return self._named_back[item]

    def _are_alike(self, old: bytes, new: bytes, number: int, excuses: Excuses) -> bool:
        """Tells whether two results differ only as any two prompts may."""
        if (old, new, number) not in self._alike:
            was = shape_of(dumps(self._slots(old)[number].outcome), {})
            now = shape_of(dumps(self._slots(new)[number].outcome), self._moved)
            pairs = zip(was.values, now.values, strict=False)
            are_allowed = all(first == second or excuses.allows(first, second) for first, second in pairs)
            self._alike[old, new, number] = was.skeleton == now.skeleton and are_allowed
        return self._alike[old, new, number]

    def _process(self, call: ToolCall | None, was: Slot, now: Slot, sessions: dict[str, _Process]) -> _Process | None:
        """Returns the shell command that a result is of. `sessions` keeps those that reported while still running."""
        if call is None or was.text is None or now.text is None:
            return None
        old = self._unframed(was.text)
        new = self._unframed(relocate(now.text, self._moved))
        if call.name == _POLLING_TOOL:
            session = text_of(object_of(loads(call.arguments)).get("session_id"))
            earlier = sessions.get(session)
            if earlier is None:
                return None
            # Asking a command that has already ended gives only an error.
            pieces = earlier.new if earlier.new[-1].exit_code else (*earlier.new, new)
            sessions[session] = _Process(earlier.command, (*earlier.old, old), pieces)
            return sessions[session]
        command = self._shell_command(call)
        if command is None:
            return None
        process = _Process(command, (old,), (new,))
        if old.session:
            sessions[old.session] = process
            if new.session:
                self.outputs.renamed.update(_session_names(old.session, new.session))
        return process

    def _verdict(
        self, call: ToolCall | None, process: _Process | None, was: Slot, now: Slot, excuses: Excuses
    ) -> _Verdict:
        if was.outcome.get("is_error") != now.outcome.get("is_error"):
            return _Verdict(counts=True)
        if process:
            if process not in self._verdicts:
                self._verdicts[process] = self._judge(process, excuses)
            return self._verdicts[process]
        is_search = call and call.name.lower() in _SEARCH_TOOLS and not self.outputs.exact
        if is_search and was.text and now.text and _by_file(was.text) == _by_file(relocate(now.text, self._moved)):
            return _Verdict(frozenset([SEARCH_ORDER]))
        return _Verdict(counts=True)

    def _judge(self, process: _Process, excuses: Excuses) -> _Verdict:
        command = process.command
        old, new = process.old[-1], process.new[-1]
        masked: frozenset[str] = frozenset()
        if old.session or len(process.old) > 1:
            old, new = _so_far(process)
            masked = frozenset([OUTPUT_TIMING])
        if old.exit_code != new.exit_code or bool(old.session) != bool(new.session):
            return _Verdict(counts=True, left=Left(_ending(old), _ending(new)))
        if not (old.is_whole and new.is_whole):
            return _Verdict(counts=True)
        pairs = [pair for pair in zip(old.outputs, new.outputs, strict=False) if pair[0] != pair[1]]
        # In this run, the command may have been given another id.
        lead = command[: shared_start(command, relocate(command, self.outputs.renamed))]
        echoes = tuple(Echo(lead, *pair) for pair in pairs)
        if self.outputs.is_free(command):
            return _Verdict(masked | {LISTING}, echoes=echoes)
        if len(old.outputs) != len(new.outputs):
            return _Verdict(counts=True)
        for pair in pairs:
            left = self.outputs.left(command, *pair, excuses)
            if left.old != left.new:
                return _Verdict(counts=True, left=left)
            masked |= left.masked
        # If the outputs are the same, it is the frames that differ, in some way that we don't know.
        if not (pairs or masked):
            return _Verdict(counts=True)
        return _Verdict(masked, echoes=echoes)


def with_history(request: Request, items: Sequence[bytes]) -> Request:
    dialect = dialect_of(request)
    assert dialect
    assert isinstance(request.body, tuple)
    body = tuple((name, tuple(items) if name == dialect.history else value) for name, value in request.body)
    return replace(request, body=body)


def _calls_in(dialect: Dialect, item: bytes) -> tuple[ToolCall, ...]:
    return dialect.message(object_of(loads(item))).tool_calls


def _take_call(unanswered: list[ToolCall], result: Slot) -> ToolCall | None:
    for index, call in enumerate(unanswered):
        if result.call == (call.id or call.name):
            return unanswered.pop(index)
    return None


def _repaired(old: bytes, new: bytes, numbers: tuple[int, ...]) -> bytes:
    """Gives an item the recorded item's results of these numbers."""
    item = loads(new)
    for number, (was, now) in enumerate(zip(slots_in(loads(old)), slots_in(item), strict=True)):
        if number in numbers:
            now.set_outcome(was.outcome)
    return dumps(item)


def _apart(old: bytes, new: bytes, number: int, left: Left | None) -> tuple[bytes, bytes]:
    """Returns the recorded item, and a copy that differs from it in one result alone."""
    first, second = loads(old), loads(old)
    was, now = list(slots_in(first))[number], list(slots_in(second))[number]
    if left:
        was.set_text(left.old)
        now.set_text(left.new)
    else:
        now.set_outcome(list(slots_in(loads(new)))[number].outcome)
    return dumps(first), dumps(second)


def _so_far(process: _Process) -> tuple[Printed, Printed]:
    """Joins the pieces in which a command's output came. Until the recorded one ends, only shared lines count."""
    old, new = ("".join(piece.outputs[0] for piece in pieces) for pieces in (process.old, process.new))
    was, now = process.old[-1], process.new[-1]
    if was.session and (now.session or now.exit_code):
        lines = min(old.count("\n"), new.count("\n"))
        old, new = ("\n".join(text.split("\n")[:lines]) for text in (old, new))
        now = was
    return was._replace(outputs=(old,)), now._replace(outputs=(new,))


def _if_ended_early(process: _Process) -> str | None:
    if process.old[-1].session and process.new[-1].exit_code:
        return f"{quoted(process.command)} was still running in the recording, and has ended"
    return None


def _session_names(old: str, new: str) -> dict[str, str]:
    """Returns the spellings of a session's number in a tool call's arguments, each with this run's."""
    return {f'"session_id":{space}{old}': f'"session_id":{space}{new}' for space in ("", " ") if old != new}


def _ending(printed: Printed) -> str:
    if printed.session:
        return f"(still running) {printed.outputs[0]}"
    if printed.exit_code:
        return f"(exit code {printed.exit_code}) {''.join(printed.outputs)[-100:]}"
    return "".join(printed.outputs)


def _by_file(found: str) -> list[str]:
    """Sorts a search's result by file. A line that is indented or numbered belongs to the file above it."""
    blocks: list[str] = []
    for line in filter(None, found.split("\n")):
        if blocks and (line.startswith(" ") or line.partition(":")[0].lstrip("L").isdigit()):
            blocks[-1] += f"\n{line}"
        else:
            blocks.append(line)
    return sorted(blocks)
