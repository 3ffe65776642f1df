"""Decides which Python environments a run needs and where each is to lie, and takes them from the cache."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, structs

from sealcase.format.paths import is_within
from sealcase.format.places import SYSTEM_FOLDERS
from sealcase.format.predicate import Context, Package, PythonEnvironment
from sealcase.format.report import Cause
from sealcase.format.seal import Seal
from sealcase.format.text import from_os
from sealcase.rerun.environments.base_python import BasePython, find_python, is_version
from sealcase.rerun.environments.cache import Record, cached
from sealcase.rerun.environments.recipe import Recipe, follow_recipe
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.sealed_run import SealedRun
from sealcase.store.source import BlobSource

_MAX_ENVIRONMENTS = 16
_FEW_UNUSED = 25


class Environment(Struct, frozen=True):
    """Describes a rebuilt Python environment."""

    sealed: PythonEnvironment | None
    """None for a plain seal, which lists only versions."""
    base: BasePython
    folder: Path
    """Where it lies in the cache."""
    path: str
    """Where it lies among the sealed paths."""
    differences: tuple[Cause, ...]
    copied: tuple[str, ...]
    """The pins that were taken from the seal, because the index could not give them."""


def build_environments(
    run: SealedRun, source: BlobSource, options: RerunOptions, *, read_only: bool, same_code: bool
) -> list[Environment]:
    """Returns each Python environment of a run, building those that the cache lacks."""
    wanted = list(_recipes(run.seal, shared=read_only, same_code=same_code))
    bases = {from_os(recipe.base.prefix) for _, _, recipe in wanted}
    environments = []
    for number, (sealed, version, recipe) in enumerate(wanted):
        folder, record = _from_cache(recipe, source, options)
        path = f"/.sealcase/python{number}"
        if sealed and _can_lie_where_it_was(sealed, run.context, bases):
            path = sealed.prefix
        differences = record.differences
        if version and not is_version(recipe.base.version, version):
            other_python = Cause("environment", "python", f"{version} was sealed, {recipe.base.version} ran")
            differences = (other_python, *differences)
        copied = tuple(package.name for package in recipe.packages if package.name in record.lacking and package.trees)
        environments.append(Environment(sealed, recipe.base, folder, path, differences, copied))
    return environments


def _from_cache(recipe: Recipe, source: BlobSource, options: RerunOptions) -> tuple[Path, Record]:
    def build(folder: Path) -> Record:
        if options.progress:
            size = f"{len(recipe.packages):,} packages"
            options.progress(f"Building an environment of Python {recipe.base.version} and {size}")
        return follow_recipe(recipe, source, options.cache, folder)

    # Which packages a run used matters only when one is unavailable, so runs that use different ones share a build.
    pins = [
        (pin.name, pin.version, pin.source, pin.source != "index" and pin.files, pin.removed) for pin in recipe.packages
    ]
    rest = (structs.replace(recipe, packages=()), os.stat(recipe.base.executable).st_mtime_ns)
    return cached(options.cache, (rest, pins), (rest, recipe.packages), build)


def _recipes(
    seal: Seal, *, shared: bool, same_code: bool
) -> Iterator[tuple[PythonEnvironment | None, str | None, Recipe]]:
    """Yields each sealed environment with its version of Python, and the recipe for it."""
    snapshot = seal.predicate.env_snapshot
    for python in snapshot.pythons[:_MAX_ENVIRONMENTS]:
        packages = tuple(package for package in python.packages if package.used)
        # A system's own Python has whatever anyone installed. A small environment is built whole, to serve many runs.
        is_large = len(python.packages) - len(packages) > _FEW_UNUSED
        if python.virtual and not (same_code and is_large):
            packages = python.packages
        recipe = Recipe(
            base=find_python(python.version, python.implementation),
            packages=packages,
            loose_files=python.loose_files,
            hidden_from_git=python.hidden_from_git,
            shared=shared,
        )
        yield python, python.version, recipe
    may_use_python = snapshot.python_version or not snapshot.runtime or "python" in snapshot.runtime.lower()
    if seal.kind == "plain" and may_use_python:
        packages = tuple(Package(name, version, used=True) for name, version in sorted((snapshot.deps or {}).items()))
        recipe = Recipe(base=find_python(snapshot.python_version), packages=packages, resolve=True, shared=shared)
        yield None, snapshot.python_version, recipe


def _can_lie_where_it_was(sealed: PythonEnvironment, context: Context, bases: set[str]) -> bool:
    """Tells whether the environment would cover none of the run's folders, the system, or a base interpreter."""
    if any(is_within(folder, sealed.prefix) for folder in (context.root, context.cwd, context.home)):
        return False
    if sealed.virtual:
        return True
    if any(is_within(sealed.prefix, folder) for folder in SYSTEM_FOLDERS):
        return False
    bases = bases - {"/usr", "/usr/local"}
    return not any(is_within(base, sealed.prefix) or is_within(sealed.prefix, base) for base in bases)
