"""Observes a run without a trace, by comparing the workspace with its snapshot.

The git-ignored files that fit the budget count as inputs, and nothing outside but what `--input` and the command line
name.
"""

import os
import stat
from collections.abc import Sequence

from msgspec import structs

from sealcase.capture.intake import Intake
from sealcase.capture.observe.interpreters import find_interpreters
from sealcase.capture.observe.observation import Changes, Observation
from sealcase.capture.observe.originals import CLOCK_LAG_NS, Originals
from sealcase.capture.snapshot.workspace import Snapshot
from sealcase.format.places import is_tool_cache
from sealcase.format.predicate import Gap
from sealcase.format.text import from_os
from sealcase.format.tree import FILE, UNREAD
from sealcase.host.programs import guess_programs
from sealcase.workspace.files import describe, expand
from sealcase.workspace.stat_cache import is_rewritten


def observe_by_scan(snapshot: Snapshot, program: str, started_ns: int, intake: Intake) -> Observation:
    changes, closed_folders = find_changes(snapshot, started_ns, intake)
    return structs.replace(guess_inputs(snapshot, program, intake), changes=changes, closed_folders=closed_folders)


def guess_inputs(snapshot: Snapshot, program: str, intake: Intake, more_programs: Sequence[str] = ()) -> Observation:
    """Returns all that a command might use, and no changes. The command need not have run."""
    request = snapshot.request
    places = snapshot.places
    arguments = [from_os(argument) for argument in request.arguments]
    programs = guess_programs(from_os(program), arguments, request.environ, places.root)
    programs += [path for path in more_programs if path not in programs]
    interpreters = find_interpreters(programs, request.environ, intake.cache)
    originals = Originals(snapshot, interpreters)
    past_budget = []
    for path, copy in snapshot.copies.items():
        if not (is_tool_cache(path) or originals.is_excluded(path) or places.is_sealignored(path)):
            originals.add(path, copy.entry, copy.status)
            if copy.entry.kind == UNREAD and copy.status.st_size and places.inside(path):
                past_budget.append(path)
    gaps = []
    if past_budget:
        message = (
            f"{len(past_budget):,} git-ignored files are past the budget, and without a trace any may have been read. "
            "Name them with --input."
        )
        gaps.append(Gap("too_large", places.name(past_budget[0]), message))
    return Observation(
        programs=programs,
        interpreters=interpreters,
        is_excluded=originals.is_excluded,
        originals=originals.found,
        changes={},
        closed_folders=(),
        gaps=gaps,
    )


def find_changes(snapshot: Snapshot, started_ns: int, intake: Intake) -> tuple[Changes, set[str]]:
    """Returns what differs from the snapshot's scan, and the folders that can no longer be listed."""
    scan = snapshot.scan
    denied: list[str] = []
    unmoved, moved = scan.walk_again(denied)
    files_now = {name: status for name, status in moved.items() if not stat.S_ISDIR(status.st_mode)}
    changes: Changes = {}
    for name, status in files_now.items():
        if _differs(name, status, snapshot, intake):
            changes[f"{scan.root}/{name}"] = status
    for name in scan.statuses.keys() - unmoved - files_now.keys():
        if not stat.S_ISDIR(scan.statuses[name].st_mode):
            changes[f"{scan.root}/{name}"] = None
    # `--output` may name files that the walk doesn't reach. There, only the time tells what the run wrote.
    for path, status in expand(snapshot.comparison.outputs, scan.root).items():
        name = snapshot.places.name(path)
        if name not in moved and name not in unmoved and status.st_ctime_ns >= started_ns - CLOCK_LAG_NS:
            changes[path] = status
    return changes, set(denied).difference(scan.denied)


def _differs(name: str, status: os.stat_result, snapshot: Snapshot, intake: Intake) -> bool:
    """Tells whether a file whose stamp has moved was really changed."""
    earlier = snapshot.scan.statuses.get(name)
    if earlier is None or is_rewritten(earlier, status):
        return True
    path = f"{snapshot.scan.root}/{name}"
    entry = snapshot.files.get(name)
    if path in snapshot.copies:
        entry = snapshot.copies[path].entry
    if stat.S_ISLNK(status.st_mode):
        return entry != describe(path, status)
    return entry is None or entry.kind != FILE or intake.digest(path, status) != entry.ref
