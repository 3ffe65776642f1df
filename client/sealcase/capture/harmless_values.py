"""Tells whether a variable's value is too plain to be a secret."""

import re
from collections.abc import Callable

from sealcase.format.variables import holds_options, is_known_setting
from sealcase.secrets.names import looks_secret, may_be_short_secret

Exists = Callable[[str], bool]

_BOOLEAN = r"(?i)true|false|yes|no|on|off"
_WORDS = r"[a-z]{1,12}(?:[ ,._-][a-z]{1,12})?"
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_VERSION = r"v?[0-9]{1,3}(?:\.[0-9]{1,3}){1,2}"

_MAX_SETTING = 100
_MAX_OPTIONS = 2000
_BETWEEN_OPTIONS = r"""[\s,:;"']+"""
# A piece of an option's name: `fPIC`, `Xmx256m`, `O2`.
_NAME_PART = r"[A-Za-z]{1,30}(?:[0-9]{1,5}[A-Za-z]{0,2})?|[0-9]{1,5}"
# A piece of what an option is given: `native`, `UTF`, `DeprecationWarning`, `gnu17`, `512m`.
_ARGUMENT_PART = r"[a-z]{1,15}|[A-Z]{1,8}|(?:[A-Z][a-z]{2,11}){1,3}|[a-z]{1,3}[0-9]{1,2}|[0-9]{1,5}[kmgKMG]?"
_MAX_ARGUMENT_PARTS = 3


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
    if holds_options(name) and _are_plain_options(value, exists):
        return True
    return exists(value) or _is_path_list(value, exists)


def _names_a_port(name_words: list[str]) -> bool:
    # PGPORT names a port, and SUPPORT and REPORT don't.
    return "PORT" in name_words or re.fullmatch(r"(?:PG|DB|HTTPS?|TCP|UDP)PORT", name_words[-1]) is not None


def _is_path_list(value: str, exists: Exists) -> bool:
    # An empty part means the current folder, and in a class path `lib/*` means the archives in `lib`.
    parts = [part.removesuffix("/*") or "." for part in value.split(":")]
    return all(map(exists, parts))


def _are_plain_options(value: str, exists: Exists) -> bool:
    """Judges each option much as a variable is judged: by its name, and by what it is given."""
    if len(value) > _MAX_OPTIONS or "://" in value or "@" in value:
        return False
    for word in re.split(_BETWEEN_OPTIONS, value):
        name, argument = _name_and_argument(word)
        if _hints_at_a_secret(name) or not all(re.fullmatch(_NAME_PART, part) for part in _parts(name)):
            return False
        if not all(exists(each) or _is_plain_argument(each) for each in argument.split("=")):
            return False
    return True


def _name_and_argument(word: str) -> tuple[str, str]:
    """Splits `--name=argument`, `name=argument` and `-I/argument`. A word without a dash is an argument alone."""
    if with_path := re.fullmatch(r"(-[A-Za-z])(\.*/.*)", word):
        return with_path[1], with_path[2]
    if word.startswith(("-", "+")) or "=" in word:
        name, _, argument = word.partition("=")
        return name, argument
    return "", word


def _is_plain_argument(argument: str) -> bool:
    parts = _parts(argument)
    if _hints_at_a_secret(argument) or len(parts) > _MAX_ARGUMENT_PARTS:
        return False
    return all(re.fullmatch(_ARGUMENT_PART, part) for part in parts)


def _hints_at_a_secret(text: str) -> bool:
    # In `-DKEY`, the option's letter runs into the name that it defines.
    return looks_secret(text) or looks_secret(text.removeprefix("-D")) or may_be_short_secret(text)


def _parts(text: str) -> list[str]:
    """Returns what stands between the marks that options are written with. Any other mark stays in its part."""
    return [part for part in re.split(r"[-+._/]", text) if part]
