"""Reads from a test runner's arguments which tests it was told to run.

That lets `pytest` answer for an earlier `pytest tests/test_cart.py`, and not the other way round. An argument that we
don't know may leave tests out, so it counts as a filter.
"""

import os
import re

from msgspec import Struct

from sealcase.capture.trace.runner_watch import RunnerProcess
from sealcase.format.text import to_os

# These change what is printed, how soon a failing run stops, or how many processes it takes.
_KEEPS_ALL = (
    r"-[qvsxlb]+|-r[fEsxXpPaAw]+|-n(?:auto|\d+)|-race|-cover|--"
    r"|--(?:quiet|verbose|silent|exitfirst|failfast|bail|showlocals|no-header|disable-warnings|no-colou?r|colou?rs?"
    r"|ci|run|runInBand|coverage|no-cov|nocapture|test|watch=false|watchAll=false)"
)
_KEEPS_ALL_WITH_VALUE = (
    r"-n|-p|-W|-timeout|--(?:tb|color|maxfail|durations|timeout|cov|cov-report|junit-?xml|reporter|format|test-threads)"
    r"|--test-(?:reporter|reporter-destination|concurrency|timeout)|-(?:count|coverprofile|covermode|parallel)"
)
_FILTERS_WITH_VALUE = r"-[kmt]|-run|--(?:grep|deselect|ignore|testNamePattern|test-name-pattern)"
# A variable mostly holds options that are no concern of tests, such as `-mod=mod`. So there only these count.
_ADDED_FILTER = (
    r"(?:^|\s)(?:-[km]\b|-(?:run|skip|short)\b|--(?:deselect|ignore|lf|last-failed|sw|test-\w+-pattern|test-only))"
)
_SUBCOMMANDS = {"go": "test", "vitest": "run", "unittest": "discover"}
_MAX_PATHS = 20


class Scope(Struct, frozen=True):
    paths: tuple[str, ...]
    """Absolute. There are none if we can't tell where its tests lay."""
    is_filtered: bool


def scope_of(process: RunnerProcess) -> Scope:
    arguments = _own_arguments(process)
    if arguments is None:
        # In `node test/cart.js`, the script is the tests, or is what a wider run would find.
        if process.runner == "node" and process.loaded:
            return Scope((process.loaded,), is_filtered=True)
        return Scope((), is_filtered=False)
    paths: list[str] = []
    is_filtered = re.search(_ADDED_FILTER, process.added_options) is not None
    takes_value = False
    for argument in arguments:
        # Some values may be left out, as that of `--cov`.
        is_value = takes_value and not argument.startswith("-")
        takes_value = False
        option, has_value, _ = argument.partition("=")
        if is_value or re.fullmatch(_KEEPS_ALL, argument) or argument == _SUBCOMMANDS.get(process.runner):
            continue
        if re.fullmatch(f"{_KEEPS_ALL_WITH_VALUE}|{_FILTERS_WITH_VALUE}", option):
            is_filtered |= bool(re.fullmatch(_FILTERS_WITH_VALUE, option))
            takes_value = not has_value
            continue
        if option in ("-tags", "--tags"):
            # Go's tags bring in tests that a run without them lacks, however wide it is.
            return Scope((), is_filtered=False)
        if argument.startswith("-"):
            # What follows may be its value, as in `--rootdir tests`, and so no longer says where the tests are.
            paths = [process.folder]
            is_filtered = True
            break
        name, names_a_test, _ = argument.partition("::")
        path = os.path.normpath(os.path.join(process.folder, name.removesuffix("...")))
        if os.path.exists(to_os(path)):
            is_package = process.runner == "go" and not name.endswith(("...", ".go"))
            paths.append(_package(path) if is_package else path)
            is_filtered |= bool(names_a_test)
        else:
            paths.append(process.folder)
            is_filtered = True
    if process.runner == "cargo":
        # Each of Cargo's test programs is a run of its own.
        return Scope((process.program,), is_filtered or bool(paths))
    if process.runner == "go" and not paths:
        paths = [_package(process.folder)]
    if len(paths) > _MAX_PATHS:
        return Scope((), is_filtered=False)
    return Scope(tuple(dict.fromkeys(paths or [process.folder])), is_filtered)


def _package(folder: str) -> str:
    """To Go, a folder is one package, and only `folder/...` takes in those below it."""
    return f"{folder}/*.go"


def _own_arguments(process: RunnerProcess) -> list[str] | None:
    """Returns the arguments after the runner's name, or None if a script of the project's started the tests."""
    if not process.is_certain:
        return None
    if process.runner in ("go", "cargo", "node"):
        return process.arguments[1:]
    for position, argument in enumerate(process.arguments):
        if os.path.basename(argument).partition(".")[0] == process.runner:
            return process.arguments[position + 1 :]
    return None
