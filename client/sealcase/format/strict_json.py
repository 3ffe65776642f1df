"""Reads JSON from outside so that every reader would agree on what it says."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from sealcase.errors import FormatError

MAX_DEPTH = 64
_LONGEST_FIELD = 1000

T = TypeVar("T")

_SURROGATE = "[\ud800-\udfff]"
_LOCATED = r"(?s)(.*?)(?: - at (?:`key` in )?`\$\.?(.*)`)?"
_REQUIRED = r"Object missing required field `(.*)`"


def loads(data: bytes, max_depth: int = MAX_DEPTH) -> Any:
    """Parses UTF-8, UTF-16 or UTF-32. Duplicate keys, NaN, lone surrogates and deep nesting are refused."""
    try:
        value = json.loads(data, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise _too_deep(max_depth, "") from None
    except UnicodeDecodeError as error:
        problem = f"byte {error.start} is not valid {error.encoding}; send the JSON as UTF-8"
        raise FormatError(problem, code="invalid_json") from None
    except ValueError as error:
        raise FormatError(f"not valid JSON: {error}", code="invalid_json") from None
    texts, floats, depth = _gather(value)
    # Only a document with a fault takes the slow walk, which names the field and raises if it is too deep.
    if depth > max_depth or not all(map(math.isfinite, floats)) or _has_surrogate("".join(texts)):
        for field, _, leaf in leaves(value, max_depth):
            if isinstance(leaf, float) and not math.isfinite(leaf):
                raise FormatError("NaN and infinite numbers are not JSON", field=field, code="invalid_json")
            if isinstance(leaf, str) and _has_surrogate(leaf):
                raise FormatError("holds half of a surrogate pair", field=field, code="invalid_json")
    return value


def all_text(value: Any) -> str:
    """Returns every key and string, a line each. Search this first, and the slower `leaves` only to name a field."""
    return "\n".join(_gather(value)[0])


def _gather(value: Any) -> tuple[list[str], list[float], int]:
    """Returns the keys and strings, the floats, and how deep the lists and objects go."""
    texts: list[str] = []
    floats = []
    level = [[value]]
    depth = -1
    while level:
        below = []
        for holder in level:
            for node in holder:
                if isinstance(node, str):
                    texts.append(node)
                elif isinstance(node, dict):
                    texts += node
                    below.append(list(node.values()))
                elif isinstance(node, list):
                    below.append(node)
                elif isinstance(node, float):
                    floats.append(node)
        level = below
        depth += 1
    return texts, floats, depth


def _has_surrogate(text: str) -> bool:
    return not text.isascii() and re.search(_SURROGATE, text) is not None


def leaves(value: Any, max_depth: int = MAX_DEPTH) -> Iterator[tuple[str, str, Any]]:
    """Yields the field path, the nearest key and the value of each scalar. A key counts as a scalar of its object."""
    # One open iterator for each level: the paths of all of a long list's items at once could fill the memory.
    levels: list[Iterator[tuple[str, str, Any]]] = [iter([("", "", value)])]
    while levels:
        for field, key, node in levels[-1]:
            if not isinstance(node, dict | list):
                yield field, key, node
            elif len(levels) > max_depth:
                raise _too_deep(max_depth, field)
            else:
                levels.append(_children(field[:_LONGEST_FIELD], key, node))
                break
        else:
            levels.pop()


def _children(field: str, key: str, node: dict[str, Any] | list[Any]) -> Iterator[tuple[str, str, Any]]:
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield f"{field}[{index}]", key, item
    else:
        for name, item in node.items():
            yield field, "", name
            yield join(field, name[:200]), name, item


def convert(value: Any, shape: type[T], field: str = "") -> T:
    """Checks parsed JSON against a type, naming the field at fault. Unknown fields are passed over."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        located = re.fullmatch(_LOCATED, str(error))
        assert located is not None
        problem = located[1]
        # msgspec writes `[...]` for any key of a dict.
        field = join(field, (located[2] or "").replace("[...]", ""))
        if required := re.fullmatch(_REQUIRED, problem):
            raise FormatError("is required", field=join(field, required[1]), code="missing_field") from None
        raise FormatError(problem[0].lower() + problem[1:], field=field) from None


def join(field: str, part: str) -> str:
    """Extends a field's path by a key, or by an index in brackets."""
    if field and part and not part.startswith("["):
        return f"{field}.{part}"
    return field + part


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                field = key[:200].encode(errors="replace").decode()
                raise FormatError("this key appears twice in one object", field=field, code="duplicate_key")
            seen.add(key)
    return result


def _too_deep(max_depth: int, field: str) -> FormatError:
    return FormatError(f"nested deeper than the limit of {max_depth} levels", field=field, code="too_deep")
