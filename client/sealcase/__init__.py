"""Seal a command's run as evidence, and rerun it. Only the names in `__all__` are public."""

from sealcase._version import __version__

__all__ = ["__version__"]
