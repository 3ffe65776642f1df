"""Describes a Python environment so that it can be built again: a pin for each package, and what no index has.

That serves whatever doesn't run on the sealed system: replays, forks, witnesses, and reruns on the host.
"""

import os
import stat
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sealcase.capture.intake import Intake
from sealcase.capture.observe.interpreters import Interpreter
from sealcase.capture.observe.observation import Observation
from sealcase.capture.software.distributions import Distribution, installed
from sealcase.format.paths import is_within, seal_name
from sealcase.format.predicate import Package, PythonEnvironment
from sealcase.format.text import to_os
from sealcase.format.tree import FILE, LINK, TOO_LARGE, WITHHELD, Entry
from sealcase.host.files import lstat, real_path
from sealcase.secrets.settings import Origin
from sealcase.workspace.scan import Statuses, walk

_WHOLE_COPY_BYTES = 256 << 20
"""Of a larger local package, only the files that the run read are copied."""
_ENTRY_POINTS = "-info/entry_points.txt"
_MADE_BY_VENV = ("_virtualenv.py", "_virtualenv.pth")


class EnvironmentSealer:
    """Seals one environment. Without a trace, every package counts as used."""

    def __init__(
        self, interpreter: Interpreter, observation: Observation, system: Mapping[str, Entry], intake: Intake
    ) -> None:
        self._system = system
        self._interpreter = interpreter
        self._observation = observation
        self._intake = intake
        self._scripts = f"{interpreter.prefix}/bin"
        self._folders = tuple(f"{folder}/" for folder in (*interpreter.sites, self._scripts))
        self._unowned = {path for path in observation.read if path.startswith(self._folders)}
        """The files that the run read here. Each package that is sealed takes its own out."""

    def seal(self) -> PythonEnvironment:
        interpreter = self._interpreter
        packages: dict[str, Package] = {}
        for site in interpreter.sites:
            distributions = installed(site, self._intake.cache)
            if self._observation.is_traced:
                touched = self._touched_in(site)
            else:
                touched = {top for distribution in distributions for top in distribution.tops}
                self._unowned.update(_files_outside(touched, site))
            for distribution in distributions:
                package = Package(distribution.name, distribution.version, distribution.source)
                # Most packages are ruled out here, without reading their lists of files.
                if not self._observation.is_traced or touched & distribution.tops:
                    package = self._with_use(package, distribution)
                # A virtual environment may also see the system's packages, which are not its own.
                if package.used or is_within(site, interpreter.prefix) or not interpreter.virtual:
                    packages.setdefault(package.name, package)
        return PythonEnvironment(
            version=interpreter.version,
            implementation=interpreter.implementation,
            prefix=interpreter.prefix,
            base_prefix=interpreter.base_prefix,
            virtual=interpreter.virtual,
            hidden_from_git=os.path.exists(to_os(f"{interpreter.prefix}/.gitignore")),
            packages=tuple(packages[name] for name in sorted(packages)),
            loose_files=self._store_tree(path for path in self._unowned if not self._is_standard(path)),
        )

    def _touched_in(self, site: str) -> set[str]:
        """Returns the first step of each path below `site` that the run read or looked at."""
        paths = [
            path for path in (*self._observation.read, *self._observation.seen) if not path.endswith(_ENTRY_POINTS)
        ]
        return {seal_name(path, site).partition("/")[0] for path in paths if path.startswith(f"{site}/")}

    def _is_standard(self, path: str) -> bool:
        """Tells whether every rebuilt environment has this file. A system's own `bin` is no part of an environment."""
        if path.endswith((*_MADE_BY_VENV, _ENTRY_POINTS)):
            return True
        if not is_within(path, self._scripts):
            return False
        return not self._interpreter.virtual or os.path.basename(path).startswith(("python", "pypy", "activate"))

    def _with_use(self, package: Package, distribution: Distribution) -> Package:
        """Marks a package as used if the run used it, and then stores what an index can't give back of it."""
        files = distribution.files()
        # Asking whether a package is there is a use of it. Reading every package's entry points to find plugins is not.
        used = self._observation.may_have_used(files)
        if self._observation.is_traced:
            used = {path for path in used if path.startswith(self._folders) and not path.endswith(_ENTRY_POINTS)}
        if not used:
            return package
        package = replace(package, used=True)
        self._unowned.difference_update(files)
        present: Statuses = {}
        for path in files:
            status = lstat(path)
            if status and not stat.S_ISDIR(status.st_mode):
                present[path] = status

        if distribution.source != "index":
            copied = set(present)
            if sum(status.st_size for status in present.values()) > _WHOLE_COPY_BYTES:
                metadata = f"{distribution.site}/{distribution.folder}"
                copied = used | {path for path in present if is_within(path, metadata)}
            return replace(package, files=self._store_tree(copied))

        hashed = [path for path in files if files[path] and is_within(path, distribution.site)]
        checked = [path for path in hashed if path in used and path in present]
        edited = [path for path in checked if self._intake.digest(path, present[path]) != files[path]]
        removed = sorted(self._name(path) for path in hashed if path not in present)
        if edited or removed:
            patched = replace(package, source="patched", files=self._store_tree(edited), removed=tuple(removed))
            return replace(patched, spare=self._spare_copy(files))
        return replace(package, files=self._spare_copy(files))

    def _spare_copy(self, files: Iterable[str]) -> str | None:
        """Returns a tree of what the sealed system holds of a package. It may be private, yanked, or have no wheel."""
        held = {self._name(path): self._system[path] for path in files if path in self._system}
        if any(entry.kind in (WITHHELD, TOO_LARGE, LINK) for entry in held.values()):
            return None
        listing = {name: entry for name, entry in held.items() if name and entry.kind == FILE}
        return self._intake.take_tree(listing) if listing else None

    def _name(self, path: str) -> str:
        """Returns a path's name in a package's tree, which is empty if it has no place there."""
        for site in self._interpreter.sites:
            if is_within(path, site):
                return f"site/{seal_name(path, site)}"
        folder, name = os.path.split(path)
        if os.path.basename(folder) == "bin":
            return f"bin/{name}"
        return ""

    def _store_tree(self, paths: Iterable[str]) -> str | None:
        listing: dict[str, Entry] = {}
        for path in paths:
            name = self._name(path)
            # An installer may link to its cache instead of copying from it.
            if os.path.islink(to_os(path)):
                path = real_path(path)
            status = lstat(path)
            if not (name and status and stat.S_ISREG(status.st_mode)):
                continue
            entry = self._intake.take(path, status, Origin.INSTALLED)
            if entry and entry.kind == FILE:
                listing[name] = entry
        if not listing:
            return None
        return self._intake.take_tree(listing)


def _files_outside(tops: set[str], site: str) -> list[str]:
    """Returns what lies in site-packages under none of the given first steps."""
    found = walk(site, lambda name, _: name not in tops and os.path.basename(name) != "__pycache__")
    return [f"{site}/{name}" for name in found]
