"""Excuses the id of one of the sealed run's processes, where it faces the id that the same process has in a sandbox."""

import re
from collections.abc import Sequence

from sealcase.format.predicate import ProcessId
from sealcase.format.text import to_bytes
from sealcase.rerun.compare.excuses.tokens import Excuse, Facing

# A sandbox numbers its processes and threads as they begin, and its own comes before the command.
_FIRST_IN_A_SANDBOX = 2


def process_id_excuses(first: Sequence[ProcessId], second: Sequence[ProcessId]) -> list[Excuse]:
    """`second` is empty for an attempt, and holds another seal's ids when two seals are compared."""
    theirs = {each.place: each.id for each in second}
    pairs: dict[bytes, set[tuple[bytes, bytes]]] = {}
    for each in first:
        other = theirs.get(each.place, _FIRST_IN_A_SANDBOX + each.place)
        prefix = to_bytes(each.prefix)
        pairs.setdefault(prefix, set()).add((b"%b%d" % (prefix, each.id), b"%b%d" % (prefix, other)))
    return [_facing(prefix, facing) for prefix, facing in pairs.items()]


def _facing(prefix: bytes, pairs: set[tuple[bytes, bytes]]) -> Excuse:
    # Without a prefix it must be a whole number, and no part of a decimal or of a hash.
    pattern = re.escape(prefix) + rb"\d+" if prefix else rb"\d(?<![0-9a-f]\d)(?<!\d[.,]\d)\d*+(?![a-f]|[.,]\d)"
    return Facing("process_id", pattern, lambda old, new: (old, new) in pairs)
