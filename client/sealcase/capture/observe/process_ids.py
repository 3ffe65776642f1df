"""Finds those ids of a run's processes that can be told from other numbers in its output."""

import os
import re

from sealcase.capture.trace.trace import Trace
from sealcase.format.predicate import ProcessId

# In a container, ids are as small as the numbers that results are made of.
_LEAST_BARE_ID = 1000
_MAX_BARE_IDS = 32
_MAX_NAMES = 32
# Ids start over at this, or at less.
_ID_LIMIT = 1 << 22


def process_ids_of(trace: Trace) -> tuple[ProcessId, ...]:
    """Returns the first processes' ids, and those after which the run named a file that it removed again."""
    in_order = sorted(trace.births, key=lambda pid: (pid - trace.births[0]) % _ID_LIMIT)
    places = {pid: place for place, pid in enumerate(in_order)}
    bare = [ProcessId(pid, places[pid]) for pid in in_order[:_MAX_BARE_IDS] if pid >= _LEAST_BARE_ID]
    named = set()
    for path in trace.files.created & trace.files.written:
        for prefix, digits in re.findall(r"([A-Za-z][A-Za-z_.-]{0,99})([1-9]\d*)", os.path.basename(path)):
            if int(digits) in places and not os.path.lexists(path):
                named.add((places[int(digits)], prefix))
    return (*bare, *(ProcessId(in_order[place], place, prefix) for place, prefix in sorted(named)[:_MAX_NAMES]))
