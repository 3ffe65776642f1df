"""Adapts to an attempt the variables that were sealed for their harmless values.

Nobody asked for these, so none may break a rerun that would work without it, or lead a command out of its copy.
"""

import os
import re

from sealcase.format.git_state import is_pending_index
from sealcase.format.report import HOST
from sealcase.format.text import to_os
from sealcase.format.variables import holds_options
from sealcase.rerun.isolation.interface import Isolation

# JAVA_HOME, GOROOT, CONDA_PREFIX and their like. Without one, a tool finds its own installation.
_TOOLCHAIN = re.compile(r"\w+(?:HOME|ROOT|_PREFIX)")
# These would turn a rebuilt Python away from its own library and packages.
_PYTHONS_OWN = ("VIRTUAL_ENV", "PYTHONHOME")
_PATH_IN_LIST = re.compile(r"(?<![^:])/[^:]*")
# After a separator, as in `--junitxml=/path`, or after an option's letter, as in `-I/path`.
_PATH_IN_OPTIONS = re.compile(r"""(?:(?<![^\s,:;"'=])|(?<=(?<![^\s,"'])-[A-Za-z]))/[^\s,:;"'=]*""")


def ordinary_variables(isolation: Isolation) -> dict[str, str]:
    snapshot = isolation.run.seal.predicate.env_snapshot
    variables = {}
    for name in snapshot.env_ordinary:
        value = (snapshot.env or {}).get(name)
        if value is None or (isolation.environments and name in _PYTHONS_OWN):
            continue
        if _TOOLCHAIN.fullmatch(name) and _is_missing_from_system(value, isolation):
            continue
        if name == "GIT_INDEX_FILE" and is_pending_index(value, isolation.run.context.root):
            # That was sealed as the repository's own index.
            continue
        paths = _PATH_IN_OPTIONS if holds_options(name) else _PATH_IN_LIST
        variables[name] = paths.sub(lambda path: _in_copy(path[0], isolation), value)
    return variables


def _is_missing_from_system(path: str, isolation: Isolation) -> bool:
    """Tells whether a path is one of the system's, and the system that the attempt runs on lacks it."""
    return isolation.system == HOST and isolation.run.places.is_system(path) and not os.path.exists(to_os(path))


def _in_copy(path: str, isolation: Isolation) -> str:
    return path if isolation.run.places.is_system(path) else isolation.prefix + path
