"""Builds one Python environment, from an index's wheels and the seal's own copies."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from sealcase.format.predicate import Package
from sealcase.format.report import Cause
from sealcase.format.tree import FILE
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.environments.base_python import BasePython
from sealcase.rerun.environments.cache import Record, site_of
from sealcase.rerun.environments.installer import IndexDown, Installer, Unavailable
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.store.source import BlobSource

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?")
_VERSION = re.compile(r"\d[A-Za-z0-9.!+_-]*")
_RANGE = re.compile(r"(?:(?:[<>]=?|[~=!]=) ?\d[A-Za-z0-9.*!+]*(?: ?, ?|\Z))*")
# A name with such an ending would be read as the path of a file to install.
_ARCHIVE = re.compile(r"\.(?:whl|zip|tar|tgz|tbz2?|txz|tlz|gz|bz2|xz|zst|lz|lzma)\Z", re.IGNORECASE)
# Any file of `bin/` but the interpreter itself.
_SCRIPT = re.compile(r"bin/(?!python[\d.]*\Z)[^/]+")
_SHEBANG = re.compile(rb"\A#!\S*/bin/(?:python|pypy)[\d.]*t?\n")
# This starts the Python that lies beside the script, wherever the environment is put.
_MOVABLE_SHEBANG = b"""#!/bin/sh\n'''exec' "$(dirname -- "$(realpath -- "$0")")/python" "$0" "$@"\n' '''\n"""


class Recipe(Struct, frozen=True, kw_only=True):
    """Holds all that goes into an environment. Its JSON is part of the cache's keys."""

    base: BasePython
    packages: tuple[Package, ...]
    loose_files: str | None = None
    hidden_from_git: bool = True
    resolve: bool = False
    """Whether `packages` may be only some of what is needed, as in a plain seal."""
    shared: bool
    """Whether its files may be linked from uv's cache."""


def follow_recipe(recipe: Recipe, source: BlobSource, cache: Path, folder: Path) -> Record:
    """Builds an environment in `folder`. Raises `Blocked` if a package that the run used can't be had."""
    installer = Installer(cache, str(folder), recipe.base, recipe.shared)
    installer.create()
    lacking, index_was_down = _install(installer, recipe)

    writer = TreeWriter(folder)
    site = f"/{site_of(folder).relative_to(folder)}"
    # uv adds these files to every environment that it makes.
    writer.remove(f"{site}/_virtualenv.py")
    writer.remove(f"{site}/_virtualenv.pth")
    if not recipe.hidden_from_git:
        writer.remove("/.gitignore")
    copied = [package for package in recipe.packages if package.source != "index" or package.name in lacking]
    spares = [package.spare for package in copied if package.name in lacking]
    for tree in filter(None, (recipe.loose_files, *spares, *(package.files for package in copied))):
        _overlay(writer, site, tree, source)
    for package in recipe.packages:
        for name in package.removed:
            if name.startswith("site/"):
                writer.remove(site + name.removeprefix("site"))
    # The cache takes a later change to this folder's time for a changed environment.
    (site_of(folder) / "__pycache__").mkdir(exist_ok=True)
    if recipe.packages:
        installer.compile(site_of(folder))

    message = "{} was sealed but not seen in use. The index didn't give it, so the rerun went without it."
    differences = tuple(
        Cause("environment", package.name, message.format(package.version))
        for package in copied
        if not package.trees and (package.name in lacking or package.source != "patched")
    )
    return Record(differences=differences, lacking=tuple(sorted(lacking)), index_was_down=index_was_down)


def _install(installer: Installer, recipe: Recipe) -> tuple[set[str], bool]:
    """Installs the pins. Returns those that the index didn't give but the rerun can do without, and if it was down."""
    pinned = {package.name: package for package in recipe.packages if package.source in ("index", "patched")}
    requirements = {}
    for name, package in pinned.items():
        if requirement := _requirement(package, recipe.resolve):
            requirements[name] = requirement
    invalid = sorted(pinned.keys() - requirements.keys())
    _block_if_needed([pinned[name] for name in invalid], "It is not a name and version that an index can give.")
    resolve = recipe.resolve
    while True:
        try:
            installer.install(requirements, resolve=resolve)
            return pinned.keys() - requirements.keys(), False
        except IndexDown:
            if any(_is_needed(pinned[name]) for name in requirements):
                raise
            return set(pinned), True
        except Unavailable as error:
            if resolve:
                # Pins that contradict each other may all the same be what was installed.
                resolve = False
                continue
            if error.name is None:
                raise Blocked(Cause("environment", "deps", f"The packages can't be installed: {error}")) from None
            _block_if_needed([pinned[error.name]], "The index has no wheel of it for this Python and platform.")
            del requirements[error.name]


def _requirement(package: Package, may_be_range: bool) -> str | None:
    """Returns a line for uv, or None if the sealed text could mean anything but a package of the index."""
    if not _NAME.fullmatch(package.name) or _ARCHIVE.search(package.name) or _ARCHIVE.search(package.version):
        return None
    if _VERSION.fullmatch(package.version):
        return f"{package.name}=={package.version}"
    if may_be_range and _RANGE.fullmatch(package.version):
        return package.name + package.version
    return None


def _is_needed(package: Package) -> bool:
    """Tells whether the index must give a package: the run used it, and the seal has no whole copy."""
    spare = package.files if package.source == "index" else package.spare
    return package.used and spare is None


def _block_if_needed(packages: Sequence[Package], problem: str) -> None:
    advice = f"{problem} Add it as a wheel to this machine's package index."
    needed = list(filter(_is_needed, packages))
    if needed:
        raise Blocked(*(Cause("environment", pin.name, f"{pin.version} was sealed. {advice}") for pin in needed))


def _overlay(writer: TreeWriter, site: str, tree: str, source: BlobSource) -> None:
    """Writes a sealed tree's files below `site/` and `bin/` over those of the environment."""
    files = {name: entry for name, entry in source.listing(tree).items() if entry.kind == FILE}
    modules = {site + name.removeprefix("site"): entry for name, entry in files.items() if name.startswith("site/")}
    writer.write_entries(modules, source, replace=True)
    for name, entry in files.items():
        if _SCRIPT.fullmatch(name):
            script = _SHEBANG.sub(lambda _: _MOVABLE_SHEBANG, source.read(entry.ref))
            writer.write_file(f"/{name}", [script], entry.mode, replace=True)
