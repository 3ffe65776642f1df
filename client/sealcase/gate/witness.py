"""What `witnessed` asks: that a witness reproduced the run, and had nothing from the seal that the policy doesn't list.

A witness takes its system from the worker. Every other way in which a seal can hand it something that is not in the
workspace, or keep something from it, is refused unless the policy lists it. `given.py` finds those ways.
"""

from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase

from msgspec import structs

from sealcase.format.digest import EMPTY
from sealcase.format.documents.pins import package_key
from sealcase.format.paths import absolute_path, is_within, parents, seal_name
from sealcase.format.places import glob_matcher, matcher
from sealcase.format.predicate import Comparison, Context, Predicate
from sealcase.format.report import Witness
from sealcase.format.seal import Seal
from sealcase.format.tree import FILE, FOLDER, LINK, Entry
from sealcase.format.variables import is_allow_listed
from sealcase.gate import given
from sealcase.gate.facts import Exit, Facts, Refusal, ServerRecord, Trees, listed
from sealcase.gate.freshness import changed_by_run
from sealcase.gate.policy import Policy, Requirement
from sealcase.secrets.files import is_credential_path


def witness_refusals(seal: Seal, wanted: Requirement, policy: Policy, facts: Facts) -> Iterator[Refusal]:
    """Yields each reason for which a signed seal doesn't count as witnessed."""
    predicate = seal.predicate
    assert predicate.context
    record = facts.server_record(seal)
    if predicate.capture != "trace":
        yield _refused("It was not traced, so what it used is unknown. `sealcase doctor` says what tracing needs.")
    yield from _comparison_rules(predicate.comparison, wanted, policy)
    yield from _packages(predicate, record, wanted)
    yield from _inputs(predicate, wanted)
    if facts.workspace.bytecode:
        reason = f"Python would run tracked bytecode that no worker saw: {listed(facts.workspace.bytecode)}."
        yield _refused(reason, "git rm -r --cached '*/__pycache__/*' __pycache__ --ignore-unmatch")
    trees = facts.trees(seal)
    if trees:
        yield from _files(seal, predicate.context, trees, wanted)
        if record and record.last_witness and record.last_witness.witness:
            yield from _seen_paths(predicate, record.last_witness.witness, trees, wanted)
        yield from _search_paths(predicate.env_snapshot.env or {}, predicate.context, trees, wanted)
    else:
        yield _refused("Its listings of files are neither here nor on the server.", f"sealcase push {seal.id[:12]}")
    yield from _not_reproduced(seal.id[:12], record, facts.has_server)


def is_allowed_variable(name: str, value: str | None, wanted: Requirement) -> bool:
    """Tells whether the policy lists a variable, by its name alone or with this value."""
    return name in wanted.variables or (value is not None and f"{name}={value}" in wanted.variables)


def _not_reproduced(short_id: str, record: ServerRecord | None, has_server: bool) -> Iterator[Refusal]:
    ask_for_rerun = f"sealcase rerun --remote {short_id}"
    if not has_server:
        yield _refused("Only a server can witness a run.", "Set SEALCASE_URL and SEALCASE_TOKEN.")
    elif record is None:
        yield _refused("The server doesn't hold it.", f"sealcase push {short_id} && {ask_for_rerun}")
    elif record.last_rerun is None:
        yield _refused("The server has not rerun it yet.", ask_for_rerun)
    elif record.last_rerun.verdict != "reproduced":
        reason = f"The server's latest rerun is `{record.last_rerun.verdict}`."
        for cause in record.last_rerun.causes[:1]:
            reason += f" {cause.subject}: {cause.message}"
        yield _refused(reason, ask_for_rerun)
    elif record.conclusion != "verified":
        yield _refused(f"Its latest rerun reproduced, but its conclusion is `{record.conclusion}`.")
    else:
        yield from _not_witnessed(record, ask_for_rerun)


def _not_witnessed(record: ServerRecord, ask_for_rerun: str) -> Iterator[Refusal]:
    report = record.last_witness
    ask_a_lead = "If the worker only lacks its tools, have a lead trust a toolchain in the team's settings."
    if record.witness in ("reproduced", "qualified") and report and report.verdict == "reproduced":
        return
    if record.witness_pending:
        yield _refused("Its witness has not run yet.", "Check again with --wait SECONDS.")
    elif record.witness == "revoked":
        yield _refused("Its witness ran on a toolchain that the team no longer trusts.", ask_for_rerun)
    elif report is None or report.verdict == "reproduced":
        reason = "It has had no witness. Unless the team has turned them off, the next rerun brings one."
        yield _refused(reason, ask_for_rerun)
    else:
        reason = f"Its witness, a rerun without the sealed system and the unnamed variables, is `{report.verdict}`."
        for cause in report.causes[:1]:
            reason += f" {cause.subject}: {cause.message}"
        yield _refused(reason, ask_a_lead)


def _comparison_rules(sealed: Comparison, wanted: Requirement, policy: Policy) -> Iterator[Refusal]:
    allowed = policy.compare
    tolerances = set(map(structs.astuple, allowed.tolerance))
    unlisted = [
        *(f"ignore {pattern}" for pattern in sealed.ignore if pattern not in allowed.ignore),
        *(f"mask {pattern}" for pattern in sealed.mask if pattern not in allowed.mask),
        *(f"tolerance {rule.path}" for rule in sealed.tolerance if structs.astuple(rule) not in tolerances),
        *(f".sealignore {pattern}" for pattern in sealed.sealignore if pattern not in policy.sealignore),
    ]
    if sealed.ignore_stdout and not wanted.may_ignore_stdout:
        unlisted.append("--ignore-stdout")
    if sealed.version > Comparison().version:
        unlisted.append(f"version {sealed.version}")
    if unlisted:
        yield _refused(f"It is compared under rules that the policy doesn't hold: {listed(unlisted)}.")


def _packages(predicate: Predicate, record: ServerRecord | None, wanted: Requirement) -> Iterator[Refusal]:
    patched = given.patched_packages(predicate.env_snapshot)
    if patched:
        yield _refused(f"It used patched packages: {listed(patched)}. Install them again as they were published.")
    from_seal = set(given.own_packages(predicate.env_snapshot))
    if record and record.last_witness:
        from_seal.update(record.last_witness.copied_packages)
    unlisted = from_seal - set(map(package_key, wanted.packages))
    if unlisted:
        reason = f"It used packages whose files came from the seal, not from an index: {listed(unlisted)}."
        yield _refused(f"{reason} If they are yours, the policy's `packages` can list them.")


def _inputs(predicate: Predicate, wanted: Requirement) -> Iterator[Refusal]:
    variables = predicate.env_snapshot.env_listed
    unlisted = [
        name
        for name, value in variables.items()
        if not is_allow_listed(name) and not is_allowed_variable(name, value, wanted)
    ]
    if unlisted:
        yield _refused(f"It was sealed with variables that the policy's `variables` doesn't list: {listed(unlisted)}.")
    if predicate.streams.stdin not in (None, EMPTY) and "/dev/stdin" not in wanted.may_use:
        yield _refused("It was fed standard input. The policy's `may_use` can list /dev/stdin.")
    if predicate.recording and not wanted.may_replay:
        yield _refused(
            "Its model replies or downloads come from its own recording. The policy's `may_replay` can allow that."
        )


def _files(seal: Seal, context: Context, trees: Trees, wanted: Requirement) -> Iterator[Refusal]:
    """Refuses files that a worker is given beside the workspace's, or in place of them, or is not given."""
    snapshot = seal.predicate.env_snapshot
    root = context.root
    may_use = _may_use(wanted, context)
    unlisted = [seal_name(path, root) for path in given.files_beyond(seal.predicate, trees) if not may_use(path)]
    if unlisted:
        reason = "It used ignored or outside files that the policy's `may_use` doesn't list"
        yield _refused(f"{reason}: {listed(unlisted)}.")

    loose = [name for name in trees.loose if not any(fnmatchcase(name, pattern) for pattern in wanted.packages)]
    if loose:
        yield _refused(f"Its environment has files of no package, and `packages` doesn't list them: {listed(loose)}.")

    hidden = [name for name, entry in trees.before.items() if _is_kept_back(f"{root}/{name}", entry, trees)]
    # A rebuilt environment is mounted at its sealed place, over whatever lies there.
    mounted = {seal_name(python.prefix, root) for python in snapshot.pythons}
    hidden += [name for name in trees.before if name in mounted or mounted.intersection(parents(name))]
    unlisted = [name for name in hidden if not may_use(f"{root}/{name}")]
    if unlisted:
        yield _refused(f"The worker ran without these files, and `may_use` doesn't list them: {listed(unlisted)}.")

    may_change = matcher(wanted.may_change)
    altered = [name for name in changed_by_run(seal, trees) if not may_change(name)]
    if altered:
        yield _refused(f"It began with other bytes in {listed(altered)}, and `may_change` doesn't list them.")


def _seen_paths(predicate: Predicate, witness: Witness, trees: Trees, wanted: Requirement) -> Iterator[Refusal]:
    """Refuses a result that rests on the mere presence of a path, such as a marker that has tests skipped."""
    if not witness.needed_seen_paths:
        return
    context = predicate.context
    assert context
    may_use = _may_use(wanted, context)
    unlisted = [name for name in given.seen_names(predicate, trees) if not may_use(absolute_path(name, context.root))]
    if unlisted:
        reason = "Its result needs ignored or outside paths to exist, and the policy's `may_use` doesn't list"
        yield _refused(f"{reason}: {listed(unlisted)}.")


def _search_paths(
    variables: Mapping[str, str | None], context: Context, trees: Trees, wanted: Requirement
) -> Iterator[Refusal]:
    """Refuses a `PATH` or `PYTHONPATH` through which sealed files could pass for programs or modules."""
    for name, folders in given.search_paths(variables, context, trees):
        if not is_allowed_variable(name, variables.get(name), wanted):
            where = listed(folders)
            yield _refused(f"{name} let {where} stand in for programs or modules, and `variables` doesn't list {name}.")


def _may_use(wanted: Requirement, context: Context) -> Callable[[str], bool]:
    """Returns a test of whether the policy's `may_use` covers an absolute path."""
    globs = [_with_home(glob, context.home) for glob in wanted.may_use]
    outside = glob_matcher([glob for glob in globs if glob.startswith("/")], context.root)
    inside = glob_matcher([glob for glob in globs if not glob.startswith("/")], context.root)

    def may_use(path: str) -> bool:
        if given.HARMLESS.fullmatch(path):
            return True
        # A pattern for outside files never reaches into the workspace, since the seal chooses where that lies.
        if is_within(path, context.root):
            return inside(path)
        return outside(path)

    return may_use


def _with_home(glob: str, home: str) -> str:
    if glob.startswith("~/"):
        return home.rstrip("/") + glob[1:]
    return glob


def _is_kept_back(path: str, entry: Entry, trees: Trees) -> bool:
    """Tells whether a worker would lack a file of the workspace, or be unable to read it."""
    needed = {FILE: 0o400, FOLDER: 0o500}.get(entry.kind)
    if needed:
        return entry.mode & needed != needed
    return entry.kind != LINK and (path in trees.read or not is_credential_path(path))


def _refused(reason: str, fix: str | None = None) -> Refusal:
    return Refusal(Exit.UNTRUSTED, reason, fix)
