"""Whether a receipt is of the wanted command, and from the wanted platform, host and runtime."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from sealcase.format.paths import seal_name
from sealcase.format.seal import Seal
from sealcase.gate.facts import Exit, Refusal
from sealcase.gate.policy import Requirement

_SAME_AS = {"macos": "darwin", "osx": "darwin", "amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}


def words_of(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError:
        return (command,)


def command_of(seal: Seal) -> tuple[tuple[str, ...], str | None]:
    """The argument list and the folder. A plain receipt doesn't say where it ran."""
    predicate = seal.predicate
    if predicate.context is None:
        return words_of(predicate.receipt.command), None
    return predicate.entry_command, seal_name(predicate.context.cwd, predicate.context.root)


def described(command: tuple[str, ...], folder: str | None) -> str:
    return f"`{shlex.join(command)}`" + ("" if folder in (".", None) else f" in {folder}")


def is_of_command(seal: Seal, wanted: Requirement) -> bool:
    return command_of(seal) in ((wanted.command, wanted.folder), (wanted.command, None))


def misplaced(seal: Seal, wanted: Requirement) -> Iterator[Refusal]:
    context, receipt = seal.predicate.context, seal.predicate.receipt
    kernel = (receipt.kernel or "").split()
    machine = f"{context.os} {context.arch}" if context else " ".join(kernel[:1] + kernel[2:])
    for names in wanted.platforms:
        if not any(set() < _platform_words(name) <= _platform_words(machine) for name in names):
            yield _elsewhere("platform", machine, names)
    host = (receipt.hostname or "").lower()
    if wanted.host and not (host and any(fnmatchcase(host, each.lower()) for each in wanted.host)):
        yield _elsewhere("host", receipt.hostname, wanted.host)
    runtime = _runtime(receipt.runtime or "")
    patterns = [_runtime(each) + end for each in wanted.runtime for end in ("", "[. ]*")]
    if patterns and not (runtime and any(fnmatchcase(runtime, each) for each in patterns)):
        yield _elsewhere("runtime", receipt.runtime, wanted.runtime)


def _platform_words(text: str) -> set[str]:
    words = re.findall(r"[^\s/-]+", text.lower().replace("x86-64", "x86_64"))
    return {_SAME_AS.get(word, word) for word in words}


def _runtime(text: str) -> str:
    return re.sub(r"\bv(?=\d)", "", text.strip().lower())


def _elsewhere(what: str, got: str | None, wanted: tuple[str, ...]) -> Refusal:
    return Refusal(Exit.WRONG_PLACE, f"Its {what} is {got or 'not stated'}, and {' or '.join(wanted)} is required.")
