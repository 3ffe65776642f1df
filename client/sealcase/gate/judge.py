"""Choose the receipt for a requirement, and judge it. Nothing here reads a file or asks a server."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from sealcase.format.predicate import TestCounts
from sealcase.format.seal import Seal
from sealcase.format.test_counts import describe_counts
from sealcase.gate.facts import Candidate, Exit, Facts, Refusal, first_of, listed
from sealcase.gate.freshness import stale
from sealcase.gate.place import command_of, described, is_of_command, misplaced
from sealcase.gate.policy import Policy, Requirement
from sealcase.gate.receipts import lacking
from sealcase.gate.witness import is_allowed_variable, unwitnessed

STEERING = (
    *("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONOPTIMIZE", "NODE_OPTIONS", "GOFLAGS", "MAKEFLAGS", "MAKEFILES"),
    *("GNUMAKEFLAGS", "MAVEN_ARGS", "BASH_ENV", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "npm_config_script_shell"),
)
"""Each can add arguments or code to a test command, or turn its assertions off, and leave its command line alone."""

_CLOSED = ("withdrawn", "superseded")


class Judgement(Struct, frozen=True):
    wanted: Requirement
    receipt: Candidate | None
    refusals: tuple[Refusal, ...]
    """The one that decides the exit comes first."""
    notes: tuple[str, ...] = ()

    @property
    def exit(self) -> Exit:
        return first_of(each.exit for each in self.refusals)

    @property
    def fix(self) -> str | None:
        if not self.refusals:
            return None
        wanted, file = self.wanted, self.receipt and self.receipt.file
        if given := self.refusals[0].fix:
            return given
        option = ["--receipt", file] if file and wanted.folder == "." else []
        run = shlex.join(["sealcase", "run", *option, "--", *wanted.command])
        return run if wanted.folder == "." else f"(cd {shlex.quote(wanted.folder)} && {run})"


def judge(wanted: Requirement, newest_first: Iterable[Candidate], policy: Policy, facts: Facts) -> Judgement:
    """A receipt from another platform or an unknown key doesn't hide an older one that fits. Any other does."""
    misfit, others = None, []
    for candidate in newest_first:
        seal = candidate.seal
        # A damaged seal may have been the newest run of this command, and a failure.
        if seal is None and not candidate.file:
            return _judged(wanted, misfit or candidate, policy, facts)
        if seal and seal.predicate.parent and not candidate.file:
            continue
        if seal is None or not is_of_command(seal, wanted):
            others.append(candidate)
        elif any(misplaced(seal, wanted)) or any(_distrusted(seal, wanted, facts)):
            misfit = misfit or candidate
        else:
            return _judged(wanted, candidate, policy, facts)
    if misfit:
        return _judged(wanted, misfit, policy, facts)
    if files := [_judged(wanted, each, policy, facts) for each in others if each.file]:
        return min(files, key=lambda each: list(Exit).index(each.exit))
    if not others:
        return Judgement(wanted, None, (Refusal(Exit.NO_RECEIPT, "No run of this workspace was sealed."),))
    commands = dict.fromkeys(described(*command_of(each.seal)) for each in others if each.seal)
    reason = f"There are receipts only for {', '.join(islice(commands, 5))}" + ", …" * (len(commands) > 5)
    return Judgement(wanted, None, (Refusal(Exit.WRONG_COMMAND, f"{reason}."),))


def _judged(wanted: Requirement, candidate: Candidate, policy: Policy, facts: Facts) -> Judgement:
    seal = candidate.seal
    if seal is None:
        assert candidate.fault
        return Judgement(wanted, candidate, (candidate.fault,))
    refusals = sorted(_refusals(seal, wanted, policy, facts), key=lambda each: list(Exit).index(each.exit))
    return Judgement(wanted, candidate, tuple(refusals), () if refusals else tuple(_notes(seal, facts)))


def _refusals(seal: Seal, wanted: Requirement, policy: Policy, facts: Facts) -> Iterator[Refusal]:
    if seal.kind != "signed" and (absent := lacking(seal.fields)):
        yield Refusal(Exit.INCOMPLETE, f"It lacks {listed(absent)}.")
    yield from _distrusted(seal, wanted, facts)
    if seal.predicate.parent:
        yield Refusal(Exit.UNTRUSTED, "It is a fork: it ran in a throwaway copy, with something changed.")
    if (standing := facts.standing(seal)) and standing.conclusion in _CLOSED:
        yield Refusal(Exit.UNTRUSTED, f"A lead has marked this run as {standing.conclusion}.")
    if wanted.require == "witnessed" and seal.kind == "signed":
        yield from unwitnessed(seal, wanted, policy, facts)
    if not is_of_command(seal, wanted):
        yield Refusal(Exit.WRONG_COMMAND, f"It is a receipt for {described(*command_of(seal))}.")
    if wanted.min_tests and (steering := _steering(seal, wanted)):
        reason = f"It ran with {listed(steering)} set, which can change what the command tests."
        yield Refusal(Exit.WRONG_COMMAND, f"{reason} Unset it, or list it in the policy's `variables`.")
    yield from misplaced(seal, wanted)
    yield from stale(seal, wanted, facts)
    yield from _failed(seal, wanted)
    if (began := facts.unsealed_start(wanted)) and (seal.finished is None or seal.finished < began):
        reason = f"A later run, begun {began:%Y-%m-%dT%H:%M:%SZ}, has left no seal"
        yield Refusal(Exit.FAILED, f"{reason}: it is still running, was killed, or could not be sealed.")


def _distrusted(seal: Seal, wanted: Requirement, facts: Facts) -> Iterator[Refusal]:
    keyid = seal.signer.keyid if seal.signer else None
    # A worker's rerun stands whoever signed, but only the signer can say where and when the run was made.
    needs_key = wanted.require == "signed" or (wanted.require == "witnessed" and (wanted.host or wanted.max_age))
    if keyid is None:
        if wanted.require != "unsigned":
            yield Refusal(
                Exit.UNTRUSTED, f"It is unsigned, so anyone could have written it; {wanted.require} is required."
            )
    elif keyid in facts.revoked_keys:
        yield Refusal(Exit.UNTRUSTED, f"Key {keyid[:12]} signed it, and the team has revoked that key.")
    elif wanted.keys is not None and keyid not in wanted.keys:
        yield Refusal(Exit.UNTRUSTED, f"Key {keyid[:12]} signed it, and the policy's `keys` doesn't list that key.")
    elif wanted.keys is None and needs_key and keyid not in facts.trusted_keys:
        fix = f'If you trust it, have a lead register it, or add to the policy: keys = ["{keyid}"]'
        yield Refusal(
            Exit.UNTRUSTED, f"Key {keyid[:12]} signed it, which is neither this machine's nor the team's.", fix
        )


def _steering(seal: Seal, wanted: Requirement) -> list[str]:
    snapshot = seal.predicate.env_snapshot
    variables = {**dict.fromkeys(snapshot.env_names), **(snapshot.env or {})}
    return [name for name in STEERING if name in variables and not is_allowed_variable(name, variables[name], wanted)]


def _failed(seal: Seal, wanted: Requirement) -> Iterator[Refusal]:
    receipt, tests = seal.predicate.receipt, seal.predicate.tests
    if receipt.exit_code is None:
        how = {"timeout": "it was stopped at its timeout", "signal": f"signal {receipt.signal} killed it"}
        yield Refusal(Exit.FAILED, f"The command never exited: {how.get(receipt.outcome, 'there is no exit code')}.")
    elif receipt.exit_code:
        yield Refusal(Exit.FAILED, f"The command exited {receipt.exit_code} ({describe_counts(tests)}).")
    elif wanted.min_tests and any(each.failed for each in tests):
        yield Refusal(Exit.FAILED, f"The command exited 0, but tests failed ({describe_counts(tests)}).")
    elif _passed(tests) < wanted.min_tests:
        reason = f"The command exited 0 with {describe_counts(tests)}; the policy needs {wanted.min_tests:,} to pass."
        yield Refusal(Exit.FAILED, reason)


def _passed(tests: tuple[TestCounts, ...]) -> int:
    """A JUnit file repeats what its runner printed."""
    reported = sum(each.passed for each in tests if each.runner == "junit")
    return max(reported, sum(each.passed for each in tests) - reported)


def _notes(seal: Seal, facts: Facts) -> Iterator[str]:
    if any(each.failed for each in seal.predicate.tests):
        yield "It exited 0, but its output speaks of failed tests. `min_tests` in a policy refuses that."
    if survivors := [gap.subject for gap in seal.predicate.gaps if gap.kind == "background_process"]:
        yield f"Still running when the command ended: {listed(survivors)}."
    if (standing := facts.standing(seal)) and standing.conclusion == "needs_reverification":
        yield "The server's rerun gave another result. `--require witnessed` refuses that."
    if facts.workspace.head and facts.workspace.uncommitted:
        yield f"It includes what is not committed yet: {listed(facts.workspace.uncommitted)}."
