"""Says which commands a session seals, as shell functions: a lookup must not wait for Python to start.

A pattern is the first words of a command, with the program's name in place of its path. `*` stands for any text.
"""

import posixpath
import shlex
from collections.abc import Iterable, Sequence

from sealcase.project_file import SessionSettings

_PROGRAMS = (
    "python python2* python3* pypy* pytest py.test tox nox coverage ruff mypy pyright flake8 pylint "
    "node npx tsx ts-node jest vitest mocha playwright tsc eslint ruby rspec rake php phpunit prove Rscript julia "
    "make gmake cmake ctest ninja meson bazel just mvn gradle sbt java javac rustc cc c++ gcc g++ clang clang++ "
    "sh bash zsh *.sh *.py"
).split()
_SUBCOMMANDS = {
    "npm pnpm yarn bun": "test t run run-script exec build lint",
    "uv poetry pipenv pdm hatch pixi": "run test build",
    "cargo": "test nextest build run check clippy bench",
    "go": "test build run vet generate",
    "deno dotnet swift zig mix": "test build run compile",
    "bundle": "exec",
}
_SEALED = (
    *_PROGRAMS,
    *(f"{tool} {word}" for tools, words in _SUBCOMMANDS.items() for tool in tools.split() for word in words.split()),
)
_SKIPPED = (
    # These only describe a program.
    *("* --version", "* -version", "* --help", "* -h", "python* -V", "node -v", "ruby -v", "php -v", "make -v"),
    *("python* -m pip", "python* -m venv", "python* -m json.tool"),
    # These don't end by themselves.
    *("* --watch", "* --stdio", "* run dev", "* run start", "* run serve", "* run watch", "* runserver"),
    *("python* -m http.server", "npx *mcp*", "npx *modelcontextprotocol*"),
    # The inner shell seals the line's programs one by one.
    *("sh -*c", "bash -*c", "zsh -*c"),
)


def shell_functions(settings: SessionSettings, gated: Sequence[Sequence[str]], root: str) -> str:
    """Returns `__sealcase_knows PROGRAM`, which is quick, and `__sealcase_wants PROGRAM ARGUMENT…`, which decides.

    `gated` holds the commands of the project's policy.
    """
    asked = [*map(str.split, settings.seal), *gated]
    scripts = f"{shlex.quote(root)}/* | [!/]*/*"
    names = map(_glob, sorted(program_globs(settings, gated)))
    return f"""\
__sealcase_knows() {{
    case $1 in {scripts}) return 0 ;; esac
    case ${{1##*/}} in {" | ".join(names)}) return 0 ;; esac
    return 1
}}

__sealcase_wants() {{
    __sealcase_program=$1
    shift
    case "${{__sealcase_program##*/}} $* " in
        {_any_of(map(str.split, ("sealcase", "* -m sealcase", *settings.skip)))}) return 1 ;;
        {_any_of(asked)}) return 0 ;;
        {_any_of(map(str.split, _SKIPPED))}) return 1 ;;
        {_any_of(map(str.split, _SEALED))}) return 0 ;;
    esac
    case $__sealcase_program in
        */bin/pip | */bin/pip3) return 1 ;;
        {scripts}) return 0 ;;
    esac
    return 1
}}
"""


def program_globs(settings: SessionSettings, gated: Iterable[Sequence[str]]) -> set[str]:
    """Returns patterns for the names of all the programs that may be sealed."""
    return {posixpath.basename(words[0]) for words in (*map(str.split, (*settings.seal, *_SEALED)), *gated)}


def _any_of(patterns: Iterable[Sequence[str]]) -> str:
    """Returns a `case` pattern for a line that begins with any of these. No line is empty, so `''` matches none."""
    lines = (" ".join((posixpath.basename(program), *arguments)) for program, *arguments in patterns)
    return " | ".join(_glob(f"{line} *") for line in lines) or "''"


def _glob(text: str) -> str:
    return "*".join(shlex.quote(part) if part else "" for part in text.split("*"))
