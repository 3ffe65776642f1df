"""Change the text inside a reply, also where a stream spreads it over many events. Other events keep their bytes."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from msgspec.structs import replace

from sealcase.recording.calls import Reply
from sealcase.recording.events import data_of, split_events, with_data
from sealcase.recording.loose_json import dumps, loads

_FRAGMENTS = frozenset(
    "arguments content delta partial_json reasoning reasoning_content refusal text thinking transcript".split()
)
_PLACES = ("index", "output_index", "content_index", "summary_index", "thought")


class Leaf(NamedTuple):
    """A string within parsed JSON."""

    holder: Any
    key: str | int
    path: tuple[str, ...]
    """The keys above it, with the `type` and the indexes by which events say what they continue."""


Change = Callable[[str, Leaf], str]


def leaves(value: Any) -> Iterator[Leaf]:
    pending: list[tuple[Any, tuple[str, ...]]] = [(value, ())]
    while pending:
        holder, path = pending.pop()
        if isinstance(holder, dict):
            path += tuple(f"={holder[name]}" for name in ("type", *_PLACES) if isinstance(holder.get(name), str | int))
        below = []
        for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if isinstance(item, str):
                yield Leaf(holder, key, (*path, key) if isinstance(key, str) else path)
            elif isinstance(item, dict | list):
                below.append((item, (*path, key) if isinstance(key, str) else path))
        pending += reversed(below)


def rewrite_json(data: bytes, change: Change, other: Callable[[bytes], bytes]) -> bytes:
    """Apply `change` to each string. `other` then gets what is not JSON."""
    holder = [loads(data)]
    if holder[0] is None:
        return other(data)
    changed = [_set(leaf, change(leaf.holder[leaf.key], leaf)) for leaf in leaves(holder)]
    return dumps(holder[0]) if any(changed) else data


def rewrite_reply(reply: Reply, change: Change, other: Callable[[bytes], bytes] = bytes) -> Reply:
    if reply.streamed:
        events = list(split_events(reply.body))
        values = [loads(data_of(event)) for event in events]
        changed = _rewrite_events(values, change)
        body = b"".join(
            with_data(event, dumps(value)) if place in changed else event if isinstance(value, dict) else other(event)
            for place, (event, value) in enumerate(zip(events, values, strict=True))
        )
    elif reply.body.lstrip()[:1] == b"[" and isinstance(values := loads(reply.body), list):
        loose = any(not isinstance(value, dict) for value in values)
        if loose:
            body = rewrite_json(reply.body, change, other)
        else:
            body = dumps(values) if _rewrite_events(values, change) else reply.body
    else:
        body = rewrite_json(reply.body, change, other)
    return with_body(reply, body)


def with_body(reply: Reply, body: bytes) -> Reply:
    """The reply with other bytes, and its chunks stretched to fit them."""
    if body == reply.body:
        return reply
    ends = [end * len(body) // len(reply.body) for end in accumulate(size for _, size in reply.chunks)]
    sizes = [end - start for start, end in zip([0, *ends], ends, strict=False)]
    return replace(reply, body=body, chunks=tuple(zip((delay for delay, _ in reply.chunks), sizes, strict=True)))


def shared_start(old: str, new: str) -> int:
    differing = (place for place, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _rewrite_events(values: list[Any], change: Change) -> set[int]:
    changed = set()
    channels: dict[tuple[str, ...], list[tuple[int, Leaf]]] = {}
    for place, value in enumerate(values):
        for leaf in leaves(value) if isinstance(value, dict) else ():
            if leaf.key in _FRAGMENTS and not {"args", "input"}.intersection(leaf.path):
                # Only a tool call's first fragment names its type.
                channel = tuple(key for key in leaf.path if key != "=function")
                channels.setdefault(channel, []).append((place, leaf))
            elif _set(leaf, change(leaf.holder[leaf.key], leaf)):
                changed.add(place)
    for fragments in channels.values():
        texts = [leaf.holder[leaf.key] for _, leaf in fragments]
        if any(key == "delta" or key == "parts" for key in fragments[0][1].path):
            texts = _spread(texts, change("".join(texts), fragments[0][1]))
        else:
            texts = [change(text, leaf) for text, (_, leaf) in zip(texts, fragments, strict=True)]
        changed.update(place for (place, leaf), text in zip(fragments, texts, strict=True) if _set(leaf, text))
    return changed


def _spread(fragments: list[str], new: str) -> list[str]:
    """Cut `new` where the fragments were cut. All that differs goes into the fragment where it starts."""
    old = "".join(fragments)
    if old == new:
        return fragments
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    ends = [end if end <= head else len(new) - min(tail, len(old) - end) for end in accumulate(map(len, fragments))]
    ends[-1] = len(new)
    return [new[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _set(leaf: Leaf, text: str) -> bool:
    differs: bool = leaf.holder[leaf.key] != text
    leaf.holder[leaf.key] = text
    return differs
