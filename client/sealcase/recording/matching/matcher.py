"""Finds the recorded step that a request means. Pure, and not safe for threads by itself.

Two requests mean the same when they are equal but for the order of keys and parameters, headers, and the values that
`volatile.py` and `results/` excuse. Each recorded step answers once, and steps that mean the same answer in recorded
order.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial

from msgspec import Struct, field
from msgspec.structs import replace

from sealcase.recording.calls import Request, Step, header
from sealcase.recording.matching.difference import describe, quoted
from sealcase.recording.matching.results.aligner import Aligned, Aligner, Difference, Echo, with_history
from sealcase.recording.matching.results.outputs import OutputComparer
from sealcase.recording.matching.results.running import running_commands, without_notes
from sealcase.recording.matching.volatile import (
    CALL_ID,
    ID,
    IDENTITIES,
    KERNEL,
    PATH,
    Excuses,
    Shape,
    Value,
    relocate,
    shape_of,
)
from sealcase.recording.providers import dialect_of

_CACHE_KEY = "prompt_cache_key"
_QUOTED_UUID = re.compile(rb'"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"')
# These are for the provider's bookkeeping, and the model never sees them.
_UNSEEN_MEMBERS = (_CACHE_KEY, "client_metadata")
_MASK = re.compile(rb"\[secret:[^\]\s]{1,200}\]|\[masked\]")


class Match(Struct, frozen=True):
    """Names the recorded step that a request means."""

    index: int
    masked: frozenset[str] = frozenset()
    """The kinds of value that differed."""
    renamed: dict[str, str] = field(default_factory=dict)
    """This run's name for each id and temporary path that had another in the recording."""
    echoes: tuple[Echo, ...] = ()
    differences: tuple[str, ...] = ()
    """Quotes each tool result that differs for real, unless an earlier match has. Only `find_nearly` allows any."""
    differs_in_commands: bool = False
    """Each of those results is a shell command's, and showed no secret."""
    unsettled: dict[str, str | None] = field(default_factory=dict)
    """As in `Aligned`."""


class Miss(Struct, frozen=True):
    """Names the recorded step that is nearest to a request which matches none, and says how they differ."""

    index: int
    message: str


class Matcher:
    """Matches requests against recorded steps. `moved` gives the recorded path of each folder that stands elsewhere."""

    def __init__(self, steps: Sequence[Step], moved: Mapping[str, str], outputs: OutputComparer | None = None) -> None:
        self.unused = dict.fromkeys(range(len(steps)))
        """The indexes of the steps that have not answered yet, in order."""
        self._steps = steps
        self._moved = moved
        self._aligner = Aligner(outputs or OutputComparer(None, exact=True), moved)
        self._quoted: set[tuple[bytes, bytes]] = set()
        # Each turn of a conversation repeats the parts of the turn before.
        self._recorded_shape = cache(partial(shape_of, moved={}))
        self._asked_shape = cache(partial(shape_of, moved=moved)) if moved else self._recorded_shape
        self._has_mask = cache(lambda part: _MASK.search(part) is not None)
        self._was_moved = cache(self._names_moved_folder)

    def find(self, request: Request, excuses: Excuses) -> Match | None:
        """Finds the unused step that `request` means. `take` then uses it up."""
        match = self._exact_next(request) or self._best(request, excuses, unused=True)
        if match is None:
            candidates = (each for each in self._aligned_matches(request, excuses) if not each[1].differences)
            match, _ = next(candidates, (None, None))
        if match and any(map(self._has_mask, request.parts())):
            return replace(match, masked=match.masked | {"secret"})
        return match

    def find_nearly(self, request: Request, excuses: Excuses) -> Match | None:
        """Finds the unused step that `request` would mean, had its tools given the recorded results."""
        candidates = list(self._aligned_matches(request, excuses))
        if not candidates:
            return None
        match, aligned = min(candidates, key=lambda each: len(each[1].differences))
        fresh = [each for each in aligned.differences if (each.old, each.new) not in self._quoted]
        self._quoted.update((each.old, each.new) for each in fresh)
        return replace(
            match,
            differences=tuple(self._quote(match.index, each, excuses) for each in fresh),
            differs_in_commands=all(each.command and not self._has_mask(each.old) for each in fresh),
        )

    def take(self, index: int) -> None:
        del self.unused[index]

    def explain(self, request: Request, excuses: Excuses) -> Miss:
        """Says why `find` found nothing."""
        count = len(self._steps)
        asked = _normalized(request)
        parts = {self._asked_shape(part).skeleton for part in asked.parts()}

        def likeness(index: int) -> tuple[bool, int]:
            recorded = self._requests[index]
            differing = parts.symmetric_difference(self._recorded_shape(part).skeleton for part in recorded.parts())
            return (recorded.provider, recorded.target) == (asked.provider, asked.target), -len(differing)

        repeated = self._best(request, excuses, unused=False)
        if self.unused:
            nearest = max(self._next_unused(), key=likeness)
            message = self._describe(nearest, asked, excuses)
            if repeated:
                message += f" (this repeats number {repeated.index + 1}, which was already answered)"
            return Miss(nearest, message)
        if repeated:
            return Miss(count, f"this repeats number {repeated.index + 1} more often than the recording does")
        if not count:
            return Miss(0, f"the recording holds no such call: {asked.method} {asked.target}")
        against_last = describe(self._requests[-1], asked, excuses, self._moved)
        return Miss(count, f"the recording ends after number {count}; compared with that one, {against_last}")

    def _exact_next(self, request: Request) -> Match | None:
        """Takes the quick way for the usual case, in which the next step's request comes again byte for byte."""
        index = next(iter(self.unused), None)
        if index is not None:
            recorded = self._steps[index].request
            if recorded.endpoint == request.endpoint and recorded.body == request.body:
                return Match(index)
        return None

    def _next_unused(self) -> list[int]:
        """Lists the first unused step, and those that began before it ended: any of them may be the one meant."""
        first, *others = self.unused
        ended = self._steps[first].started_ms + self._steps[first].reply.milliseconds
        return [first, *(index for index in others if self._steps[index].started_ms < ended or not ended)][:200]

    @cached_property
    def _requests(self) -> list[Request]:
        return [_normalized(step.request) for step in self._steps]

    @cached_property
    def _by_skeleton(self) -> dict[Hashable, list[int]]:
        steps: dict[Hashable, list[int]] = {}
        for index, request in enumerate(self._requests):
            steps.setdefault(_skeleton(request, self._recorded_shape), []).append(index)
        return steps

    def _best(self, request: Request, excuses: Excuses, *, unused: bool) -> Match | None:
        """Finds the step that `request` means among the unused steps, or among the used ones."""
        asked = _normalized(request)
        shapes = [self._asked_shape(part) for part in asked.parts()]
        best = None
        for index in self._by_skeleton.get(_skeleton(asked, self._asked_shape), ()):
            if (index in self.unused) != unused:
                continue
            match = self._compare(index, shapes, excuses)
            # Parallel calls that differ only in an id each get their own reply, when the id is the recorded one.
            if match and (best is None or len(match.renamed) < len(best.renamed)):
                best = match
                if not best.renamed:
                    break
        if best is None:
            return None
        return self._completed(best, request, self._aligner.align(self._requests[best.index], asked, excuses))

    def _aligned_matches(self, request: Request, excuses: Excuses) -> Iterator[tuple[Match, Aligned]]:
        """Yields the unused steps from which a request differs only in its tool results, and in what is excused."""
        if dialect_of(request) is None:
            return
        asked = _normalized(request)
        outline = _outline(asked)
        for index in self.unused:
            recorded = self._requests[index]
            if _outline(recorded) != outline:
                continue
            aligned = self._aligner.align(recorded, asked, excuses)
            if _skeleton(recorded, self._recorded_shape) != _skeleton(aligned.request, self._asked_shape):
                continue
            match = self._compare(index, [self._asked_shape(part) for part in aligned.request.parts()], excuses)
            if match:
                yield self._completed(match, request, aligned), aligned

    def _completed(self, match: Match, request: Request, aligned: Aligned) -> Match:
        """Adds what was excused outside the comparison of values."""
        masked = {*match.masked, *aligned.masked}
        if self._moved and any(map(self._was_moved, request.parts())):
            masked.add(PATH)
        recorded = self._steps[match.index].request
        masked.update(name for name in _UNSEEN_MEMBERS if recorded.member(name) != request.member(name))
        # Codex prints its session's id, which is also its cache key.
        old_key, new_key = _cache_key(recorded), _cache_key(request)
        echoes = [*match.echoes, *aligned.echoes]
        if old_key and new_key and old_key != new_key:
            echoes.append(Echo("", old_key, new_key))
        return replace(
            match,
            masked=frozenset(masked),
            renamed=self._aligner.outputs.renamed | match.renamed,
            echoes=tuple(echoes),
            unsettled=aligned.unsettled | _still_running(recorded, request),
        )

    def _describe(self, index: int, asked: Request, excuses: Excuses) -> str:
        """Quotes the first difference from a recorded step, passing over the tool results that are excused."""
        aligned = self._aligner.align(self._requests[index], asked, excuses)
        if aligned.differences:
            return self._quote(index, aligned.differences[0], excuses)
        return describe(self._requests[index], aligned.request, excuses, self._moved)

    def _quote(self, index: int, difference: Difference, excuses: Excuses) -> str:
        # Empty items keep the result at its place in the history, which the quote names.
        before = [b"{}"] * difference.place
        old, new = (with_history(self._requests[index], [*before, item]) for item in (difference.old, difference.new))
        quote = describe(old, new, excuses, self._moved)
        if difference.command:
            quote += f" (from {quoted(difference.command)})"
        return quote

    def _compare(self, index: int, asked: list[Shape], excuses: Excuses) -> Match | None:
        """Matches a step that has the request's skeleton, if each of its values is equal or excused."""
        recorded = map(self._recorded_shape, self._requests[index].parts())
        pairs: set[tuple[Value, Value]] = set()
        for old_shape, new_shape in zip(recorded, asked, strict=True):
            if len(old_shape.values) != len(new_shape.values):
                return None
            pairs.update(zip(old_shape.values, new_shape.values, strict=True))
        differing = [(old, new) for old, new in pairs if old != new]
        if not all(excuses.allows(old, new) for old, new in differing):
            return None
        # A new name stands for one old name throughout, or results could change places among their calls.
        renamed = [(old, new) for old, new in differing if old.kind in IDENTITIES]
        if len({old for old, _ in renamed}) != len(renamed) or len({new for _, new in renamed}) != len(renamed):
            return None
        # An old id may also come back unchanged, in a recorded reply's text; a tool call's id may not.
        old_values = {old for old, _ in pairs}
        if any(new in old_values or (old.kind == CALL_ID and (old, old) in pairs) for old, new in renamed):
            return None
        kinds = frozenset(ID if old.kind == CALL_ID else old.kind for old, _ in differing)
        names = {old.text: new.text for old, new in renamed if old.kind != CALL_ID}
        echoes = tuple(Echo("Linux", old.text, new.text) for old, new in differing if old.kind == KERNEL)
        return Match(index, kinds, names, echoes)

    def _names_moved_folder(self, part: bytes) -> bool:
        text = part.decode(errors="replace")
        return relocate(text, self._moved) != text


def _skeleton(request: Request, shape: Callable[[bytes], Shape]) -> Hashable:
    return request.endpoint, request.with_parts(lambda part: shape(part).skeleton).body


def _still_running(recorded: Request, asked: Request) -> dict[str, str | None]:
    then, now = running_commands(recorded), running_commands(asked)
    if then is None and now is None:
        return {}
    if (then or 0) == (now or 0):
        return {"all": None}
    return {"all": f"the number of commands still running was {then or 0} in the recording, and is now {now or 0}"}


def _cache_key(request: Request) -> str:
    """Returns a request's cache key, if that is a UUID."""
    member = request.member(_CACHE_KEY)
    found = _QUOTED_UUID.fullmatch(member) if isinstance(member, bytes) else None
    return found[1].decode() if found else ""


def _outline(request: Request) -> Hashable:
    """Returns what two requests must share before their tool results are worth comparing."""
    dialect = dialect_of(request)
    history = request.member(dialect.history) if dialect else None
    return request.endpoint, len(history) if isinstance(history, tuple) else None


def _normalized(request: Request) -> Request:
    """Removes from a request what never carries meaning."""
    target, _, query = request.target.partition("?")
    if query:
        target += "?" + "&".join(sorted(query.split("&")))
    body = request.body
    if isinstance(body, bytes):
        boundary = re.search(r'boundary="?([^";]+)', header(request.headers, "content-type"))
        if boundary:
            body = body.replace(b"--" + boundary[1].encode(), b"--boundary")
    else:
        kept = [(name, value) for name, value in body if name not in _UNSEEN_MEMBERS and value != b"null"]
        body = tuple(sorted((member for member in kept if member != ("stream", b"false")), key=lambda pair: pair[0]))
    return without_notes(replace(request, target=target, body=body))
