"""Says in one line where two requests differ, quoting both."""

import json
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from sealcase.recording.calls import Request
from sealcase.recording.loose_json import text_of
from sealcase.recording.matching.volatile import Excuses, Value, lift, relocate, tokens
from sealcase.recording.rewriting import shared_start

# How many characters are quoted before and after the place where two texts part.
_BEFORE, _AFTER = 40, 80
_ABSENT = object()


def describe(recorded: Request, asked: Request, excuses: Excuses, moved: Mapping[str, str]) -> str:
    """Names the first difference that keeps `asked` from matching `recorded`."""
    if recorded.endpoint != asked.endpoint:
        old, new = (_quote(" ".join(request.endpoint)) for request in (recorded, asked))
        return f"the call was {old} in the recording, and is now {new}"
    bodies = _body(recorded), _body(asked)
    # When each value alone is excused, ids were exchanged among themselves, and then the first of them is quoted.
    found = _Search(excuses, moved).first(*bodies) or _Search(None, moved).first(*bodies)
    return found or "the two bodies are encoded differently"


def quoted(text: str) -> str:
    return _quote(text)


def quoted_pair(old: str, new: str) -> tuple[str, str]:
    """Quotes both texts around where they first differ."""
    start = shared_start(old, new)
    return _quote(old, start), _quote(new, start)


class _Search(Struct, frozen=True):
    """Walks two parsed bodies side by side."""

    excuses: Excuses | None
    """Without them, every differing value counts."""
    moved: Mapping[str, str]

    def first(self, old: Any, new: Any, path: str = "", key: str = "") -> str | None:
        """Describes the first difference at or below `path`, whose last key is `key`."""
        if type(old) is type(new) and not isinstance(old, dict | list) and old == new:
            return None
        if self._same(old, new, key):
            return None
        if isinstance(old, dict) and isinstance(new, dict):
            for name in {**old, **new}:
                if name == "id" and self._is_excused_id(old, new, key):
                    continue
                below = f"{path}.{name}" if path else name
                found = self.first(old.get(name, _ABSENT), new.get(name, _ABSENT), below, name)
                if found:
                    return found
            return None
        if isinstance(old, list) and isinstance(new, list):
            for index, (old_item, new_item) in enumerate(zip_longest(old, new, fillvalue=_ABSENT)):
                found = self.first(old_item, new_item, f"{path}[{index}]", key)
                if found:
                    return found
            return None
        return self._in_words(old, new, text_of(path) or "the body")

    def _in_words(self, old: Any, new: Any, path: str) -> str:
        if old is _ABSENT:
            return f"{path} is new: {_quote(new)}"
        if new is _ABSENT:
            return f"{path} is gone; it was {_quote(old)}"
        old_start = new_start = 0
        if isinstance(old, str) and isinstance(new, str):
            new = relocate(new, self.moved)
            old_start, new_start = self._first_unexcused(old, new)
        return f"{path} was {_quote(old, old_start)} in the recording, and is now {_quote(new, new_start)}"

    def _is_excused_id(self, old: dict[str, Any], new: dict[str, Any], key: str) -> bool:
        if self.excuses is None or "id" not in old or "id" not in new:
            return False
        # Only what holds an `id` tells whose it is.
        was, now = (dict.fromkeys(old) | {"id": side["id"], "type": side.get("type")} for side in (old, new))
        # The history of the Responses API has the same key as a tool's own arguments elsewhere.
        return self._same(was, now, "" if key == "input" else key)

    def _same(self, old: Any, new: Any, key: str) -> bool:
        if old is _ABSENT or new is _ABSENT:
            return False
        old_values: list[Value] = []
        new_values: list[Value] = []
        old_skeleton = json.dumps(lift({key: old}, old_values, {}))
        new_skeleton = json.dumps(lift({key: new}, new_values, self.moved))
        return old_skeleton == new_skeleton and all(map(self._allows, old_values, new_values))

    def _allows(self, old: Value, new: Value) -> bool:
        return old == new or (self.excuses is not None and self.excuses.allows(old, new))

    def _first_unexcused(self, old: str, new: str) -> tuple[int, int]:
        """Finds where each text first differs in a way that is not excused."""
        old_done = new_done = 0
        for (old_start, old_end, was), (new_start, new_end, now) in zip(tokens(old), tokens(new), strict=False):
            if old[old_done:old_start] != new[new_done:new_start] or not self._allows(was, now):
                break
            old_done, new_done = old_end, new_end
        shared = shared_start(old[old_done:], new[new_done:])
        return old_done + shared, new_done + shared


def _body(request: Request) -> Any:
    if isinstance(request.body, bytes):
        return request.body.decode(errors="replace")
    return request.json()


def _quote(value: Any, at: int = 0) -> str:
    """Shows a value as JSON, cut to the characters around `at`."""
    if isinstance(value, str):
        return text_of(json.dumps(_around(value, at), ensure_ascii=False))
    return text_of(_around(json.dumps(value, ensure_ascii=False), at))


def _around(text: str, at: int) -> str:
    start = max(at - _BEFORE, 0)
    end = (at or _BEFORE) + _AFTER
    cut = text[start:end]
    if start:
        cut = "…" + cut
    if end < len(text):
        cut += "…"
    return cut
