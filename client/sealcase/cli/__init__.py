"""The `sealcase` command. Each subcommand is a module in `commands/`, imported only when it is called."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from sealcase._version import __version__
from sealcase.cli import shortcuts
from sealcase.errors import SealcaseError, UsageError

USAGE_ERROR = 64
OWN_FAILURE = 125

COMMANDS = {
    "run": "Run a command and seal it.",
    "session": "Start a coding agent, and seal its tests, builds and scripts one by one.",
    "hook": "Answer a coding agent's hook. `init --agent` puts this into its settings.",
    "list": "List the seals in the local store.",
    "show": "Show one seal.",
    "verify": "Check a seal's or a bundle's signature and hashes.",
    "check": "Judge whether a receipt shows that a command passed on today's files.",
    "restore": "Write a seal's workspace, as it was before the run, into a folder.",
    "rerun": "Run a sealed command again in a throwaway copy, and compare.",
    "shell": "Open a shell, or run a command, in a rerun's sandbox as it stood before the run.",
    "replay": "Run today's code against a seal's recording, and compare.",
    "fork": "Follow a recording up to a step, change something, and go live.",
    "steps": "Show a recording, step by step.",
    "suite": "Check the recorded incidents that sealcase.toml lists.",
    "diff": "Show what differs between two seals, by layer.",
    "find": "Find the runs that made or read a file.",
    "push": "Send the seals that the server doesn't have yet.",
    "pull": "Fetch a seal and its files from the server.",
    "export": "Write a seal and its files as one bundle.",
    "import": "Add a bundle to the local store.",
    "key": "Print this machine's public key.",
    "log": "Check the server's log against the one seen before, and print its key.",
    "init": "Write a starting policy, a contract for agents and a workflow, or connect an agent.",
    "doctor": "Say what this machine can capture and isolate.",
    "gc": "Trim the local store.",
}


class _Parser(argparse.ArgumentParser):
    """Raises on a usage error, where argparse would exit 2, which the sealed command might too."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


def parser_for(name: str) -> argparse.ArgumentParser:
    parser = _Parser(prog=f"sealcase {name}", description=COMMANDS[name], allow_abbrev=False)
    # `import` is a keyword, and can't be a module's name.
    module = import_module(f"sealcase.cli.commands.{name.replace('import', 'import_')}")
    module.configure(parser)
    parser.add_argument("--json", action="store_true", help="report as JSON")
    parser.add_argument("--verbose", action="store_true", help="show a traceback with our own failures")
    parser.set_defaults(main=module.main)
    return parser


def _overview() -> str:
    commands = "".join(f"  {name:<9}{summary}\n" for name, summary in COMMANDS.items())
    return (
        f"usage: sealcase COMMAND [options]\n\nSeal a command's run as evidence, and rerun it.\n\n{commands}\n"
        "SEAL is an id, the start of one, or `last`. Each command has its own --help."
    )


def _dispatch(words: Sequence[str]) -> int:
    match words:
        case ["help", name] if name in COMMANDS:
            return _run_command(name, ["--help"])
        case [name, *options] if name in COMMANDS:
            return _run_command(name, options)
        case ["-h" | "--help" | "help", *_]:
            print(_overview())
        case ["--version"]:
            print(f"sealcase {__version__}")
        case [name, *_]:
            raise UsageError(f"{name!r} is not a command.\n\n{_overview()}")
        case _:
            raise UsageError(f"name a command.\n\n{_overview()}")
    return 0


def _run_command(name: str, words: list[str]) -> int:
    parser = parser_for(name)
    if name in ("replay", "shell") and "--" in words:
        # argparse can't take a command after both a positional argument and options.
        end = words.index("--")
        arguments = parser.parse_args(words[:end])
        arguments.command = words[end + 1 :]
    else:
        arguments = parser.parse_args(words)
    code: int = arguments.main(arguments)
    return code


def program() -> NoReturn:
    """Runs the installed command, and exits."""
    if sys.getfilesystemencoding() != "utf-8":
        # Names are sealed as bytes, which only UTF-8 mode hands us unchanged in every locale.
        os.execv(sys.executable, [sys.executable, "-P", "-X", "utf8", "-m", "sealcase", *sys.argv[1:]])
    shortcuts.import_msgspec_alone()
    # With `--record`, the proxy lives as long as the command, and its garbage would pile up.
    if sys.argv[1:2] == ["run"] and "--record" not in sys.argv:
        shortcuts.run_without_tidying(main)
    sys.exit(main())


def main(words: Sequence[str] | None = None) -> int:
    # This loads msgspec, which `program` must be able to do first.
    from sealcase.cli.terminal import prepare_streams, say

    if words is None:
        words = sys.argv[1:]
    prepare_streams()
    try:
        code = _dispatch(words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except Exception as error:
        say(explained(error, verbose="--verbose" in words))
        return USAGE_ERROR if isinstance(error, UsageError) else OWN_FAILURE
    return code


def explained(error: Exception, *, verbose: bool = False) -> str:
    """Returns an error in words. With `verbose`, it first prints the traceback."""
    if verbose:
        sys.excepthook(type(error), error, error.__traceback__)
    if isinstance(error, SealcaseError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        if error.filename:
            return f"{error.filename}: {error.strerror}."
        return f"{error.strerror}."
    return f"{type(error).__name__}: {error}\nAdd --verbose to see where this happened."
