"""The limits on capture and reruns, as the environment sets them."""

import os
import re
from collections.abc import Mapping

from msgspec import Struct

from sealcase.errors import UsageError
from sealcase.format.tree import MAX_FILES
from sealcase.rerun.options import Limits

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
