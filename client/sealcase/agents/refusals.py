"""Asks the gate about an agent's changes, in a process of its own, so that it can be given up on."""

import subprocess
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from msgspec import Struct

from sealcase.agents.program import SEALCASE
from sealcase.config import server_url
from sealcase.errors import SealcaseError
from sealcase.gate.facts import Exit
from sealcase.gate.history import read_policy
from sealcase.gate.place import describe_command, run_again

SENT_BACK = "Sealcase: the merge gate refuses the files as you left them."
_ADVICE = "Do what each fix says, and mend what fails. If you can't, say so plainly. Don't claim that tests pass."
_CHECK_SECONDS = 15


class _Refusal(Struct):
    exit: int
    reason: str


class _Check(Struct):
    command: tuple[str, ...]
    folder: str
    refusals: list[_Refusal]
    fix: str | None


class _Answer(Struct):
    checks: list[_Check]


def why_refused(root: str, base: str | None, environ: Mapping[str, str]) -> str | None:
    """Returns what to tell an agent whose changes the gate refuses, or None if the gate accepts them or can't say.

    `base` is the commit on which the agent was given its task.
    """
    command = [*SEALCASE, "check", "--json"]
    # The base routes the changed paths to their rules, and keeps the agent from loosening them.
    with suppress(SealcaseError):
        if base and read_policy(root, base).rules:
            command += ["--base", base]
    checks = _ask(command, environ)
    if checks is None and server_url(environ):
        checks = _ask(command, {**environ, "SEALCASE_URL": ""})
    lines = []
    for check in checks or ():
        # An agent can't make its key trusted or hurry a witness. That is left to the merge check.
        reasons = [refusal.reason for refusal in check.refusals if refusal.exit != Exit.UNTRUSTED]
        if reasons:
            fix = check.fix
            if len(reasons) < len(check.refusals):
                fix = run_again(check.command, check.folder)
            lines += ["", f"{describe_command(check.command, check.folder)}: {' '.join(reasons)}", f"Fix: {fix}"]
    return "\n".join((SENT_BACK, *lines, "", _ADVICE)) if lines else None


def _ask(command: list[str], environ: Mapping[str, str]) -> list[_Check] | None:
    with suppress(subprocess.TimeoutExpired, msgspec.DecodeError):
        done = subprocess.run(
            command, env=environ, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CHECK_SECONDS, check=False
        )
        return msgspec.json.decode(done.stdout, type=_Answer).checks
    return None
