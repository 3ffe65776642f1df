"""Decides whether a receipt is of the wanted command, and from the wanted platform, host and runtime."""

import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from sealcase.format.paths import seal_name
from sealcase.format.seal import Seal
from sealcase.gate.facts import Exit, Refusal
from sealcase.gate.policy import Requirement

_ALIASES = {"macos": "darwin", "osx": "darwin", "amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}


def words_of(command: str) -> tuple[str, ...]:
    """Splits a command as a shell would. One that can't be split is a single word."""
    try:
        return tuple(shlex.split(command))
    except ValueError:
        return (command,)


def command_of(seal: Seal) -> tuple[tuple[str, ...], str | None]:
    """Returns the argument list and the folder. A plain receipt doesn't say where it ran."""
    predicate = seal.predicate
    if predicate.context is None:
        return words_of(predicate.receipt.command), None
    return predicate.entry_command, seal_name(predicate.context.cwd, predicate.context.root)


def describe_command(command: tuple[str, ...], folder: str | None) -> str:
    if folder in (".", None):
        return f"`{shlex.join(command)}`"
    return f"`{shlex.join(command)}` in {folder}"


def run_again(command: tuple[str, ...], folder: str) -> str:
    """Returns the shell line that makes a new receipt."""
    if folder == ".":
        return f"sealcase run -- {shlex.join(command)}"
    return f"(cd {shlex.quote(folder)} && sealcase run -- {shlex.join(command)})"


def is_of_command(seal: Seal, wanted: Requirement) -> bool:
    return command_of(seal) in ((wanted.command, wanted.folder), (wanted.command, None))


def wrong_place(seal: Seal, wanted: Requirement) -> Iterator[Refusal]:
    """Yields a refusal for each of the platform, the host and the runtime that is not the wanted one."""
    receipt = seal.predicate.receipt
    platform = _platform_of(seal)
    for names in wanted.platforms:
        if not any(_names_platform(name, platform) for name in names):
            yield _elsewhere("platform", platform, names)
    if wanted.host and not _matches((receipt.hostname or "").lower(), map(str.lower, wanted.host)):
        yield _elsewhere("host", receipt.hostname, wanted.host)
    # `python 3.12` also stands for `python 3.12.1`, but not for `python 3.120`.
    runtimes = [_runtime(name) + ending for name in wanted.runtime for ending in ("", "[. ]*")]
    if runtimes and not _matches(_runtime(receipt.runtime or ""), runtimes):
        yield _elsewhere("runtime", receipt.runtime, wanted.runtime)


def _matches(stated: str, patterns: Iterable[str]) -> bool:
    # What a receipt doesn't state fits no pattern, not even `*`.
    return bool(stated) and any(fnmatchcase(stated, pattern) for pattern in patterns)


def _platform_of(seal: Seal) -> str:
    context = seal.predicate.context
    if context:
        return f"{context.os} {context.arch}"
    # A plain receipt has a line such as `Linux 6.8.0 x86_64`, whose second word is the release.
    kernel = (seal.predicate.receipt.kernel or "").split()
    return " ".join(kernel[:1] + kernel[2:])


def _names_platform(name: str, platform: str) -> bool:
    words = _platform_words(name)
    return bool(words) and words <= _platform_words(platform)


def _platform_words(text: str) -> set[str]:
    words = re.findall(r"[^\s/-]+", text.lower().replace("x86-64", "x86_64"))
    return {_ALIASES.get(word, word) for word in words}


def _runtime(text: str) -> str:
    """Spells a runtime in one way: `Node v22` becomes `node 22`."""
    return re.sub(r"\bv(?=\d)", "", text.strip().lower())


def _elsewhere(what: str, got: str | None, wanted: tuple[str, ...]) -> Refusal:
    return Refusal(Exit.WRONG_PLACE, f"Its {what} is {got or 'not stated'}, and {' or '.join(wanted)} is required.")
