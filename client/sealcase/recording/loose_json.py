"""JSON as clients and providers send it. Nothing here raises on an unexpected shape: odd traffic is still evidence."""

import json
from typing import Any

Object = dict[str, Any]


def loads(data: bytes | str) -> Any:
    """The value, or None when `data` is not JSON. Half a surrogate pair, as JavaScript cuts them, is accepted."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def dumps(value: Any, *, sort: bool = False) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=sort)
    return text.encode("utf-8", "backslashreplace")


def at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def object_of(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def objects_of(value: Any) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(value: Any) -> str:
    """A string as it is, nothing for null, and any other value as JSON."""
    if value is None:
        return ""
    return (value.encode("utf-8", "backslashreplace") if isinstance(value, str) else dumps(value)).decode()


def count_of(*values: Any) -> int | None:
    """The sum of those values that are whole numbers, or None when none is."""
    counts = [value for value in values if type(value) is int]
    return sum(counts) if counts else None
