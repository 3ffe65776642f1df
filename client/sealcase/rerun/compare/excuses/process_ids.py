"""Excuses the id of one of the sealed run's processes, where it faces the id that the same process has in a sandbox."""

import re
from collections.abc import Iterable, Sequence

from sealcase.format.predicate import ProcessId
from sealcase.format.text import to_bytes
from sealcase.rerun.compare.excuses.tokens import Excuse, Facing

# A sandbox numbers its processes and threads as they begin, and its own comes before the command.
_FIRST_IN_A_SANDBOX = 2
_WORD_AND_NUMBER = r"([A-Za-z][A-Za-z_.-]{0,99})(\d+)"
_MAX_NAMES = 32


def process_id_excuses(first: Sequence[ProcessId], second: Sequence[ProcessId]) -> list[Excuse]:
    """`second` is empty for an attempt, and holds another seal's ids when two seals are compared."""
    theirs = {each.place: each.id for each in second}
    pairs: dict[bytes, set[tuple[bytes, bytes]]] = {}
    for each in first:
        other = theirs.get(each.place, _FIRST_IN_A_SANDBOX + each.place)
        prefix = to_bytes(each.prefix)
        pairs.setdefault(prefix, set()).add((b"%b%d" % (prefix, each.id), b"%b%d" % (prefix, other)))
    return [_facing(prefix, facing) for prefix, facing in pairs.items()]


def ids_in_names(ids: Sequence[ProcessId], paths: Iterable[str]) -> list[ProcessId]:
    """Returns the ids that follow a word in one of these paths, each with that word as its prefix."""
    places = {str(each.id): each.place for each in ids}
    found = {pair for path in paths for pair in re.findall(_WORD_AND_NUMBER, path) if pair[1] in places}
    return [ProcessId(int(digits), places[digits], prefix) for prefix, digits in sorted(found)[:_MAX_NAMES]]


def _facing(prefix: bytes, pairs: set[tuple[bytes, bytes]]) -> Excuse:
    # Without a prefix it must be a whole number, and no part of a decimal or of a hash.
    pattern = re.escape(prefix) + rb"\d+" if prefix else rb"\d(?<![0-9a-f]\d)(?<!\d[.,]\d)\d*+(?![a-f]|[.,]\d)"
    return Facing("process_id", pattern, lambda old, new: (old, new) in pairs)
