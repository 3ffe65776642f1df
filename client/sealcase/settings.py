"""The client's settings: limits from the environment, and a project's `sealcase.toml`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from sealcase.errors import FormatError, UsageError
from sealcase.format.predicate import Tolerance
from sealcase.format.strict_json import convert
from sealcase.format.tree import MAX_FILES
from sealcase.rerun.options import Limits

T = TypeVar("T")

PROJECT_FILE = "sealcase.toml"

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class CaptureLimits(Struct, frozen=True):
    max_files: int = MAX_FILES
    max_file_bytes: int = 5 << 30
    ignored_bytes: int = 64 << 20

    @classmethod
    def from_environ(cls, environ: Mapping[str, str] = os.environ) -> "CaptureLimits":
        given = {name: amount(f"SEALCASE_{name.upper()}", environ) for name in cls.__struct_fields__}
        return cls(**{name: value for name, value in given.items() if value is not None})


def rerun_limits(environ: Mapping[str, str] = os.environ) -> Limits:
    """Each field of `Limits` may be set as `SEALCASE_RERUN_<FIELD>`."""
    given = {name: amount(f"SEALCASE_RERUN_{name.upper()}", environ) for name in Limits.__struct_fields__}
    return Limits(**{name: value for name, value in given.items() if value is not None})


def amount(name: str, environ: Mapping[str, str] = os.environ) -> int | None:
    """A variable's whole number. K, M, G and T after it stand for powers of 1024."""
    if not (text := environ.get(name, "").strip()):
        return None
    if match := re.fullmatch(r"([0-9]{1,18}) ?(?:([kmgt])i?)?b?", text.lower().replace("_", "")):
        return int(match[1]) * _UNITS[match[2] or ""]
    raise UsageError(f"{name} is {text!r}. Give a whole number, such as 5000 or 64M.")


class _Tolerance(Tolerance, frozen=True, forbid_unknown_fields=True):
    pass


class CompareRules(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[compare]` table. A misspelt key is refused, since the rule would silently not apply."""

    ignore: tuple[str, ...] = ()
    mask: tuple[str, ...] = ()
    tolerance: tuple[_Tolerance, ...] = ()


def read_text_file(path: Path) -> str | None:
    """A file that a person wrote, in UTF-8 or, with its BOM, UTF-16. None when there is none."""
    try:
        return decode_text(path.read_bytes(), path.name)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"{path} can't be read: {error.strerror}.") from None


def decode_text(data: bytes, name: str) -> str:
    import json

    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise UsageError(f"{name}: byte {error.start} is not valid {error.encoding}. Save the file as UTF-8.") from None


def parse_document(text: str | None) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib

    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except ValueError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}") from None


def parse_table(text: str | None, table: str, shape: type[T]) -> T:
    """One table of a `sealcase.toml`. A missing file or table reads as an empty one."""
    try:
        return convert(parse_document(text).get(table, {}), shape, table)
    except FormatError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}") from None


def compare_rules(root: Path) -> CompareRules:
    rules = parse_table(read_text_file(root / PROJECT_FILE), "compare", CompareRules)
    for index, pattern in enumerate(rules.mask):
        try:
            re.compile(pattern.encode())
        except re.error as error:
            raise UsageError(f"{PROJECT_FILE}: compare.mask[{index}] is not a regular expression: {error}") from None
    return rules
