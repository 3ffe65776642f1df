"""Writes the fixes that causes offer: a command to run, or lines for `sealcase.toml`."""

import json
import re
import shlex
from collections.abc import Collection

from sealcase.format.predicate import Gap
from sealcase.rerun.sealed_run import SealedRun
from sealcase.secrets.advice import entry_that_clears


def seal_again(run: SealedRun, *options: str) -> str:
    """Returns the command that seals a run again, with these options."""
    receipt = run.seal.predicate.receipt
    if run.seal.kind == "plain":
        return shlex.join(("sealcase", "run", *options, "--", "sh", "-c", receipt.command))
    return f"{shlex.join(('sealcase', 'run', *options))} -- {receipt.command}"


def seal_with_input(run: SealedRun, name: str) -> str:
    return seal_again(run, "--input", _as_glob(name))


def rerun_on_host(run: SealedRun) -> str:
    return f"sealcase rerun {run.seal.id[:12]} --system host"


def leave_out(run: SealedRun, names: Collection[str], masks: Collection[str]) -> str:
    """Returns the lines that take these paths and patterns out of the comparison, beside the seal's own."""
    sealed = run.seal.predicate.comparison
    lines = ["[compare]"]
    if names:
        lines.append(f"ignore = {_as_toml([*sealed.ignore, *map(_as_glob, names)])}")
    if masks:
        lines.append(f"mask = {_as_toml([*sealed.mask, *masks])}")
    return "\n".join(lines)


def seal_sorted(run: SealedRun) -> str:
    """Returns the command that seals a run again with its lines sorted, and with its own exit code."""
    command = run.seal.predicate.receipt.command
    return shlex.join(("sealcase", "run", "--", "bash", "-o", "pipefail", "-c", f"{command} | sort"))


def for_gap(run: SealedRun, gap: Gap) -> str | None:
    if gap.kind == "left_out":
        return seal_with_input(run, gap.subject)
    if gap.kind == "git_history":
        return seal_again(run, "--git-history")
    if gap.kind == "secret_file":
        return _for_withheld(run, gap.subject)
    return None


def _for_withheld(run: SealedRun, name: str) -> str | None:
    """Returns the setting that clears a file. Nothing clears a key, but a run that only packs it can go without."""
    reasons = {file.path: file.reason for file in run.seal.predicate.withheld}
    if name not in reasons:
        return None
    entry = entry_that_clears(name, reasons[name])
    if entry:
        return f"[capture]\nnot_secret = {_as_toml([entry])}"
    root = run.context.root
    keys = [path for path in reasons if f"{root}/{path}" in run.own and not entry_that_clears(path, reasons[path])]
    if name not in keys or not run.seal.predicate.receipt.git_head:
        return None
    # Git takes a file out of the checkout only if it can put it back.
    patterns = [f"!{_as_glob(path).removeprefix('.')}" for path in keys]
    sparse = shlex.join(("git", "sparse-checkout", "set", "--no-cone", "/*", *patterns))
    return f"{sparse} && {seal_again(run)}; git sparse-checkout disable"


def _as_toml(texts: list[str]) -> str:
    # TOML reads JSON's strings alike, as long as nothing is escaped as a surrogate pair.
    return json.dumps(texts, ensure_ascii=False)


def _as_glob(name: str) -> str:
    """Returns a pattern that matches just this path."""
    pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", name)
    return pattern if name.startswith("/") else f"./{pattern}"
