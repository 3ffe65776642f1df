"""Chooses the receipt for a requirement, and judges it. Nothing here reads a file or asks a server."""

import shlex
from collections.abc import Iterable, Iterator

from msgspec import Struct

from sealcase.format.seal import Seal
from sealcase.format.test_counts.runs import confirmed_passes, describe_tests, failed_runners, standing
from sealcase.gate.facts import Candidate, Exit, Facts, Refusal, deciding_exit, listed
from sealcase.gate.freshness import staleness
from sealcase.gate.place import command_of, describe_command, is_of_command, run_again, wrong_place
from sealcase.gate.policy import Policy, Requirement
from sealcase.gate.receipts import missing_fields
from sealcase.gate.witness import is_allowed_variable, witness_refusals

STEERING = (
    *("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONOPTIMIZE", "NODE_OPTIONS", "GOFLAGS", "MAKEFLAGS", "MAKEFILES"),
    *("GNUMAKEFLAGS", "MAVEN_ARGS", "BASH_ENV", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "npm_config_script_shell"),
)
"""Variables that add arguments or code to a test command, or turn its assertions off, unseen on its command line."""


class Judgement(Struct, frozen=True):
    """Holds the receipt that was chosen for a requirement, and all that speaks against it."""

    wanted: Requirement
    receipt: Candidate | None
    refusals: tuple[Refusal, ...]
    """The one that decides the exit comes first."""
    notes: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """The git-ignored and outside files that the run read, and that can't be compared here."""

    @property
    def seal(self) -> Seal | None:
        return self.receipt.seal if self.receipt else None

    @property
    def exit(self) -> Exit:
        return deciding_exit(refusal.exit for refusal in self.refusals)

    @property
    def fix(self) -> str | None:
        """What to do about the first refusal. Unless that says otherwise, it is to run the command again."""
        if not self.refusals:
            return None
        if self.refusals[0].fix:
            return self.refusals[0].fix
        if self.wanted.folder == "." and self.receipt and self.receipt.file:
            return f"sealcase run --receipt {shlex.quote(self.receipt.file)} -- {shlex.join(self.wanted.command)}"
        return run_again(self.wanted.command, self.wanted.folder)


def judge(wanted: Requirement, newest_first: Iterable[Candidate], policy: Policy, facts: Facts) -> Judgement:
    """Judges the newest receipt of the wanted command, or says why there is none.

    A receipt from another platform or an unknown key doesn't hide an older one that fits. Any other does.
    """
    passed_over = None
    others = []
    for candidate in newest_first:
        seal = candidate.seal
        # A damaged seal may have been the newest run of this command, and a failure.
        if seal is None and not candidate.file:
            return _judge_one(wanted, passed_over or candidate, policy, facts)
        # A fork or a turn is judged only if it was named with --receipt.
        if seal and (seal.predicate.parent or seal.predicate.turn) and not candidate.file:
            continue
        if seal is None or not is_of_command(seal, wanted):
            others.append(candidate)
        elif any(wrong_place(seal, wanted)) or any(_untrusted_key(seal, wanted, facts)):
            passed_over = passed_over or candidate
        else:
            return _judge_one(wanted, candidate, policy, facts)
    if passed_over:
        return _judge_one(wanted, passed_over, policy, facts)
    of_files = [_judge_one(wanted, other, policy, facts) for other in others if other.file]
    if of_files:
        return min(of_files, key=lambda judgement: judgement.exit.rank)
    if not others:
        return Judgement(wanted, None, (Refusal(Exit.NO_RECEIPT, "No run of this workspace was sealed."),))
    commands = list(dict.fromkeys(describe_command(*command_of(other.seal)) for other in others if other.seal))
    if len(commands) > 5:
        commands[5:] = ["…"]
    reason = f"There are receipts only for {', '.join(commands)}."
    return Judgement(wanted, None, (Refusal(Exit.WRONG_COMMAND, reason),))


def _judge_one(wanted: Requirement, candidate: Candidate, policy: Policy, facts: Facts) -> Judgement:
    seal = candidate.seal
    if seal is None:
        assert candidate.fault
        return Judgement(wanted, candidate, (candidate.fault,))
    refusals = sorted(_refusals(seal, wanted, policy, facts), key=lambda refusal: refusal.exit.rank)
    if refusals:
        return Judgement(wanted, candidate, tuple(refusals))
    return Judgement(wanted, candidate, (), tuple(_notes(seal, facts)), facts.inputs(seal).unchecked)


def _refusals(seal: Seal, wanted: Requirement, policy: Policy, facts: Facts) -> Iterator[Refusal]:
    if seal.kind != "signed" and missing_fields(seal.fields):
        yield Refusal(Exit.INCOMPLETE, f"It lacks {listed(missing_fields(seal.fields))}.")
    yield from _untrusted_key(seal, wanted, facts)
    if seal.predicate.parent:
        yield Refusal(Exit.UNTRUSTED, "It is a fork: it ran in a throwaway copy, with something changed.")
    if seal.predicate.turn:
        yield Refusal(Exit.UNTRUSTED, "It is the record of an agent's turn, which ran nothing.")
    record = facts.server_record(seal)
    if record and record.conclusion in ("withdrawn", "superseded"):
        yield Refusal(Exit.UNTRUSTED, f"A lead has marked this run as {record.conclusion}.")
    if wanted.require == "witnessed" and seal.kind == "signed":
        yield from witness_refusals(seal, wanted, policy, facts)
    if not is_of_command(seal, wanted):
        yield Refusal(Exit.WRONG_COMMAND, f"It is a receipt for {describe_command(*command_of(seal))}.")
    steering = _steering_variables(seal, wanted)
    if wanted.min_tests and steering:
        reason = f"It ran with {listed(steering)} set, which can change what the command tests."
        yield Refusal(Exit.WRONG_COMMAND, f"{reason} Unset it, or list it in the policy's `variables`.")
    yield from wrong_place(seal, wanted)
    yield from staleness(seal, wanted, facts)
    yield from _failed(seal, wanted)
    began = facts.unsealed_start(wanted)
    if began and (seal.finished is None or seal.finished < began):
        reason = f"A later run, begun {began:%Y-%m-%dT%H:%M:%SZ}, has left no seal"
        yield Refusal(Exit.FAILED, f"{reason}: it is still running, was killed, or could not be sealed.")


def _untrusted_key(seal: Seal, wanted: Requirement, facts: Facts) -> Iterator[Refusal]:
    if seal.signer is None:
        if wanted.require != "unsigned":
            reason = f"It is unsigned, so anyone could have written it; {wanted.require} is required."
            yield Refusal(Exit.UNTRUSTED, reason)
        return
    keyid = seal.signer.keyid
    # A worker's rerun stands whoever signed, but only the signer can say where and when the run was made.
    needs_key = wanted.require == "signed" or (wanted.require == "witnessed" and (wanted.host or wanted.max_age))
    if keyid in facts.revoked_keys:
        yield Refusal(Exit.UNTRUSTED, f"Key {keyid[:12]} signed it, and the team has revoked that key.")
    elif wanted.keys is not None and keyid not in wanted.keys:
        yield Refusal(Exit.UNTRUSTED, f"Key {keyid[:12]} signed it, and the policy's `keys` doesn't list that key.")
    elif wanted.keys is None and needs_key and keyid not in facts.trusted_keys:
        fix = f'If you trust it, have a lead register it, or add to the policy: keys = ["{keyid}"]'
        reason = f"Key {keyid[:12]} signed it, which is neither this machine's nor the team's."
        yield Refusal(Exit.UNTRUSTED, reason, fix)


def _steering_variables(seal: Seal, wanted: Requirement) -> list[str]:
    snapshot = seal.predicate.env_snapshot
    variables = {**dict.fromkeys(snapshot.env_names), **(snapshot.env or {})}
    return [name for name in STEERING if name in variables and not is_allowed_variable(name, variables[name], wanted)]


def _failed(seal: Seal, wanted: Requirement) -> Iterator[Refusal]:
    predicate = seal.predicate
    receipt = predicate.receipt
    tests = describe_tests(predicate)
    runner = next(failed_runners(predicate), None)
    if receipt.exit_code is None:
        how = {"timeout": "it was stopped at its timeout", "signal": f"signal {receipt.signal} killed it"}
        yield Refusal(Exit.FAILED, f"The command never exited: {how.get(receipt.outcome, 'there is no exit code')}.")
    elif receipt.exit_code:
        yield Refusal(Exit.FAILED, f"The command exited {receipt.exit_code} ({tests}).")
    elif any(run.failed for run in standing(predicate)):
        yield Refusal(Exit.FAILED, f"The command exited 0, but tests failed ({tests}).")
    elif runner and runner.exit_code:
        ending = f"exited {runner.exit_code}" if runner.exit_code > 0 else f"was killed by signal {-runner.exit_code}"
        yield Refusal(Exit.FAILED, f"The command exited 0, but {runner.runner} itself {ending} ({tests}).")
    elif confirmed_passes(predicate) < wanted.min_tests:
        reason = f"The command exited 0 with {tests}; the policy needs {wanted.min_tests:,} to pass."
        fix = None
        if any(run.passed and not run.confirmed for run in standing(predicate)):
            reason += " Printed counts are confirmed only if the trace saw that runner load the project's files."
            fix = "Run the tests in the command itself, or have their runner write a JUnit report."
        elif any(run.passed and not run.printed for run in standing(predicate)):
            reason += " Counts that only an agent saw don't count, since no rerun can check them."
            fix = "Seal the tests' own command."
        yield Refusal(Exit.FAILED, reason, fix)


def _notes(seal: Seal, facts: Facts) -> Iterator[str]:
    """Yields what a reader should know of a receipt that holds."""
    inputs = facts.inputs(seal)
    if inputs.is_from_elsewhere:
        others = "its system, packages and git-ignored files" if inputs.are_unlisted else "its system and packages"
        files = f", and {listed(inputs.unchecked)}" if inputs.unchecked else ""
        yield f"Another machine sealed it, so these are unchecked: {others}{files}."
    elif inputs.unchecked:
        yield f"It was sealed in another checkout, so these are unchecked: {listed(inputs.unchecked)}."
    survivors = [gap.subject for gap in seal.predicate.gaps if gap.kind == "background_process"]
    if survivors:
        yield f"Still running when the command ended: {listed(survivors)}."
    record = facts.server_record(seal)
    if record and record.conclusion == "needs_reverification":
        yield "The server's rerun gave another result. `--require witnessed` refuses that."
    if facts.workspace.head and facts.workspace.uncommitted:
        yield f"It includes what is not committed yet: {listed(facts.workspace.uncommitted)}."
