"""Finds a run's gaps: what it depended on that its seal can't hold.

To add a kind of gap, write a function from a `StoredRun` to its gaps, and list it in `FINDERS`.
`format/gap_kinds.py` says what a kind means to a rerun and to the board.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import structs

from sealcase.capture.gaps import files, machine, process
from sealcase.capture.store.stored_run import StoredRun
from sealcase.format.gap_kinds import further_gaps
from sealcase.format.predicate import Gap

_MAX_OF_ONE_KIND = 50

FINDERS: list[Callable[[StoredRun], Iterable[Gap]]] = [
    process.terminal_input,
    process.further_descriptors,
    process.background_processes,
    process.interruptions,
    process.cut_streams,
    process.other_users,
    process.unobserved_programs,
    machine.network,
    machine.services,
    machine.devices_and_system,
    files.unsealed_inputs,
    files.live_inputs,
    files.mounted_secrets,
    files.from_earlier_stages,
    process.masked_input,
    files.unread_repositories,
    files.secret_names,
    files.git_hooks,
    files.closed_folders,
    machine.changed_packages,
]
"""In the order in which a seal lists their gaps."""


def find_gaps(run: StoredRun) -> tuple[Gap, ...]:
    gaps = [gap for finder in FINDERS for gap in finder(run)]
    return shortlist(structs.replace(gap, subject=run.intake.mask_path(gap.subject)) for gap in gaps)


def shortlist(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """Keeps each gap once, and not so many of one kind that they drown the others."""
    counts: Counter[str] = Counter()
    kept = []
    for gap in dict.fromkeys(gaps):
        counts[gap.kind] += 1
        if counts[gap.kind] <= _MAX_OF_ONE_KIND:
            kept.append(gap)
    for kind, count in counts.items():
        if count > _MAX_OF_ONE_KIND:
            kept.append(further_gaps(kind, count - _MAX_OF_ONE_KIND))
    return tuple(kept)
