"""Works out a container's quota of processor time, from the files in which the run's programs looked it up.

Java, Go, Rust, Node and joblib then count fewer cores than the machine has, while `nproc` and most others don't.
"""

import math
import os
from collections.abc import Mapping, Set

from sealcase.format.predicate import MAX_QUOTA_PROGRAMS, CpuQuota
from sealcase.host.files import read_portable_text


def cpu_quota_of(readers: Mapping[str, Set[str]], usable_cores: int | None) -> CpuQuota | None:
    """`readers` holds the programs that opened each such file. A group's quota also binds the groups below it."""
    limits = {path: cores for path in readers if (cores := _cores_allowed_by(path))}
    if not limits or min(limits.values()) >= (usable_cores or 0):
        return None
    programs = sorted({program for path in limits for program in readers[path]})
    return CpuQuota(min(limits.values()), tuple(programs[:MAX_QUOTA_PROGRAMS]))


def _cores_allowed_by(path: str) -> int | None:
    words = read_portable_text(path).split()
    # Version 1 of control groups has the period in a file of its own.
    if not path.endswith("/cpu.max"):
        words += read_portable_text(f"{os.path.dirname(path)}/cpu.cfs_period_us").split()
    match words:
        # No limit is spelled `max` or -1.
        case [quota, period] if quota.isdigit() and period.isdigit() and int(period):
            return math.ceil(int(quota) / int(period))
    return None
