"""Prepares a recording for storing: masks it, joins it with others of the same run, and undoes a move of folders."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from sealcase.errors import SealcaseError
from sealcase.format.predicate import Gap
from sealcase.recording.calls import ABANDONED, COMPLETE, TRUNCATED, Recording, Reply, Request, Step
from sealcase.recording.matching.volatile import relocate
from sealcase.recording.providers import dialect_of, model_asked, read_answer
from sealcase.recording.rewriting import Leaf, rewrite_json, rewrite_reply
from sealcase.recording.storage.masking import Masker
from sealcase.secrets.scanner import Scanner


def masked_for_storing(raw: Recording, scanner: Scanner) -> Recording:
    """Masks a recording, and notes each step's model. This waits until the run has ended and every key is known."""
    masker = Masker(scanner, raw.patterns)
    # Without patterns, masking can't run out of time.
    plain = Masker(scanner)
    gaps = [Gap(gap.kind, plain.text(gap.subject), plain.text(gap.message)) for gap in raw.gaps]

    def masked(label: str, step: Step, mask: Callable[[Step], Step] = masker.step) -> Step:
        try:
            return mask(step)
        except (SealcaseError, RecursionError) as error:
            gaps.append(Gap("recording", label, f"left out, because it could not be masked: {error}"))
            request = Request(step.request.provider, step.request.method, "/")
            return Step(request=request, reply=Reply(ending=ABANDONED), started_ms=step.started_ms)

    def masked_change(change: str) -> str:
        try:
            return masker.text(change)
        except SealcaseError:
            return plain.text(change.partition("=")[0])

    steps = tuple(masked(f"step {number}", _with_model_and_ending(step)) for number, step in enumerate(raw.steps, 1))
    tools = tuple(masked(f"tool call {number}", step) for number, step in enumerate(raw.tools, 1))
    exchanges = tuple(
        masked(f"request {number}", step, masker.exchange) for number, step in enumerate(raw.exchanges, 1)
    )
    changes = tuple(map(masked_change, raw.changes))
    transport = raw.transport
    if transport:
        settings = {
            name: masked_change(f"{name}={value}").partition("=")[2] for name, value in transport.settings.items()
        }
        transport = replace(transport, settings=settings)
    return replace(
        raw, steps=steps, tools=tools, exchanges=exchanges, transport=transport, gaps=tuple(gaps), changes=changes
    )


def joined(recordings: Sequence[Recording]) -> Recording:
    """Makes one recording of a run's several, in the order in which they began."""
    ordered = sorted(recordings, key=lambda recording: recording.started_ms or 0)
    start = ordered[0].started_ms or 0
    steps: list[Step] = []
    tools: list[Step] = []
    end = 0
    for recording in ordered:
        delay = (recording.started_ms or 0) - start
        for tool in recording.tools:
            spans = (tool.spans[0] + len(steps), tool.spans[1] + len(steps))
            tools.append(replace(tool, started_ms=tool.started_ms + delay, spans=spans))
        steps += [replace(step, started_ms=step.started_ms + delay) for step in recording.steps]
        end = max(end, delay + recording.duration_ms)
    return replace(
        ordered[0],
        steps=tuple(steps),
        tools=tuple(tools),
        duration_ms=end,
        patterns=tuple(dict.fromkeys(pattern for recording in ordered for pattern in recording.patterns)),
        gaps=tuple(dict.fromkeys(gap for recording in ordered for gap in recording.gaps)),
    )


def relocated(recording: Recording, moved: Mapping[str, str]) -> Recording:
    """Rewrites a recording as if the run had not been in a throwaway folder."""

    def change(text: str, _: Leaf) -> str:
        return relocate(text, moved)

    part = cache(lambda data: rewrite_json(data, change))

    def step(old: Step) -> Step:
        sent = old.sent.with_parts(part) if old.sent else None
        return replace(old, request=old.request.with_parts(part), sent=sent, reply=rewrite_reply(old.reply, change))

    return replace(recording, steps=tuple(map(step, recording.steps)), tools=tuple(map(step, recording.tools)))


def _with_model_and_ending(step: Step) -> Step:
    request, reply = step.answered, step.reply
    answer = read_answer(request, reply)
    # No client notices a missing final event, and many close the connection as soon as they have seen it.
    if reply.streamed and dialect_of(request):
        if reply.ending == COMPLETE and not answer.finished:
            reply = replace(reply, ending=TRUNCATED)
        elif reply.ending == ABANDONED and answer.finished:
            reply = replace(reply, ending=COMPLETE)
    return replace(step, reply=reply, model=(answer.model or model_asked(request))[:200])
