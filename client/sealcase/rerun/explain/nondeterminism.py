"""Says where two attempts on the same bytes differ, and what would leave that out or settle it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sealcase.format.report import Cause, Output
from sealcase.format.test_counts import describe_counts
from sealcase.rerun import fixes
from sealcase.rerun.compare.differences import Differences
from sealcase.rerun.compare.results import Comparer
from sealcase.rerun.explain.masks import proposed_masks
from sealcase.rerun.result import Result
from sealcase.rerun.sealed_run import SealedRun

REORDERED = "the same lines in another order. Threads and parallel jobs are the usual reason"
_MAX_CAUSES = 10
# With more than these in a folder, a list of files helps nobody, and their names often vary too.
_MAX_FILES_OF_A_FOLDER = 5
_MAX_PATHS_IN_A_FIX = 40


def nondeterminism(run: SealedRun, first: Result, second: Result, comparer: Comparer) -> Iterator[Cause]:
    """Yields each place where two attempts on the same bytes differ."""
    found = comparer.differences()
    if first.exit_code != second.exit_code:
        yield _varies("exit_code", f": one exited {first.exit_code}, the other {second.exit_code}")
    subjects = _by_subject(found.differing_outputs)
    masks = _masks_for_stdout(found, comparer)
    # A table can be given only once, so the first cause has the rules for all of them.
    rules = fixes.leave_out(run, subjects, masks) if len(subjects) <= _MAX_PATHS_IN_A_FIX else None
    yield from _varying_artifacts(subjects, found, rules)
    if found.is_stdout_reordered:
        yield _varies("stdout", f": they printed {REORDERED}", fix_for_stdout(run, found))
    elif masks and rules:
        yield _varies("stdout", _where("stdout", found), None if subjects else rules)
    elif found.stdout == "changed":
        yield _varies("stdout", _where("stdout", found), fix_for_stdout(run, found))
    if found.tests:
        yield _varies("tests", f": {describe_counts(first.tests)} / {describe_counts(second.tests)}")
    elif found.other_tests:
        yield _varies("tests", f": {found.other_tests}")
    if found.last_lines:
        yield _varies("stderr", ": {!r} / {!r}".format(*found.last_lines))


def fix_for_stdout(run: SealedRun, found: Differences) -> str:
    # Sorted output is still compared, but a test runner's counts could no longer be read from it.
    if found.is_stdout_reordered and run.seal.kind == "signed" and not run.seal.predicate.tests:
        return fixes.seal_sorted(run)
    return fixes.seal_again(run, "--ignore-stdout")


def _masks_for_stdout(found: Differences, comparer: Comparer) -> list[str]:
    """Returns masks only if they are enough. Unlike `--ignore-stdout`, they keep the rest of the output verified."""
    if found.stdout_excerpt is None or found.is_stdout_reordered or found.tests or found.other_tests:
        return []
    masks = proposed_masks(found.stdout_excerpt)
    return masks if masks and comparer.is_stdout_same_under(masks) else []


def _varying_artifacts(subjects: Mapping[str, list[Output]], found: Differences, fix: str | None) -> Iterator[Cause]:
    for subject, outputs in list(subjects.items())[:_MAX_CAUSES]:
        how = _how(outputs[0], found)
        if len(outputs) > 1:
            how = f" in {len(outputs):,} files here, such as {outputs[0].path}{how}"
        yield _varies(subject, how, fix)
        fix = None


def _by_subject(outputs: Sequence[Output]) -> dict[str, list[Output]]:
    """Lists each file under its own name, or with many others of the workspace under the folder that holds them."""
    by_top_folder = defaultdict(list)
    for output in outputs:
        top_folder = output.path.partition("/")[0]
        by_top_folder[top_folder or output.path].append(output)
    subjects: dict[str, list[Output]] = {}
    for group in by_top_folder.values():
        if len(group) > _MAX_FILES_OF_A_FOLDER:
            subjects[posixpath.commonpath([output.path for output in group]) + "/"] = group
        else:
            subjects.update((output.path, [output]) for output in group)
    return subjects


def _how(output: Output, found: Differences) -> str:
    if output.status != "changed":
        return ": only one of them changed this path"
    if output.diff and output.diff.startswith("The members"):
        return " in its members' times or order, though not in their bytes"
    return _where(output.path, found)


def _where(subject: str, found: Differences) -> str:
    return f" at {found.places[subject]}" if subject in found.places else ""


def _varies(subject: str, how: str, fix: str | None = None) -> Cause:
    return Cause("nondeterminism", subject, f"Two reruns of the same sealed bytes differ{how}", fix)
