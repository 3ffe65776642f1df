"""Tells whether a variable's value is too plain to be a secret."""

import re
from collections.abc import Callable

from sealcase.format.variables import holds_options, is_known_setting
from sealcase.secrets.tool_options import are_plain_options

Exists = Callable[[str], bool]

_BOOLEAN = r"(?i)true|false|yes|no|on|off"
_WORDS = r"[a-z]{1,12}(?:[ ,._-][a-z]{1,12})?"
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_VERSION = r"v?[0-9]{1,3}(?:\.[0-9]{1,3}){1,2}"

_MAX_SETTING = 100


def is_harmless(name: str, value: str, exists: Exists) -> bool:
    if not value or re.fullmatch(_BOOLEAN, value) or re.fullmatch(_WORDS, value):
        return True
    name_words = name.upper().split("_")
    if re.fullmatch(_NUMBER, value):
        most_digits = 5 if _names_a_port(name_words) else 3
        if sum(map(str.isdigit, value)) <= most_digits:
            return True
    # Version managers choose a toolchain by variables such as PYENV_VERSION.
    if name_words[-1] == "VERSION" and re.fullmatch(_VERSION, value):
        return True
    if is_known_setting(name) and len(value) <= _MAX_SETTING and not re.search(r"://|[=(\n]", value):
        return True
    if holds_options(name) and are_plain_options(value, exists):
        return True
    return exists(value) or _is_path_list(value, exists)


def _names_a_port(name_words: list[str]) -> bool:
    # PGPORT names a port, and SUPPORT and REPORT don't.
    return "PORT" in name_words or re.fullmatch(r"(?:PG|DB|HTTPS?|TCP|UDP)PORT", name_words[-1]) is not None


def _is_path_list(value: str, exists: Exists) -> bool:
    # An empty part means the current folder, and in a class path `lib/*` means the archives in `lib`.
    parts = [part.removesuffix("/*") or "." for part in value.split(":")]
    return all(map(exists, parts))
