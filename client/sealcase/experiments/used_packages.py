"""Carries over to today's Python environments which packages a sealed run used, and its spare copies of them."""

from collections.abc import Mapping

from msgspec.structs import replace

from sealcase.format.predicate import EnvSnapshot, Package, PythonEnvironment
from sealcase.recording.matching.volatile import relocate


def used_as_before(today: EnvSnapshot, sealed: EnvSnapshot, to_here: Mapping[str, str]) -> EnvSnapshot:
    """Counts as used only the packages that the sealed run used, unless one of those has changed its version.

    Without a trace every package counts as used, and one that no index has would block the replay.
    """
    pythons = []
    for python in today.pythons:
        used = _used_in(python, sealed, to_here)
        if any(package.version != used[package.name].version for package in python.packages if package.name in used):
            return today
        packages = tuple(_as_before(package, used.get(package.name)) for package in python.packages)
        pythons.append(replace(python, packages=packages))
    return replace(today, pythons=tuple(pythons))


def _used_in(python: PythonEnvironment, sealed: EnvSnapshot, to_here: Mapping[str, str]) -> dict[str, Package]:
    """Returns what the run used of the environment that stood in this one's place, or of any if none did."""
    same_place = [old for old in sealed.pythons if relocate(old.prefix, to_here) == python.prefix]
    return {package.name: package for old in same_place or sealed.pythons for package in old.packages if package.used}


def _as_before(package: Package, before: Package | None) -> Package:
    if before is None:
        return replace(package, used=False)
    package = replace(package, used=True)
    if before.source == package.source == "index":
        return before
    # The spare copy of an unedited package is what the index gives, so any edits may be laid over it.
    if (before.source, package.source) == ("index", "patched"):
        return replace(package, spare=before.files)
    # That of an edited one holds its edits too.
    if before == replace(package, spare=before.spare):
        return before
    return package
