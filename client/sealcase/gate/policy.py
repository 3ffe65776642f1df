"""The `[gate]` table of `sealcase.toml`, and what it asks of a change.

A flag can add to what a policy asks, but never take from it. A misspelt key is refused, since it would silently ask
for less than its writer meant.
"""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from sealcase.errors import FormatError, UsageError
from sealcase.format.envelope import PublicKey
from sealcase.format.log.checkpoint import LogKey
from sealcase.format.paths import check_path
from sealcase.format.places import matcher
from sealcase.format.text import from_os
from sealcase.project_file import PROJECT_FILE, CompareRules, parse_document, parse_table

LEVELS = ("unsigned", "signed", "witnessed")

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NOT_EMPTY = ("keys", "platform", "host", "runtime")
_LISTS = (*_NOT_EMPTY, "may_change", "may_use", "packages", "variables")
_Texts = tuple[str, ...] | str | None


class _Terms(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Holds what `[gate]` sets for every rule, and a rule for itself."""

    require: Literal["unsigned", "signed", "witnessed"] | None = None
    keys: _Texts = None
    same_commit: bool | None = None
    max_age: str | None = None
    platform: _Texts = None
    host: _Texts = None
    runtime: _Texts = None
    min_tests: Annotated[int, Meta(ge=0)] | None = None
    may_change: _Texts = None
    may_use: _Texts = None
    packages: _Texts = None
    variables: _Texts = None
    may_ignore_stdout: bool | None = None
    may_replay: bool | None = None


class _Rule(_Terms, frozen=True, kw_only=True):
    """Holds a `[[gate.rule]]` as it is written."""

    command: str | tuple[str, ...]
    folder: str = "."
    paths: _Texts = None


class _Table(_Terms, frozen=True, kw_only=True):
    """Holds `[gate]` as it is written."""

    log_key: str | None = None
    rule: tuple[_Rule, ...] = ()


class Requirement(Struct, frozen=True, kw_only=True):
    """Names one command that must have passed, and on what terms. `docs/reference/gate.md` describes each."""

    command: tuple[str, ...]
    folder: str = "."
    paths: tuple[str, ...] | None = None
    require: str = ""
    keys: frozenset[str] | None = None
    same_commit: bool = True
    max_age: int | None = None
    platforms: tuple[tuple[str, ...], ...] = ()
    """One name of each group must fit."""
    host: tuple[str, ...] = ()
    runtime: tuple[str, ...] = ()
    min_tests: int = 0
    may_change: tuple[str, ...] = ()
    may_use: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    may_ignore_stdout: bool = False
    may_replay: bool = False


class Policy(Struct, frozen=True, kw_only=True):
    """Holds a project's rules. `terms` apply to a command that has no rule."""

    terms: Requirement = Requirement(command=())
    rules: tuple[Requirement, ...] = ()
    log_key: LogKey | None = None
    compare: CompareRules = CompareRules()
    sealignore: tuple[str, ...] = ()


class Flags(Struct, frozen=True, kw_only=True):
    """Holds what the command line adds to a policy."""

    command: tuple[str, ...] | None = None
    platform: str | None = None
    require: str | None = None


def parse_policy(text: str | None, sealignore: Sequence[str] = ()) -> Policy:
    """Reads the policy from the text of `sealcase.toml`, which is None if there is no such file."""
    table = parse_table(text, "gate", _Table)
    for name in parse_document(text):
        if name in _Table.__struct_fields__:
            raise UsageError(f"{PROJECT_FILE}: `{name}` belongs under [gate].")
        if name != "gate" and name.lower() in ("gate", "gates", "policy"):
            raise UsageError(f"{PROJECT_FILE}: `{name}` is not read: write it as [gate].")
    try:
        terms = _with_terms(Requirement(command=()), table, "gate")
        rules = tuple(_rule(terms, rule, f"gate.rule[{index}]") for index, rule in enumerate(table.rule))
        log_key = None if table.log_key is None else LogKey.parse(table.log_key, "gate.log_key")
    except FormatError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}") from None
    compare = parse_table(text, "compare", CompareRules)
    return Policy(terms=terms, rules=rules, log_key=log_key, compare=compare, sealignore=tuple(sealignore))


def command_option(text: str | None) -> tuple[str, ...] | None:
    """Returns the argument list that `--command` gives, if it was given."""
    if text is None:
        return None
    try:
        return _split_command(text, "--command")
    except FormatError as error:
        raise UsageError(f"{error}.") from None


def shell_problem(command: Sequence[str]) -> str | None:
    """Says why a rule can't hold this command, if it was written for a shell."""
    operators = sorted({"&&", "||", "|", ">"}.intersection(command))
    if not operators:
        return None
    return f"no shell runs it, so {operators[0]} would be an argument. Write a rule for each, or sh -c '…'"


def _split_command(text: str, field: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise FormatError(f"can't be split as a shell would: {str(error).lower()}", field=field) from None
    if not words:
        raise FormatError("is empty", field=field)
    return tuple(map(from_os, words))


def requirements(policy: Policy, flags: Flags, changed: Collection[str] | None) -> list[Requirement]:
    """Returns what must have passed, given the paths that have changed.

    `changed` is None when there is no base to compare with, and then no path can be ruled out.
    """
    if flags.command is None and not policy.rules:
        raise UsageError(
            f"name the command with --command, or add a [[gate.rule]] to {PROJECT_FILE}: `sealcase init` writes one."
        )
    wanted = [rule for rule in policy.rules if _applies(rule, changed)]
    if flags.command is not None:
        named = [rule for rule in policy.rules if rule.command == flags.command]
        if not named:
            named = [structs.replace(policy.terms, command=flags.command)]
        # Against a base, --command adds to the rules. Without one, it picks among them.
        wanted = named if changed is None else [*named, *wanted]
    return list(dict.fromkeys(_with_flags(requirement, flags) for requirement in wanted))


def require_live_rules(rules: Iterable[Requirement], files: Collection[str], earlier: Callable[[], list[str]]) -> None:
    """Refuses a rule whose paths match none of today's files and none of the base's, since it could never apply."""
    for rule in rules:
        if rule.paths is None or any(map(matcher(rule.paths), files)) or any(map(matcher(rule.paths), earlier())):
            continue
        raise UsageError(
            f"{PROJECT_FILE}: the paths of the rule for `{shlex.join(rule.command)}` match no file: "
            f"{', '.join(rule.paths)}.\nWrite them as in .gitignore, which has no {{a,b}}, or remove the rule."
        )


def _applies(rule: Requirement, changed: Collection[str] | None) -> bool:
    # With nothing changed, the base is the change itself, and says nothing of which paths it touched.
    if rule.paths is None or not changed or PROJECT_FILE in changed:
        return True
    return any(map(matcher(rule.paths), changed))


def _with_flags(wanted: Requirement, flags: Flags) -> Requirement:
    levels = [level for level in (wanted.require, flags.require) if level]
    # It is the default, and a list of keys asks for it too.
    if not levels or wanted.keys is not None:
        levels.append("signed")
    platforms = wanted.platforms
    if flags.platform:
        platforms += ((flags.platform,),)
    # Without their paths, two rules that ask the same are equal, and are judged once.
    return structs.replace(wanted, require=max(levels, key=LEVELS.index), platforms=platforms, paths=None)


def _rule(terms: Requirement, rule: _Rule, field: str) -> Requirement:
    folder = _folder(rule.folder, f"{field}.folder")
    paths = None
    if rule.paths is not None:
        paths = _patterns(_texts(rule.paths), f"{field}.paths")
        if not paths:
            problem = "is empty, so the rule would never apply. Leave it out for every path"
            raise FormatError(problem, field=f"{field}.paths")
    command = _command(rule.command, f"{field}.command")
    return _with_terms(structs.replace(terms, command=command, folder=folder, paths=paths), rule, field)


def _folder(given: str, field: str) -> str:
    folder = "/".join(step for step in given.split("/") if step not in ("", "."))
    if given.startswith("/"):
        # As it was written, so that it is refused for being absolute.
        folder = given
    if not folder:
        return "."
    check_path(folder, field, absolute=False)
    return from_os(folder)


def _command(given: str | tuple[str, ...], field: str) -> tuple[str, ...]:
    if not isinstance(given, str):
        return _split_command(shlex.join(given), field)
    command = _split_command(given, field)
    problem = shell_problem(command)
    if problem:
        raise FormatError(problem, field=field)
    return command


def _with_terms(base: Requirement, given: _Terms, field: str) -> Requirement:
    """Returns `base` with each term that a table sets, checked and in the form that the gate uses."""
    terms = {name: getattr(given, name) for name in _Terms.__struct_fields__ if getattr(given, name) is not None}
    for name in terms.keys() & _LISTS:
        terms[name] = _texts(terms[name])
        if name in _NOT_EMPTY and not (terms[name] and all(map(str.strip, terms[name]))):
            raise FormatError("is empty, so nothing could pass. Leave it out instead", field=f"{field}.{name}")
    if "may_change" in terms:
        terms["may_change"] = _patterns(terms["may_change"], f"{field}.may_change")
    if "may_use" in terms:
        # Only checked. Here a leading slash means the machine's root, so `./` must stay.
        _patterns(terms["may_use"], f"{field}.may_use")
    if "keys" in terms:
        terms["keys"] = frozenset(_keyid(key, f"{field}.keys[{index}]") for index, key in enumerate(terms["keys"]))
    if "max_age" in terms:
        terms["max_age"] = _seconds(terms["max_age"], f"{field}.max_age")
    if "platform" in terms:
        terms["platforms"] = (terms.pop("platform"),)
    return structs.replace(base, **terms)


def _texts(given: str | tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(given, str):
        given = (given,)
    return tuple(map(from_os, given))


def _patterns(patterns: tuple[str, ...], field: str) -> tuple[str, ...]:
    """Checks patterns in the syntax of .gitignore, and returns them with a leading `./` as `/`."""
    # Git's syntax has no `./`, and reads a backslash as an escape: either would match nothing, unnoticed.
    for pattern in patterns:
        if not pattern.strip() or pattern.startswith(("#", "../")) or re.search(r"\\[\w*]", pattern):
            raise FormatError(f"{pattern!r} matches no path. Write it as in .gitignore, with /", field=field)
    patterns = tuple(re.sub(r"^\./", "/", pattern) for pattern in patterns)
    try:
        matcher(patterns)
    except ValueError as error:
        raise FormatError(str(error), field=field) from None
    return patterns


def _keyid(text: str, field: str) -> str:
    if re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        return text.strip().lower()
    try:
        return PublicKey.from_pem(text).keyid
    except FormatError:
        raise FormatError("expected a key or its id, as `sealcase key --json` prints them", field=field) from None


def _seconds(text: str, field: str) -> int:
    match = re.fullmatch(r"(\d{1,9}) ?([smhd])", text.strip().lower())
    if match:
        return int(match[1]) * _SECONDS[match[2]]
    raise FormatError(f"expected a span such as 90s, 30m, 12h or 7d, got {text[:60]!r}", field=field)
