"""`sealcase check` tells whether a receipt shows that the wanted commands passed on today's files."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sealcase.cli.terminal import Progress, one_line, say, show, show_json
from sealcase.errors import FormatError, SealcaseError, UsageError
from sealcase.format.documents import receipt_file
from sealcase.format.paths import parents
from sealcase.format.seal import Seal
from sealcase.format.test_counts.runs import describe_tests
from sealcase.format.text import from_os
from sealcase.gate import history
from sealcase.gate.facts import Candidate, Exit, Refusal, Workspace, deciding_exit
from sealcase.gate.judge import Judgement, judge
from sealcase.gate.place import describe_command
from sealcase.gate.policy import LEVELS, Flags, Policy, Requirement, command_option, require_live_rules, requirements
from sealcase.gate.receipts import read_receipt
from sealcase.gate.search import ReceiptSearch
from sealcase.gate.workspace import Today
from sealcase.repository import SealRepository

if TYPE_CHECKING:
    from sealcase.remote.connection import Server

_HEADLINES = {
    Exit.HOLDS: "OK",
    Exit.NO_RECEIPT: "NO RECEIPT",
    Exit.STALE: "STALE",
    Exit.FAILED: "FAILED",
    Exit.INCOMPLETE: "INCOMPLETE",
    Exit.WRONG_COMMAND: "WRONG COMMAND",
    Exit.WRONG_PLACE: "WRONG PLATFORM",
    Exit.UNTRUSTED: "NOT TRUSTED",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if the receipt holds, 2 if there is none, 3 if it is stale, 4 if the command failed, 5 if a field is "
        "missing, 6 for another command, 7 for another platform, host or runtime, and 8 if it is not trusted."
    )
    add = parser.add_argument
    add("--command", metavar="TEXT", help="the command that must have passed (default: the policy's)")
    add("--platform", metavar="NAME", help="where it must have run, such as linux or darwin-arm64")
    add("--receipt", metavar="FILE", action="append", default=[], help="judge this file; may be repeated")
    add("--base", metavar="REF", help="read the policy from this commit, and route the paths changed since")
    add("--status", action="store_true", help="also post the answer as a commit status, on the forge that CI names")
    add("--require", choices=LEVELS, help="the least trust that will do (default: the policy's, else signed)")
    add(
        "--wait",
        metavar="SECONDS",
        type=int,
        default=0,
        help="if witnessed: wait this long for a first rerun and its witness",
    )


def main(arguments: argparse.Namespace) -> int:
    command = command_option(arguments.command)
    for name in ("platform", "base"):
        # An unset variable in a workflow must not turn a check off.
        given = getattr(arguments, name)
        if given is not None and not given.strip():
            raise UsageError(f"--{name} is empty.")
    flags = Flags(command=command, platform=arguments.platform, require=arguments.require)
    with SealRepository(progress=Progress()) as repository:
        if not arguments.status:
            return _show(_check(arguments, flags, repository).judgements, arguments.json)
        from sealcase.cli.commit_status import StatusReporter

        reporter = StatusReporter(repository.root, repository.server)
        try:
            answer = _check(arguments, flags, repository)
        except SealcaseError as error:
            reporter.report_error(error)
            raise
        code = _show(answer.judgements, arguments.json)
        lines = [line for judgement in answer.for_status or answer.judgements for line in _lines(judgement)]
        try:
            reporter.report(answer.workspace, answer.for_status, lines)
        except SealcaseError as error:
            if not code:
                raise
            say(str(error))
        return code


class _Answer(NamedTuple):
    workspace: Workspace
    judgements: list[Judgement]
    for_status: list[Judgement] | None
    """With `--status`: those, and the judgements of any rule that an option left out or eased. None without rules."""


def _check(arguments: argparse.Namespace, flags: Flags, repository: SealRepository) -> _Answer:
    root = repository.root
    base = None
    if arguments.base:
        base = history.resolve_base(root, arguments.base)
    policy = history.read_policy(root, base)
    if base and flags.command is None and not policy.rules:
        raise UsageError(f"{arguments.base} has no [[gate.rule]] in its sealcase.toml. Merge one, or add --command.")
    files = [read_receipt(_contents(Path(name)), from_os(name)) for name in arguments.receipt]
    # This may refuse the usage, so it comes before every file is hashed.
    wanted = requirements(policy, flags, None)
    today = Today(root, repository.store.folder, [from_os(os.path.realpath(name)) for name in arguments.receipt])
    _check_rules(policy, today.workspace, base)
    changed = None
    if base:
        changed = _changed_since(base, today.workspace)
        wanted = requirements(policy, flags, changed)
    if not (arguments.status and policy.rules):
        return _Answer(today.workspace, _judge_all(wanted, repository, today, policy, files, arguments.wait), None)
    also = [rule for rule in requirements(policy, Flags(), changed) if rule not in wanted]
    judgements = _judge_all([*wanted, *also], repository, today, policy, files, arguments.wait)
    return _Answer(today.workspace, judgements[: len(wanted)], judgements)


def _show(judgements: Sequence[Judgement], as_json: bool) -> int:
    """Prints the answer, and returns its exit code."""
    code = deciding_exit(judgement.exit for judgement in judgements)
    if as_json:
        checks = list(map(_as_json, judgements))
        show_json({"ok": not code, "exit": code, "verdict": code.name.lower(), "checks": checks})
    elif judgements:
        for judgement in judgements:
            show(*_lines(judgement))
    else:
        show("NOT NEEDED  No rule of the policy covers the changed paths, so no receipt was looked at.")
    return int(code)


def _check_rules(policy: Policy, workspace: Workspace, base: str | None) -> None:
    rules = [rule for rule in policy.rules if rule.paths]
    if rules and base:
        # The change that mends or removes a faulty rule must be able to pass. Every rule applies to such a change.
        with suppress(UsageError):
            todays_paths = [rule.paths for rule in history.read_policy(workspace.root, None).rules]
            rules = [rule for rule in rules if rule.paths in todays_paths]
    commit = base or workspace.head
    earlier = cache(lambda: history.paths_at(workspace.root, commit) if commit else [])
    require_live_rules(rules, workspace.content, earlier)


def _changed_since(base: str, workspace: Workspace) -> set[str]:
    changed = {*history.committed_since(workspace.root, base), *workspace.uncommitted}
    # Git names a changed submodule only as a whole, while a rule may name paths within it.
    return changed | {name for name in workspace.content if not changed.isdisjoint(parents(name))}


def _contents(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(receipt_file.MAX_BYTES)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"--receipt {path} can't be read: {error.strerror}.") from None


def _judge_all(
    wanted: Sequence[Requirement],
    repository: SealRepository,
    today: Today,
    policy: Policy,
    files: list[Candidate],
    wait: int,
) -> list[Judgement]:
    """Judges each requirement with the server's help, or without it if there is none or it is down."""

    def judge_with(server: "Server | None", wait_seconds: int | None = None) -> list[Judgement]:
        search = ReceiptSearch(repository, server, today, policy, files, wait_seconds)
        facts = search.facts()
        return [judge(requirement, search.newest_first(requirement), policy, facts) for requirement in wanted]

    if repository.server is None or not wanted:
        return judge_with(None)
    # Imported only now, so that a check without a server starts quickly.
    from sealcase.remote.connection import Refused, ServerDown
    from sealcase.remote.log import Rewritten

    needs_witness = any(requirement.require == "witnessed" for requirement in wanted)
    try:
        return judge_with(repository.server, wait if needs_witness else None)
    except (Rewritten, FormatError, Refused) as error:
        # 409 says that the server's evidence is damaged. Any other refusal says nothing of the receipt.
        if isinstance(error, Refused) and error.status != 409:
            raise
        refusal = Refusal(Exit.UNTRUSTED, str(error), "sealcase log")
        return [Judgement(requirement, None, (refusal,)) for requirement in wanted]
    except ServerDown as error:
        # Only a server knows of revoked keys and of other machines' runs. This machine's own need neither.
        own_key = repository.store.signing_key().public
        judgements = judge_with(None)
        if needs_witness or not all(judgement.seal and judgement.seal.signer == own_key for judgement in judgements):
            raise SealcaseError(f"nothing was judged: {error}") from None
        say(f"{error}\nOnly this machine's own receipts were judged.")
        return judgements


def _lines(judgement: Judgement) -> Iterator[str]:
    wanted = judgement.wanted
    yield f"{_HEADLINES[judgement.exit]}  {one_line(describe_command(wanted.command, wanted.folder))}"
    if judgement.receipt and judgement.seal:
        about = _describe_run(judgement.seal)
        if not judgement.refusals:
            about = f"{wanted.require}, {about}"
        yield f"  Receipt {judgement.seal.id[:12]} from {judgement.receipt.source}: {one_line(about)}"
    for refusal in judgement.refusals:
        yield "  " + one_line(refusal.reason.replace("\n", " "))
    for note in judgement.notes:
        yield f"  Note: {one_line(note)}"
    if judgement.fix:
        yield f"  Fix: {judgement.fix}"


def _describe_run(seal: Seal) -> str:
    receipt = seal.predicate.receipt
    ending = receipt.outcome if receipt.exit_code is None else f"exit {receipt.exit_code}"
    return f"{ending}, {describe_tests(seal.predicate)}, finished {receipt.finished_utc or 'unknown'}"


def _as_json(judgement: Judgement) -> dict[str, Any]:
    wanted = judgement.wanted
    answer: dict[str, Any] = {
        "command": wanted.command,
        "folder": wanted.folder,
        "require": wanted.require,
        "exit": judgement.exit,
        "verdict": judgement.exit.name.lower(),
        "seal": None,
        "source": None,
        "receipt": None,
        "tests": (),
        "test_runs": None,
        "refusals": [{"exit": refusal.exit, "reason": refusal.reason} for refusal in judgement.refusals],
        "notes": judgement.notes,
        "unchecked": judgement.unchecked,
        "fix": judgement.fix,
    }
    if judgement.receipt:
        answer["source"] = judgement.receipt.source
    seal = judgement.seal
    if seal:
        answer.update(seal=seal.id, receipt=seal.predicate.receipt, tests=seal.predicate.tests)
        answer["test_runs"] = seal.predicate.test_runs
    return answer
