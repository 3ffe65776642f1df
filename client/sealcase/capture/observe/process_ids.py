"""Finds the ids of a run's processes, so that they can be told from other numbers in its output."""

import os
import re

from sealcase.capture.trace.trace import MAX_BIRTHS, Trace
from sealcase.format.predicate import LEAST_TELLING_ID, ProcessId

_MAX_BARE_IDS = 32
_MAX_NAMES = 32
# Ids start over at this, or at less.
_ID_LIMIT = 1 << 22


def process_ids_of(trace: Trace) -> tuple[ProcessId, ...]:
    """Returns the first processes' ids, and those after which the run named a file."""
    in_order = _in_order(trace)
    places = {pid: place for place, pid in enumerate(in_order)}
    bare = [ProcessId(pid, places[pid]) for pid in in_order[:_MAX_BARE_IDS]]
    named = set()
    for path in trace.files.created & trace.files.written:
        for prefix, digits in re.findall(r"([A-Za-z][A-Za-z_.-]{0,99})([1-9]\d*)", os.path.basename(path)):
            pid = int(digits)
            # A file that is kept under a small number, such as `part12`, is more likely one of a series.
            if pid in places and (pid >= LEAST_TELLING_ID or not os.path.lexists(path)):
                named.add((places[pid], prefix))
    return (*bare, *(ProcessId(in_order[place], place, prefix) for place, prefix in sorted(named)[:_MAX_NAMES]))


def process_id_range(trace: Trace) -> tuple[int, int] | None:
    """Returns our own id, which the command sees as its parent's, and that of the run's last process or thread."""
    if not 0 < len(trace.births) < MAX_BIRTHS:
        return None
    return os.getpid(), _in_order(trace)[-1]


def _in_order(trace: Trace) -> list[int]:
    return sorted(trace.births, key=lambda pid: (pid - trace.births[0]) % _ID_LIMIT)
