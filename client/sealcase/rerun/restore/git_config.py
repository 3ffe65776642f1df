"""Writes a restored repository's `config`, as like the sealed one as it can be, since a run may list it."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, takewhile

from sealcase.format.git_settings import Setting
from sealcase.format.git_state import GitState

# Below so many packed objects, git gives short ids their least length.
_FEW_OBJECTS = 1 << 14
_SHORTEST_IDS = ("core.abbrev", "7")


def sealed_settings(state: GitState, is_wanted: Callable[[str], bool], objects: int) -> Iterator[Setting]:
    """`objects` is how many the restored repository has."""
    if state.object_format == "sha256":
        yield "core.repositoryformatversion", "1"
        yield "extensions.objectformat", "sha256"
    else:
        yield "core.repositoryformatversion", "0"
    for place, (key, value) in enumerate(state.config):
        # A seal's first setting gives the length that git had worked out.
        if place == 0 and (key, value) == _SHORTEST_IDS and objects < _FEW_OBJECTS:
            continue
        if is_wanted(key):
            # The worktree of a bare repository may have been made a repository of its own.
            yield key, "false" if key == "core.bare" else value


def shared_settings(of_each: Sequence[list[Setting]]) -> list[Setting]:
    """Returns the settings with which all of the lists begin."""
    rows = takewhile(lambda row: len(set(row)) == 1, zip(*of_each, strict=False))
    return [row[0] for row in rows]


def config_text(settings: list[Setting]) -> str:
    """Lays settings out as git itself does."""
    lines = []
    for section, of_section in groupby(settings, key=lambda setting: setting[0].rpartition(".")[0]):
        name, _, subsection = section.partition(".")
        lines.append(f'[{name} "{subsection}"]' if subsection else f"[{name}]")
        lines += [f"\t{_name(key)} = {_quoted(value)}" for key, value in of_section]
    return "".join(f"{line}\n" for line in lines)


def _name(key: str) -> str:
    return key.rpartition(".")[2]


def _quoted(value: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n").replace("\t", r"\t")
    one_line = re.sub("[\0-\x1f\ufffd]", " ", escaped)
    needs_quotes = one_line != one_line.strip() or "#" in one_line or ";" in one_line
    return f'"{one_line}"' if needs_quotes else one_line
