"""Writes the files of the wrap into a folder that lasts as long as the session."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sealcase.agents.wrap.selection import program_globs, shell_functions
from sealcase.agents.wrap.variables import SHIMS
from sealcase.project_file import SessionSettings

# Without -E, a command's `PYTHONPATH=.` could put the project's modules in place of ours.
SEALCASE = (sys.executable, "-E", "-P", "-X", "utf8", "-m", "sealcase")
_RUN = (*SEALCASE[1:], "run", "--quiet", "--push-later", "--")


def write_wrap(folder: Path, root: str, settings: SessionSettings, gated: Sequence[Sequence[str]]) -> None:
    """`gated` holds the commands of the project's policy, which are always sealed."""
    selection = shell_functions(settings, gated, root)
    python = shlex.quote(SEALCASE[0])
    shared = f"__sealcase_python={python}\n__sealcase_options=({shlex.join(_RUN)})\n{selection}{_source('run.sh')}"
    _write(folder / "bash.sh", shared + _source("bash.sh"))
    _write(folder / "zsh/.zshenv", shared + _source("zsh.sh"))
    _write(folder / "prefix.sh", "#!/bin/sh\n" + _source("prefix.sh"))
    seal = f'__sealcase_seal() {{ exec {python} {shlex.join(_RUN)} "$@"; }}\n'
    _write(folder / "shim.sh", f"#!/bin/sh\n__sealcase_root={shlex.quote(root)}\n{seal}{selection}{_source('shim.sh')}")


def write_shims(folder: Path, path: str, settings: SessionSettings, gated: Sequence[Sequence[str]]) -> None:
    """Makes a shim for each program on `path` that may be sealed. One that isn't installed must stay unknown."""
    globs = program_globs(settings, gated)
    (folder / SHIMS).mkdir()
    # A shell passes PATH on, so the programs that it runs are sealed one by one.
    for name in _programs_on(path) - {"sh", "bash", "zsh", "env", "sealcase"}:
        if any(fnmatchcase(name, glob) for glob in globs):
            (folder / SHIMS / name).symlink_to("../shim.sh")


def _programs_on(path: str) -> set[str]:
    folders: Iterable[str] = filter(os.path.isdir, path.split(":"))
    return {name for folder in folders if os.access(folder, os.R_OK) for name in os.listdir(folder)}


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(os.fsencode(text))
    path.chmod(0o700)
