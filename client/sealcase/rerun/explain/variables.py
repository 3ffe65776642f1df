"""Finds the variables that the sealed run had, that the rerun lacked, and that something in the run may have read."""

import re
from collections.abc import Iterator, Sequence

from ahocorasick_rs import BytesAhoCorasick

from sealcase.format.report import Cause
from sealcase.format.text import to_bytes
from sealcase.format.tree import FILE, Entry
from sealcase.format.variables import describes_session, holds_options
from sealcase.rerun import fixes
from sealcase.rerun.isolation.launch import SWITCHES
from sealcase.rerun.sealed_run import SealedRun
from sealcase.secrets.names import looks_secret
from sealcase.store.source import BlobSource

# Runtimes and test runners read these themselves, so no sealed file need name them.
_READ_UNSEEN = re.compile(
    r"PYTHON(?:OPTIMIZE|UTF8|SAFEPATH|INTMAXSTRDIGITS)|NODE_ENV|NODE_PATH|COLUMNS|CI|\w+_NUM_THREADS|LD_LIBRARY_PATH"
    r"|LD_PRELOAD|[A-Z]+FLAGS|PYTHONIOENCODING|PYTEST_PLUGINS|LANGUAGE|DJANGO_SETTINGS_MODULE"
)
# Bash passes on an exported function in a variable of this form.
_FUNCTION = re.compile(r"BASH_FUNC_(.+)%%")
# Where code names a variable: `$A`, `${A}`, `$(A)`, `"A"`, `env:A`, `env.A`, or between the NULs of a compiled program.
_START_OF_NAME = re.compile(rb"(?<=[$'\"{:\0])|(?<=env\.)|(?<=\$\()|(?<=\${#)")
_MORE_OF_NAME = re.compile(rb"\w")
_MAX_FILE_BYTES = 8 << 20
_MAX_BYTES = 64 << 20
_MAX_CAUSES = 10


def unsealed_variables(run: SealedRun, source: BlobSource, output: str) -> Iterator[Cause]:
    """Yields the variables whose values were not sealed, and that the command, its output or a file it read names."""
    restored = (*SWITCHES, "VIRTUAL_ENV")
    names = [
        name
        for name in run.seal.predicate.env_snapshot.env_names
        if name and name not in restored and not describes_session(name)
    ]
    if not names:
        return
    search = BytesAhoCorasick([to_bytes(name) for name in names])
    reasons: dict[str, str] = {}
    for where, text in _texts(run, source, output):
        for name in _named_in(text, search, names):
            reasons.setdefault(name, f"{where} names it")
    for name in names:
        function = _FUNCTION.fullmatch(name)
        if function and f"{function[1]}: command not found" in output:
            reasons[name] = f"it holds the shell function {function[1]}"
        elif _READ_UNSEEN.fullmatch(name) or holds_options(name):
            reasons.setdefault(name, "tools read it")
    for name, why in list(reasons.items())[:_MAX_CAUSES]:
        yield _cause(name, why, run)


def _cause(name: str, why: str, run: SealedRun) -> Cause:
    message = f"It was set for the sealed run but not for the rerun, and {why}."
    if looks_secret(name) and name not in run.seal.predicate.env_snapshot.not_secret:
        advice = "It looks secret, so it is not sealed. If it is no secret, say so in sealcase.toml."
        return Cause(
            "environment", name, f"{message} {advice}", f'[capture]\nvariables = ["{name}"]\nnot_secret = ["{name}"]'
        )
    fix = fixes.seal_again(run, "--env", name)
    return Cause("environment", name, f"{message} Seal it with --env {name}.", fix)


def _named_in(text: bytes, search: BytesAhoCorasick, names: Sequence[str]) -> Iterator[str]:
    for index, start, end in search.find_matches_as_indexes(text, overlapping=True):
        if _START_OF_NAME.match(text, start) and not _MORE_OF_NAME.match(text, end):
            yield names[index]


def _texts(run: SealedRun, source: BlobSource, output: str) -> Iterator[tuple[str, bytes]]:
    """Yields what may name a variable, the most telling first, each with the words by which a cause refers to it."""
    yield "its output", to_bytes(output)
    yield "the command", to_bytes(run.seal.predicate.receipt.command)
    bytes_left = _MAX_BYTES
    for where, entry in _files(run, source):
        if entry.kind == FILE and entry.size <= min(_MAX_FILE_BYTES, bytes_left):
            # Each read costs something, so that many tiny files use up the allowance too.
            bytes_left -= entry.size + 4096
            yield where, source.read(entry.ref)


def _files(run: SealedRun, source: BlobSource) -> Iterator[tuple[str, Entry]]:
    """Yields the project's own files that the run used, and then those of its software, the smallest first."""
    used = run.used
    for path in sorted(used, key=lambda path: (path not in run.own, used[path].size)):
        yield run.places.name(path), used[path]
    for package in run.seal.predicate.env_snapshot.packages:
        if package.used and package.files:
            for entry in source.listing(package.files).values():
                yield f"the package {package.name}", entry
