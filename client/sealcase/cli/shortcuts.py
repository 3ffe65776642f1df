"""The only shortcuts that the command takes for speed. Each is worth over 5% of sealing a short command.

Agents seal many commands that take less time than our own start, and they wait for each.
"""

import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn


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
