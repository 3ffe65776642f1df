"""Excuses the ids that a generator draws by chance for the files that it writes, such as a migration's.

An id is learned from the file that declares it, and may then stand anywhere: in other files, in names and in output.
"""

import re
from typing import NamedTuple

from sealcase.rerun.compare.excuses.made_ids import HEX_ID
from sealcase.rerun.compare.excuses.tokens import Excuse, Facing, Renaming
from sealcase.rerun.result import Result

RANDOM_UUID = rb"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"
_MAX_FILES = 200


class _Generator(NamedTuple):
    path: str
    """Matches the end of the path of a file that it writes."""
    declaration: bytes
    """Its only group is the id."""


_GENERATORS = {
    "Alembic": _Generator(
        r"[0-9a-f]{12}[^/]*\.py",
        rb"^revision(?:: str)? = ['\"]([0-9a-f]{12})['\"]\r?\ndown_revision\b",
    ),
    "Composer": _Generator(
        r"/composer/autoload_real\.php",
        rb"^class ComposerAutoloaderInit([0-9a-f]{32})\b",
    ),
    "Drizzle": _Generator(
        r"[_/]snapshot\.json",
        rb'^  "id": "(%b)",\n  "prevIds?": ' % RANDOM_UUID,
    ),
}


def drawn_id_excuses(first: Result, second: Result) -> list[Excuse]:
    """Returns one excuse for each generator that drew an id in both runs."""
    excuses: list[Excuse] = []
    for generator in _GENERATORS.values():
        old_ids = _declared(generator, first)
        new_ids = _declared(generator, second)
        # An id that both runs have was not drawn in them. They only wrote its file again, as a formatter does.
        if old_ids - new_ids and new_ids - old_ids:
            excuses.append(_renamed(old_ids - new_ids, new_ids - old_ids))
    return excuses


def _declared(generator: _Generator, result: Result) -> set[bytes]:
    is_written_by_it = re.compile(generator.path + r"\Z").search
    ids = set()
    for name in sorted(filter(is_written_by_it, result.artifacts))[:_MAX_FILES]:
        text = result.read(result.artifacts[name].sha256) or b""
        if declared := re.search(generator.declaration, text, re.MULTILINE):
            ids.add(declared[1])
    return ids


def _renamed(old_ids: set[bytes], new_ids: set[bytes]) -> Excuse:
    renaming = Renaming()

    def accepts(old: bytes, new: bytes) -> bool:
        return old in old_ids and new in new_ids and renaming(old, new)

    return Facing("id", RANDOM_UUID + b"|" + HEX_ID, accepts)
