"""Finds the values that may differ between two runs of one agent, and decides which differences are excused.

A part of a request is reduced to a skeleton and the values that were lifted out of it. Lifting a value excuses nothing:
two values at the same place must still be equal, or pass `Excuses.allows`.
"""

import os
import re
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from msgspec import Struct

from sealcase.recording.loose_json import dumps, loads
from sealcase.recording.matching import clock, skills
from sealcase.recording.matching.clock import Window
from sealcase.recording.providers import PROVIDERS
from sealcase.recording.variables import CONTROL

ID: Final = "id"
CALL_ID: Final = "call_id"
PATH: Final = "temporary_path"
DURATION: Final = "duration"
DATE: Final = "date"
TIME: Final = "time"
KERNEL: Final = "kernel"
SKILL_ORDER: Final = "skill_order"
IDENTITIES: Final = (ID, CALL_ID, PATH)
"""The kinds of value of which one new one must stand for one old one throughout."""
FRAME_KINDS: Final = ("chunk_id", "token_count", "process_id")
"""These are found by their place at an end of a tool result. Within a command's own output they are results."""

_NUMBER = r"\d+(?:\.\d+)?(?:e-\d+)?"
_SPAN = rf"(?:\d+m ?)?{_NUMBER} ?(?:[mnuµ]?s|secs?|(?:milli)?seconds?)\b"
# Only a duration that is said to have been measured: "wait 5 seconds" and "timeout: 30s" are instructions.
_MEASURED = (
    r"(?i:(?:took|elapsed|duration|latency|runtime|(?:wall|elapsed|execution|run|total|cpu) time|time taken"
    r"|(?:done|built|ran|finished|completed|compiled|passed|failed|skipped|succeeded|executed|exited|deselected"
    r"|tests?|errors?|warnings?|packages?) in)[:= ]{1,4}|(?:real|user|sys)\t|Time: {1,9})"
)
_MEASURED_KEY = r"(?:elapsed(?:_time|_s|_ms|_seconds|Ms)?|(?:duration|latency|took)(?:_ms|Ms)|wall_time(?:_seconds)?)"
_FRACTION_KEY = r"duration(?:_s|_seconds)?"
_ROUTES = "|".join([*(re.escape(provider.name) for provider in PROVIDERS), CONTROL])
# A group is named for its kind of value. Names can't repeat, so a kind's further groups are numbered.
_TOKENS = re.compile(
    r"(?:(?<![^\W_])|(?<=\dT)|(?<=\\[nt]))(?:"
    + "|".join(
        [
            r"(?P<id>[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[147][0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-[0-9a-fA-F]{12}"
            r"|[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15})(?![^\W_])",
            # The id of a commit that git says it has just made depends on the clock.
            r"(?<=\[)[\w./-]{1,100}(?: HEAD| \(root-commit\))? (?P<id_1>[0-9a-f]{7,12})"
            r"(?=\] .{1,300}?(?:\n|\\n) (?:\d+ files? changed|Date: |Author: ))",
            # What Codex and Gemini CLI put around a command's output.
            r"\AChunk ID: (?P<chunk_id>[0-9a-f]{6})(?=\nWall time: )",
            r"(?<=\n)Original token count: (?P<token_count>\d+)(?=\nOutput:\n)",
            r"(?<=\n)Process Group PGID: (?P<process_id>\d+)(?=(?:\n</untrusted_context>)?\Z)",
            r"(?<=Linux )(?P<kernel>\d+\.\d+\.\d[\w.+~-]*(?<!\.)(?: #\d.{0,100}?(?= (?:x86_64|aarch64)\b))?)",
            r"(?<= at )(?P<address>0x[0-9a-fA-F]{9,16})(?=>)",
            r"(?<= id=')(?P<address_1>\d{13,16})(?='>)",
            rf"(?P<proxy_address>127\.0\.0\.1:\d+)(?=/(?:{_ROUTES})\b)",
            r"(?P<temporary_path>(?:(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T|(?:/private|/var)?/tmp)/"
            r"(?:pytest-of-[\w.-]+/pytest-\d+|[\w.-]*\w))",
            rf"{_MEASURED}(?P<duration>{_SPAN})",
            r"(?<=\bin )(?P<duration_1>\d+\.\d\d+ ?(?:m?s|seconds))\b",
            r"(?<=[(\t])(?P<duration_2>\d+\.\d+ ?m?s|\d+ ?ms)(?=[)\n]|$)",
            rf"{_MEASURED_KEY}\\?[\"']?[:=] ?(?P<duration_3>{_NUMBER})",
            rf"{_FRACTION_KEY}\\?[\"']?[:=] ?(?P<duration_4>\d+\.\d+)",
            rf"(?P<duration_5>{_SPAN})(?= elapsed)",
            rf"(?P<date>{clock.DATE})",
            rf"(?P<time>{clock.TIME})",
            rf"(?P<time_1>{clock.EPOCH})",
            r"(?:(?<=:\d\d )|(?<=:\d\d [A-Z]{3} )|(?<=:\d\d [A-Z]{4} ))(?P<date_1>20\d\d)\b",
        ]
    )
    + ")"
)
_NUMBER_KEYS = re.compile(rf"{_MEASURED_KEY}|(?P<fraction>{_FRACTION_KEY})")
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id")
_CALL_HOLDERS = ("tool_calls", "functionCall", "function_call", "functionResponse", "function_response")
# Below these keys the names are the agent's own, so a `call_id` there is not the protocol's.
_USER_DATA = ("input", "args", "response", "parameters", "input_schema", "metadata")
# Codex names each item of its history. It makes some of those UUIDs, of version 5, from the session's own.
_ITEM_ID = re.compile(r"[a-z]{2,5}_[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PYTEST = re.compile(r"pytest-of-[\w.-]+/pytest-\d+")
# What Python's tempfile, and mkdtemp or mktemp, put between a prefix and a suffix.
_RANDOM = ((8, re.compile(r"[a-z0-9_]+")), (6, re.compile(r"[^\W_]+")), (10, re.compile(r"[^\W_]+")))
_PATH_START = r"(?:(?<![\w.-])|(?<=\\[nt]))"
_WORD = re.compile(r"_?(?:[A-Z]?[a-z]+|[A-Z]+)")


class Value(NamedTuple):
    """Holds one volatile value as it was written."""

    kind: str
    text: str


class Shape(NamedTuple):
    """Holds a part of a request with a NUL in the place of each volatile value, and those values in order."""

    skeleton: bytes
    values: tuple[Value, ...]


class Edits(Struct, frozen=True):
    """Holds the values that stood in the edited files or the command, and stand there now. No run made them up."""

    old: frozenset[str] = frozenset()
    new: frozenset[str] = frozenset()


class Excuses(Struct, frozen=True):
    """Decides whether a recorded value may have become another, from when both runs took place and what was edited."""

    then: Window | None
    now: Window | None
    edits: Edits = Edits()

    def allows(self, old: Value, new: Value) -> bool:
        if old.kind != new.kind or (old.text in self.edits.old and new.text in self.edits.new):
            return False
        if old.kind == PATH:
            return _both_random(old.text, new.text)
        if old.kind == KERNEL:
            here = os.uname()
            return new.text in (here.release, f"{here.release} {here.version}")
        if old.kind not in (DATE, TIME):
            return True
        if self.then is None or self.now is None:
            return False
        if old.kind == TIME:
            if ":" in old.text:
                return ":" in new.text and self.then.holds_time(old.text) and self.now.holds_time(new.text)
            return ":" not in new.text and self.then.holds_epoch(old.text) and self.now.holds_epoch(new.text)
        if old.text.isdigit() and new.text.isdigit():
            return self.then.holds_year(int(old.text)) and self.now.holds_year(int(new.text))
        return bool(self.then.spellings(old.text) & self.now.spellings(new.text))


def shape_of(part: bytes, moved: Mapping[str, str]) -> Shape:
    values: list[Value] = []
    parsed = loads(part)
    if parsed is None:
        skeleton = _lift_text(part.decode("latin-1"), values, moved).encode()
    else:
        skeleton = dumps(lift(parsed, values, moved))
    return Shape(skeleton, tuple(values))


def lift(node: Any, values: list[Value], moved: Mapping[str, str], key: str = "", protocol: bool = True) -> Any:
    """Gives `node` with sorted keys and without its volatile values, which it adds to `values` in order."""
    if isinstance(node, str):
        return _lift_text(node, values, moved)
    if isinstance(node, list):
        return [lift(item, values, moved, key, protocol) for item in node]
    if isinstance(node, dict):
        if skills.is_skill_tool(node):
            node = _in_fixed_order(node, skills.sorted_tool(node), values)
        is_call = key in _CALL_HOLDERS or node.get("type") in ("tool_use", "function_call")
        has_content = not {"content", "output", "tools"}.isdisjoint(node)
        lifted = {}
        for name, item in sorted(node.items()):
            is_text = protocol and isinstance(item, str)
            if is_text and (name in _CALL_ID_KEYS or (name == "id" and is_call)):
                values.append(Value(CALL_ID, item))
                lifted[name] = "\0"
            elif is_text and name == "id" and has_content and _ITEM_ID.fullmatch(item):
                values.append(Value(ID, item))
                lifted[name] = "\0"
            else:
                lifted[name] = lift(item, values, moved, name, protocol and name not in _USER_DATA)
        return lifted
    if type(node) in (int, float):
        measured = _NUMBER_KEYS.fullmatch(key)
        if measured and (isinstance(node, float) or not measured["fraction"]):
            values.append(Value(DURATION, str(node)))
            return "\0#"
        if re.fullmatch(clock.EPOCH, str(node)):
            values.append(Value(TIME, str(node)))
            return "\0#"
    # 1.0 and 1 are one number in JSON.
    if isinstance(node, float) and node.is_integer():
        return int(node)
    return node


def relocate(text: str, moved: Mapping[str, str]) -> str:
    """Replaces whole names, in one pass: a new path may well hold an old one."""
    present = sorted((old for old in moved if old in text), key=len, reverse=True)
    if not present:
        return text
    names = "|".join(map(_name_pattern, present))
    return re.sub(rf"(?:{names})(?![\w-])", lambda match: moved[match[0]], text)


def tokens(text: str) -> list[tuple[int, int, Value]]:
    """Finds each volatile value in a text, with its start and its end."""
    found = []
    for match in _TOKENS.finditer(text):
        group = match.lastgroup or ""
        found.append((*match.span(group), Value(group.rstrip("_0123456789"), match[group])))
    return found


def _name_pattern(name: str) -> str:
    if name.startswith("/"):
        return _PATH_START + re.escape(name)
    return re.escape(name)


def _lift_text(text: str, values: list[Value], moved: Mapping[str, str]) -> str:
    # A NUL of the text's own must not pass for a lifted value.
    text = relocate(text, moved).replace("\0", "\0\1")
    if skills.LIST_START in text:
        text = _in_fixed_order(text, skills.sorted_list(text), values)
    pieces = []
    done = 0
    for start, end, value in tokens(text):
        pieces += [text[done:start], "\0"]
        values.append(value)
        done = end
    return "".join([*pieces, text[done:]])


def _in_fixed_order(original: Any, in_order: Any, values: list[Value]) -> Any:
    """Returns `in_order`, and lifts the order in which the skills came, so that a report can say that it differed."""
    values.append(Value(SKILL_ORDER, skills.order_in(original)))
    return in_order


def _both_random(old: str, new: str) -> bool:
    """Tells whether two names in the temp folder differ only as generated names do. `a.txt` and `b.txt` don't."""
    if _PYTEST.search(old) and _PYTEST.search(new):
        return True
    old, new = old.rpartition("/")[2], new.rpartition("/")[2]
    old_id, new_id = _first_id(old), _first_id(new)
    if old == new or (old_id and new_id and old.replace(old_id, new_id) == new):
        return True
    if len(old) != len(new):
        return False
    differing = [index for index in range(len(old)) if old[index] != new[index]]
    # Another number, as in `report-20240101`, is another name.
    if all(old[index].isdigit() and new[index].isdigit() for index in differing):
        return False
    for length, alphabet in _RANDOM:
        if len(differing) <= length // 2:
            continue
        # Each stretch of that length which covers all the differing characters.
        for start in range(max(differing[-1] + 1 - length, 0), min(differing[0], len(old) - length) + 1):
            end = start + length
            stretches = old[start:end], new[start:end]
            if old[end : end + 1].isalnum() or not alphabet.fullmatch("".join(stretches)):
                continue
            # Two plain words, such as `invoices` and `payments`, count as random only after the usual prefix.
            if old[:start].endswith(("tmp", "tmp.")) or not all(map(_WORD.fullmatch, stretches)):
                return True
    return False


def _first_id(name: str) -> str:
    return next((value.text for _, _, value in tokens(name) if value.kind == ID), "")
