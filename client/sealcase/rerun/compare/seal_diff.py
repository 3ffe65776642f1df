"""Lists what differs between two seals, by layer. Of a traced run, only what it used is looked at."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, structs

from sealcase.format.paths import absolute_path
from sealcase.format.predicate import Artifact, Comparison, EnvSnapshot, Package
from sealcase.format.seal import Seal
from sealcase.format.test_counts import describe_counts
from sealcase.format.tree import FILE, LINK, TOO_LARGE, Entry
from sealcase.format.variables import describes_session
from sealcase.rerun.compare.content import content_diff
from sealcase.rerun.compare.differences import Differences
from sealcase.rerun.compare.line_diff import differing_part
from sealcase.rerun.compare.results import NO_MORE_DIFFS, Comparer, Scope
from sealcase.rerun.result import Result, sealed_result
from sealcase.rerun.sealed_run import SealedRun, load_run
from sealcase.store.source import BlobSource

_MAX_DIFFS = 30
_MAX_SYSTEM_FILES = 10
_WIDTH = 400
_ONLY_MASKED = "differs only in what is masked, such as times and ids"
_UNSEALED = "(set, value not sealed)"


class Difference(Struct, frozen=True):
    """Describes one difference. `layer` is `command`, `environment`, `state`, `artifact` or `model`."""

    layer: str
    subject: str
    message: str
    diff: str | None = None
    count: int = 1
    """How many differences it sums up."""


class SealDiff(Struct, frozen=True):
    """Holds the differences between two seals, and apart from them those that a rerun would excuse."""

    differences: list[Difference]
    not_counted: list[Difference]


def diff_seals(first: Seal, second: Seal, source: BlobSource) -> SealDiff:
    """Lists the differences between two seals, from the command through to the outcome."""
    runs = load_run(first, source), load_run(second, source)
    results = sealed_result(first, source), sealed_result(second, source)
    compared = list(results)
    if not first.kind == second.kind == "signed":
        compared = [structs.replace(result, stdout=None, stderr=None, tests=()) for result in results]
    old, new = compared
    # No project's rules apply: whoever asks what differs wants to see it.
    terminal, other_terminal = (run.context.terminal for run in runs)
    scope = Scope(
        built_in_parallel=all(run.seal.predicate.built_in_parallel for run in runs),
        terminal=terminal if terminal == other_terminal else None,
    )
    found = Comparer(old, new, Comparison(), runs[0].places, scope).differences()
    outcome = list(_outcome(old, new, found))
    environments = [_environment(first, second), _environment(second, first)]
    if not outcome:
        # Each run draws its own seed, which is news only if the results differ.
        for described in environments:
            described.pop("PYTHONHASHSEED", None)
    differences = [
        *_changes("command", *map(_command, runs)),
        *_changes("environment", *environments),
        *_system(*runs),
        *_state(*runs, *results),
        *_changes("state", *({"git_head": seal.commit_in_words} for seal in (first, second))),
        *_model(*runs, source),
        *outcome,
    ]
    return SealDiff(differences, list(_not_counted(old, new, found)))


def _changes(layer: str, first: Mapping[str, str | None], second: Mapping[str, str | None]) -> Iterator[Difference]:
    for subject in {**first, **second}:
        values = (first.get(subject), second.get(subject))
        if values[0] != values[1]:
            old, new = ("(absent)" if value is None else value for value in values)
            yield Difference(
                layer, subject, f"{differing_part(old, new, _WIDTH)} -> {differing_part(new, old, _WIDTH)}"
            )


def _command(run: SealedRun) -> dict[str, str | None]:
    return {"command": run.seal.predicate.receipt.command, "cwd": run.places.name(run.context.cwd)}


def _model(first: SealedRun, second: SealedRun, source: BlobSource) -> Iterator[Difference]:
    if first.seal.predicate.recording != second.seal.predicate.recording:
        # It is slow to load, and only recorded seals need it.
        from sealcase.recording.diff import sealed_differences

        references = first.seal.predicate.recording, second.seal.predicate.recording
        for cause in sealed_differences(*references, source, {second.context.root: first.context.root}):
            yield Difference(cause.layer, cause.subject, cause.message)


def _environment(seal: Seal, other: Seal) -> dict[str, str | None]:
    """Describes a seal's runtime, packages and variables, by name."""
    snapshot = seal.predicate.env_snapshot
    context = seal.predicate.context
    described = {"runtime": snapshot.runtime, "platform": None, "node": None}
    if context:
        described["platform"] = f"{context.os} {context.arch}"
    # Without Python, Node is the runtime itself.
    if snapshot.python_version:
        described["node"] = snapshot.node_version
    if not snapshot.pythons:
        described.update(snapshot.deps or {})
    used = {package.name for package in snapshot.packages + other.predicate.env_snapshot.packages if package.used}
    are_traced = seal.predicate.capture == other.predicate.capture == "trace"
    # In reverse, so that the first environment's version of a package is the one that stays.
    for python in reversed(snapshot.pythons):
        for package in python.packages:
            if package.name in used or not are_traced:
                described[package.name] = _version_of(package)
    described.update(snapshot.node_packages)
    described.update((tool.package, tool.version) for tool in snapshot.system if tool.package)
    return described | _variables(snapshot)


def _system(first: SealedRun, second: SealedRun) -> Iterator[Difference]:
    """Yields the programs and package files that both runs read with other bytes, which a version doesn't show."""
    paths = []
    for path in sorted(first.system.keys() & second.system.keys()):
        entries = (first.system[path], second.system[path])
        # Bytecode and the loader's cache change with each installation.
        is_derived = "/__pycache__/" in path or path == "/etc/ld.so.cache"
        were_read = all(entry.kind in (FILE, TOO_LARGE) for entry in entries)
        if were_read and not is_derived and entries[0].ref != entries[1].ref:
            paths.append(path)
    for path in paths[:_MAX_SYSTEM_FILES]:
        hashes = f"{first.system[path].ref[:12]} -> {second.system[path].ref[:12]}"
        yield Difference("environment", first.places.name(path), hashes)
    if len(paths) > _MAX_SYSTEM_FILES:
        more = len(paths) - _MAX_SYSTEM_FILES
        yield Difference("environment", "system", f"{more:,} more of its files differ", count=more)


def _variables(snapshot: EnvSnapshot) -> dict[str, str | None]:
    """Describes each variable that was set, but for those that differ from one login to the next."""
    variables: dict[str, str | None] = {name: _UNSEALED for name in snapshot.env_names if not describes_session(name)}
    for name, value in (snapshot.env or {}).items():
        variables[name] = "(empty)" if value == "" else value
    return variables


def _version_of(package: Package) -> str:
    if package.files and package.source != "index":
        return f"{package.version} ({package.source}, {package.files[:12]})"
    return package.version


def _state(first: SealedRun, second: SealedRun, old: Result, new: Result) -> Iterator[Difference]:
    """Yields the differences in the files that either run used, and in standard input."""
    diffs_left = _MAX_DIFFS
    for name in sorted({run.places.name(path) for run in (first, second) for path in run.used}):
        before, after = (run.entries.get(absolute_path(name, run.context.root)) for run in (first, second))
        if before is None:
            yield Difference("state", name, "only the second run had it")
        elif after is None:
            yield Difference("state", name, "only the first run had it")
        elif _identity(before) == _identity(after):
            continue
        elif before.kind == after.kind == LINK:
            yield Difference("state", name, f"{before.ref} -> {after.ref}")
        elif not before.ref:
            yield Difference("state", name, "only the second run read it")
        elif not after.ref:
            yield Difference("state", name, "only the first run read it")
        elif before.ref == after.ref:
            yield Difference("state", name, f"mode {before.mode:o} -> {after.mode:o}")
        else:
            diff = None
            if before.kind == after.kind == FILE:
                diff = _diff_of(name, old, before.ref, new, after.ref) if diffs_left > 0 else NO_MORE_DIFFS
            diffs_left -= 1
            yield Difference("state", name, "changed", diff)
    old_input, new_input = (run.seal.predicate.streams.stdin for run in (first, second))
    if old_input and new_input and old_input != new_input:
        yield Difference("state", "stdin", "changed", _diff_of("", old, old_input, new, new_input))


def _diff_of(name: str, first: Result, old: str | None, second: Result, new: str | None) -> str | None:
    """Describes how the bytes of two digests differ, if both can be read."""
    old_text = first.read(old)
    new_text = second.read(new)
    if old_text is None or new_text is None:
        return None
    return content_diff(name, old_text, new_text)


def _identity(entry: Entry) -> tuple[str, str, bool]:
    """Returns what counts of an entry. Of its mode, that is only whether it is executable."""
    return entry.kind, entry.ref, bool(entry.mode & 0o100)


def _outcome(first: Result, second: Result, found: Differences) -> Iterator[Difference]:
    if first.exit_code != second.exit_code:
        yield Difference("artifact", "exit_code", f"{first.exit_code} -> {second.exit_code}")
    for output in found.differing_outputs:
        yield Difference("artifact", output.path, _what_each_did(first, second, output.path), output.diff)
    if found.stdout == "changed":
        yield Difference("artifact", "stdout", "changed", found.stdout_diff)
    if found.last_lines:
        yield Difference("artifact", "stderr", "{!r} -> {!r}".format(*found.last_lines))
    if found.tests:
        yield Difference("artifact", "tests", f"{describe_counts(first.tests)} -> {describe_counts(second.tests)}")
    elif found.other_tests:
        yield Difference("artifact", "tests", found.other_tests)


def _not_counted(first: Result, second: Result, found: Differences) -> Iterator[Difference]:
    """Yields whatever came out with other bytes, and is not among the differences that count."""
    if first.stdout != second.stdout and found.stdout != "changed":
        diff = _diff_of("", first, first.stdout, second, second.stdout)
        yield Difference("artifact", "stdout", _ONLY_MASKED, diff)
    if first.stderr != second.stderr:
        diff = _diff_of("", first, first.stderr, second, second.stderr)
        yield Difference("artifact", "stderr", "changed, and its text is not compared", diff)
    counted = {output.path for output in found.differing_outputs}
    diffs_left = _MAX_DIFFS
    for path in sorted((first.artifacts.keys() | second.artifacts.keys()) - counted):
        old = first.artifacts.get(path)
        new = second.artifacts.get(path)
        if old is None or new is None:
            yield Difference("artifact", path, _what_each_did(first, second, path))
        elif old.sha256 != new.sha256:
            diff = _diff_of(path, first, old.sha256, second, new.sha256) if diffs_left > 0 else NO_MORE_DIFFS
            diffs_left -= 1
            yield Difference("artifact", path, _ONLY_MASKED, diff)


def _what_each_did(first: Result, second: Result, path: str) -> str:
    if path not in second.artifacts:
        return f"only the first run {_verb(first.artifacts[path])} it"
    if path not in first.artifacts:
        return f"only the second run {_verb(second.artifacts[path])} it"
    old, new = (_verb(result.artifacts[path]) for result in (first, second))
    if old == new:
        return "changed"
    return f"the first run {old} it, and the second {new} it"


def _verb(artifact: Artifact) -> str:
    return "deleted" if artifact.deleted else "wrote"
