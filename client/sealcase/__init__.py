"""Seal a command's run as evidence, and rerun it. Only the names in `__all__` are public."""

from sealcase._version import __version__

# Type checkers take this name for true, and `typing` itself is slow to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from sealcase.recording.block import record
    from sealcase.recording.tools import ReplayMiss, tool

__all__ = ["ReplayMiss", "__version__", "record", "tool"]

_LAZY = {"ReplayMiss": "recording.tools", "record": "recording.block", "tool": "recording.tools"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'sealcase' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"sealcase.{_LAZY[name]}"), name)
