"""Tells which shell commands just describe a folder or the machine, and which print lines in no fixed order."""

import re
import shlex
from collections.abc import Iterator
from itertools import groupby

Words = list[str]
Pipeline = list[Words]

_DESCRIBING = frozenset("ls find fd tree du df stat ps pgrep free uptime uname nproc lscpu hostname whoami id".split())
_ACTING_OPTIONS = frozenset("-exec -execdir -ok -okdir -delete --exec --exec-batch".split())
_SILENT = frozenset("cd pwd echo true".split())
# Each with the operands that it may have. A further one would be a file to read.
_FILTERS = {"head": 0, "tail": 0, "sort": 0, "uniq": 0, "wc": 0, "cat": 0, "nl": 0, "column": 0}
_FILTERS |= {"grep": 1, "egrep": 1, "sed": 1, "awk": 1, "cut": 1, "tr": 2}
_READS_FILES = re.compile(r"-[a-zA-Z]*[rRf].*|--(?:dereference-)?recursive|--file.*")
_OPERATORS = ";&|\n<>()"
_HARMLESS_REDIRECTION = re.compile(r"(?:\d|&)?>>? ?(?:/dev/null|&\d)")

_LONG_ROW = re.compile(
    r"^([-dlcbps])[-rwxsStT]{9}[.+@]? +\d+ .*? (?:\w{3} +\d\d? +(?:\d\d:\d\d|\d{4})|\d{4}-\d\d-\d\d \d\d:\d\d) ",
    re.MULTILINE,
)
_TOTAL = re.compile(r"^total [\d.,]+[KMG]?\n", re.MULTILINE)
_SIZE_ROW = re.compile(r"^[\d.,]+[KMG]?\t", re.MULTILINE)
_UNSEALED_PATH = re.compile(r"^(?:\S*/)?(?:\.git|__pycache__)/\S*(?:\n|\Z)", re.MULTILINE)
_FOUND_IN_FILE = re.compile(r"[^\s:]+(?::|-\d+-|\Z)")


def is_listing(command: str) -> bool:
    """Tells whether all that a command line prints is such a description."""
    pipelines = [pipeline for pipeline in _pipelines(command) if not _is_silent(pipeline)]
    return bool(pipelines) and all(map(_describes, pipelines))


def without_listed_details(command: str, output: str) -> str:
    """For a line that lists a folder among other things: takes out sizes, times, owners and git's own files."""
    programs = {pipeline[0][0] for pipeline in _pipelines(command) if _describes(pipeline)}
    if "ls" in programs:
        output = _LONG_ROW.sub(r"\1 ", _TOTAL.sub("", output))
    if "du" in programs:
        output = _SIZE_ROW.sub("", output)
    if programs & {"find", "du"}:
        output = _UNSEALED_PATH.sub("", output)
    return output


def in_search_order(command: str, output: str) -> str:
    """Sorts what ripgrep found by file. Its threads print each file's lines whenever they are done."""
    if not any(pipeline[0][0] == "rg" for pipeline in _pipelines(command)):
        return output
    lines: list[str] = []
    # Ripgrep puts `--` between files, so there is none after whichever came last.
    unparted = (line for line in output.split("\n") if line != "--")
    for are_findings, run in groupby(unparted, key=lambda line: bool(_FOUND_IN_FILE.match(line))):
        found = list(run)
        if are_findings:
            found.sort(key=lambda line: line.partition(":")[0])
        lines += found
    return "\n".join(lines)


def with_complaints_last(command: str, output: str) -> str:
    """Moves lines such as `grep: …` to the end. They went to standard error, which an agent reads beside the output."""
    prefixes = tuple(f"{words[0]}: " for pipeline in _pipelines(command) for words in pipeline)
    return "\n".join(sorted(output.split("\n"), key=lambda line: line.startswith(prefixes)))


def _pipelines(command: str) -> list[Pipeline]:
    """Splits a command line. One that substitutes, redirects or groups commands is not understood, and has none."""
    command = _HARMLESS_REDIRECTION.sub(" ", command)
    if "$(" in command or "`" in command:
        return []
    pipelines: list[Pipeline] = [[[]]]
    try:
        for token, is_operator in _tokens(command):
            if not is_operator:
                pipelines[-1][-1].append(token)
            elif token == "|":
                pipelines[-1].append([])
            elif token.strip("\n") in ("", ";", "&&", "||"):
                pipelines.append([[]])
            else:
                return []
    except ValueError:
        return []
    pipelines = [pipeline for pipeline in pipelines if pipeline != [[]]]
    match pipelines:
        case [[["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", script]]]:
            return _pipelines(script)
    return pipelines if all(map(all, pipelines)) else []


def _tokens(command: str) -> Iterator[tuple[str, bool]]:
    # An escaped bracket, as `find` takes them, must not pass for an operator.
    lexer = shlex.shlex(re.sub(r"\\([()])|'([()])'", "-bracket", command), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    lexer.commenters = ""
    for token in lexer:
        yield token, bool(token) and not token.strip(_OPERATORS)


def _is_silent(pipeline: Pipeline) -> bool:
    """Tells whether a command prints only what its own words say."""
    return len(pipeline) == 1 and pipeline[0][0] in _SILENT and not any("$" in word for word in pipeline[0])


def _describes(pipeline: Pipeline) -> bool:
    (program, *arguments), *filters = pipeline
    if program == "rg":
        describes = "--files" in arguments
    elif program == "fd":
        describes = {"-x", "-X", *_ACTING_OPTIONS}.isdisjoint(arguments)
    else:
        describes = program in _DESCRIBING and _ACTING_OPTIONS.isdisjoint(arguments)
    return describes and all(map(_is_filter, filters))


def _is_filter(words: Words) -> bool:
    program, *arguments = words
    if program.endswith("grep") and any(map(_READS_FILES.fullmatch, arguments)):
        return False
    if program == "awk" and re.search("system|getline", " ".join(arguments)):
        return False
    operands = [word for word in arguments if not re.fullmatch(r"-.*|\+?\d+", word)]
    return len(operands) <= _FILTERS.get(program, -1)
