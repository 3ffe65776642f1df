"""Changes the text inside a reply, also where a stream spreads it over many events. Other events keep their bytes."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from msgspec.structs import replace

from sealcase.recording.calls import Reply
from sealcase.recording.events import data_of, split_events, with_data
from sealcase.recording.loose_json import Object, dumps, loads

# The keys under which streams send text piece by piece.
_FRAGMENT_KEYS = frozenset(
    "arguments content delta partial_json reasoning reasoning_content refusal text thinking transcript".split()
)
_BEDROCK_ARGUMENTS = ("delta", "toolUse", "input")
# The keys by which an event says which text it continues.
_POSITION_KEYS = ("type", "index", "output_index", "content_index", "summary_index", "contentBlockIndex", "thought")


class Leaf(NamedTuple):
    """Points at a string within parsed JSON."""

    holder: Any
    key: str | int
    path: tuple[str, ...]
    """The keys above it, with the `type` and the indexes of the objects above it, each after a `=`."""

    @property
    def text(self) -> str:
        text: str = self.holder[self.key]
        return text

    def set(self, text: str) -> bool:
        """Replaces the string, and tells whether that changed it."""
        differs = self.text != text
        self.holder[self.key] = text
        return differs


Rewrite = Callable[[str, Leaf], str]


def rewrite_json(data: bytes, change: Rewrite, other: Callable[[bytes], bytes] = bytes) -> bytes:
    """Applies `change` to each string, or `other` to data that is not JSON."""
    # In a list, a bare string can be replaced like any other.
    holder = [loads(data)]
    if holder[0] is None:
        return other(data)
    changed = [leaf.set(change(leaf.text, leaf)) for leaf in _leaves(holder)]
    return dumps(holder[0]) if any(changed) else data


def rewrite_reply(reply: Reply, change: Rewrite, other: Callable[[bytes], bytes] = bytes) -> Reply:
    """Applies `change` to each text of a reply, whole or streamed, and `other` to what is not JSON."""
    if reply.streamed:
        return with_body(reply, _rewrite_stream(reply.body, change, other))
    if reply.body.lstrip().startswith(b"["):
        # A list of objects is a stream in another form.
        values = loads(reply.body)
        if isinstance(values, list) and all(isinstance(value, dict) for value in values):
            if _rewrite_events(dict(enumerate(values)), change):
                return with_body(reply, dumps(values))
            return reply
    return with_body(reply, rewrite_json(reply.body, change, other))


def with_body(reply: Reply, body: bytes) -> Reply:
    """Gives the reply other bytes, and stretches its chunks to fit them."""
    if body == reply.body:
        return reply
    chunks = []
    old_end = new_end = 0
    for delay, size in reply.chunks:
        old_end += size
        new_size = old_end * len(body) // len(reply.body) - new_end
        new_end += new_size
        chunks.append((delay, new_size))
    return replace(reply, body=body, chunks=tuple(chunks))


def shared_start(old: str, new: str) -> int:
    """Counts the characters with which both texts begin."""
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)


def _leaves(value: Any) -> Iterator[Leaf]:
    pending: list[tuple[Any, tuple[str, ...]]] = [(value, ())]
    while pending:
        holder, path = pending.pop()
        items: Any = enumerate(holder)
        if isinstance(holder, dict):
            path += tuple(f"={holder[name]}" for name in _POSITION_KEYS if isinstance(holder.get(name), str | int))
            items = holder.items()
        below = []
        for key, item in items:
            item_path = (*path, key) if isinstance(key, str) else path
            if isinstance(item, str):
                yield Leaf(holder, key, item_path)
            elif isinstance(item, dict | list):
                below.append((item, item_path))
        pending += reversed(below)


def _rewrite_stream(body: bytes, change: Rewrite, other: Callable[[bytes], bytes]) -> bytes:
    events = list(split_events(body))
    objects = {}
    for index, event in enumerate(events):
        value = loads(data_of(event))
        if isinstance(value, dict):
            objects[index] = value
        else:
            events[index] = other(event)
    for index in _rewrite_events(objects, change):
        events[index] = with_data(events[index], dumps(objects[index]))
    return b"".join(events)


def _rewrite_events(events: dict[int, Object], change: Rewrite) -> set[int]:
    """Rewrites numbered events in place, and returns the numbers of those that changed."""
    changed = set()
    channels: dict[tuple[str, ...], list[tuple[int, Leaf]]] = {}
    for index, event in events.items():
        for leaf in _leaves(event):
            # Below `args` and `input` the keys are a tool's own, and their values come whole.
            is_fragment = leaf.key in _FRAGMENT_KEYS and {"args", "input"}.isdisjoint(leaf.path)
            if is_fragment or leaf.path[-3:] == _BEDROCK_ARGUMENTS:
                # Only a tool call's first fragment names its type.
                channel = tuple(key for key in leaf.path if key != "=function")
                channels.setdefault(channel, []).append((index, leaf))
            elif leaf.set(change(leaf.text, leaf)):
                changed.add(index)
    for channel, fragments in channels.items():
        leaves = [leaf for _, leaf in fragments]
        if "delta" in channel or "parts" in channel:
            pieces = [leaf.text for leaf in leaves]
            texts = _spread(pieces, change("".join(pieces), leaves[0]))
        else:
            texts = [change(leaf.text, leaf) for leaf in leaves]
        for (index, leaf), text in zip(fragments, texts, strict=True):
            if leaf.set(text):
                changed.add(index)
    return changed


def _spread(fragments: list[str], new: str) -> list[str]:
    """Cuts `new` where the fragments were cut. All that differs goes into the fragment where it starts."""
    old = "".join(fragments)
    if old == new:
        return fragments
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    cuts = [0]
    for end in accumulate(map(len, fragments[:-1])):
        if end <= head:
            cuts.append(end)
        else:
            cuts.append(len(new) - min(tail, len(old) - end))
    return [new[start:end] for start, end in pairwise([*cuts, len(new)])]
