"""The only shortcuts that the command takes for speed. Each is worth over 5% of sealing a short command.

Agents seal many commands that take less time than our own start, and they wait for each.
"""

import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import NoReturn


def pass_over_lookup() -> None:
    """Ends `hook tool` at once if it reports a lookup, as it mostly does. Otherwise its input is left to be read."""
    from sealcase.agents.payloads import parse_payload

    # The command itself reports an input that can't be read.
    with suppress(OSError, ValueError, RecursionError), open(0, "rb", closefd=False) as stdin:
        data = stdin.read()
        sys.stdin = io.TextIOWrapper(io.BytesIO(data))
        if parse_payload(data).is_of_lookup:
            os.write(1, b"{}\n")
            os._exit(0)


def import_msgspec_alone() -> None:
    """Keeps msgspec from loading `typing_extensions` and `inspect`. It does so wherever they are, and needs neither."""
    if "typing_extensions" not in sys.modules:
        # An entry of None makes the import fail as if the package were missing.
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        import_module("msgspec")
        del sys.modules["typing_extensions"]


def run_without_tidying(main: Callable[[], int]) -> NoReturn:
    """Neither collects garbage nor tears the interpreter down. `main` must make few cycles, and close its files."""
    gc.disable()
    os._exit(main())
