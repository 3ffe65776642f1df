"""Seal a command's run as evidence, and rerun it. Only the names in `__all__` are public."""

from sealcase._version import __version__

# Type checkers know this name. Importing it from `typing` would slow the hook that follows each of an agent's lookups.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from sealcase.api import Client, NotSealed, Run
    from sealcase.errors import SealcaseError
    from sealcase.format.counts import TestCounts
    from sealcase.format.predicate import Artifact, FileRef, Gap
    from sealcase.format.report import Cause, Output, Report
    from sealcase.recording.sdk.block import record
    from sealcase.recording.sdk.tools import ReplayMiss, tool
    from sealcase.rerun.compare.seal_diff import Difference

__all__ = [
    "Artifact",
    "Cause",
    "Client",
    "Difference",
    "FileRef",
    "Gap",
    "NotSealed",
    "Output",
    "ReplayMiss",
    "Report",
    "Run",
    "SealcaseError",
    "TestCounts",
    "__version__",
    "record",
    "tool",
]

# Each name is loaded when it is first used, since every `sealcase` command and pytest run imports this package.
_MODULES = {
    "api": "Client NotSealed Run",
    "errors": "SealcaseError",
    "format.counts": "TestCounts",
    "format.predicate": "Artifact FileRef Gap",
    "format.report": "Cause Output Report",
    "recording.sdk.block": "record",
    "recording.sdk.tools": "ReplayMiss tool",
    "rerun.compare.seal_diff": "Difference",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"sealcase.{module}"), name)
    raise AttributeError(f"module 'sealcase' has no attribute {name!r}")
