"""Tells whether the options in a variable such as `CFLAGS` are too plain to hold a secret.

Each option is judged much as a variable is: by its name, and by all that it is given.
"""

import re
from collections.abc import Callable, Iterator

from sealcase.secrets.names import looks_secret, may_be_short_secret

_MAX_LENGTH = 2000
_BETWEEN_WORDS = r"""[\s,:;"']+"""
_FURTHER_HINTS = r"(?i)login|cred|licen[cs]e"

# Names are made of words and abbreviations, as in `fPIC`, `MaxRAMPercentage`, `UseG1GC`, `Xmx2048m` and `O2`.
_WORD_IN_NAME = r"(?>[A-Z]?[a-z]{2,20}(?![a-z])|[A-Z]{2,20}(?![a-z])|G1)"
_NAME_PART = rf"[A-Za-z]{{0,2}}{_WORD_IN_NAME}{{0,5}}(?:[0-9]{{1,3}}|[0-9]{{1,5}}[a-zKMG])?"
# Such as `native`, `UTF`, `DeprecationWarning`, `gnu17` and `64`.
_ARGUMENT_PART = r"[a-z]{1,15}|[A-Z]{1,8}|[A-Za-z]{1,20}Warning|[a-z]{1,3}[0-9]{1,2}|[0-9]{1,3}"
_MAX_ARGUMENT_PARTS = 3
# Such as `Release` and `Europe/Berlin`.
_PROPER_NAME = r"[A-Z][a-z]{2,11}(?:/[A-Z][a-z]{2,11})?"
_SIZE = r"[0-9]{1,5}[kmgKMG]?"


def are_plain_options(text: str, exists: Callable[[str], bool]) -> bool:
    """An option may also be given any path that `exists`."""
    if len(text) > _MAX_LENGTH or "://" in text or "@" in text:
        return False
    for name, arguments in _options(text):
        beyond_paths = [argument for argument in arguments if not exists(argument)]
        if any(map(_hints_at_a_secret, beyond_paths)):
            return False
        if not (_is_plain_name(name) and _is_plain_argument(" ".join(beyond_paths))):
            return False
    return True


def _options(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each name with what follows it. Reads `--name=a b`, `name=a` and `-I/a`."""
    name = ""
    arguments: list[str] = []
    # In the JVM's `-XX:Name=a`, the name follows the colon.
    for word in re.split(_BETWEEN_WORDS, text.replace("-XX:", "-")):
        start = re.match(r"-[A-Za-z](?=\.*/)|[-+][^=]*|[A-Za-z_.-]+(?==)", word)
        if start:
            yield name, arguments
            name = start[0]
            arguments = []
        arguments += word[start.end() if start else 0 :].split("=")
    yield name, arguments


def _is_plain_name(name: str) -> bool:
    # In `-DKEY`, the option's letter runs into the name that it defines.
    if _hints_at_a_secret(name) or _hints_at_a_secret(name.removeprefix("-D")):
        return False
    return all(re.fullmatch(_NAME_PART, part) for part in _parts(name))


def _is_plain_argument(argument: str) -> bool:
    parts = _parts(argument)
    if len(parts) == 1 and re.fullmatch(_SIZE, parts[0]):
        return True
    if len(parts) > _MAX_ARGUMENT_PARTS:
        return False
    if re.fullmatch(_PROPER_NAME, argument.strip()):
        return True
    return all(re.fullmatch(_ARGUMENT_PART, part) for part in parts)


def _hints_at_a_secret(text: str) -> bool:
    return looks_secret(text) or may_be_short_secret(text) or re.search(_FURTHER_HINTS, text) is not None


def _parts(text: str) -> list[str]:
    """Returns what stands between the marks that options are written with. Any other mark stays in its part."""
    return [part for part in re.split(r"[-+._/ ]", text) if part]
