"""Writes the files of the wrap into the store, where a sandboxed command can read them and can't change them."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from sealcase.agents.program import SEALCASE
from sealcase.agents.wrap.selection import program_globs, shell_functions
from sealcase.agents.wrap.variables import SHIMS
from sealcase.format.digest import digest_of
from sealcase.project_file import SessionSettings
from sealcase.store.local import LocalStore

_RUN = shlex.join((*SEALCASE[1:], "run", "--quiet", "--push-later", "--"))
# A shell passes PATH on, so the programs that it runs are sealed one by one.
_NO_SHIM = {"sh", "bash", "zsh", "env", "sealcase"}


def write_wrap(
    store: LocalStore, root: str, settings: SessionSettings, gated: Sequence[Sequence[str]], shim_path: str
) -> Path:
    """Returns the wrap's folder. It outlasts the session, as an editor or a terminal that the agent started may.

    `gated` holds the commands of the project's policy. Shims are made for the programs on `shim_path`.
    """
    common = (
        f"__sealcase_python={shlex.quote(SEALCASE[0])}\n{shell_functions(settings, gated, root)}{_source('common.sh')}"
    )
    for_shells = f"{common}__sealcase_options=({_RUN})\n{_source('run.sh')}"
    for_shim = f'__sealcase_root={shlex.quote(root)}\n__sealcase_seal() {{ exec "$__sealcase_python" {_RUN} "$@"; }}\n'
    files = {
        "bash.sh": for_shells + _source("bash.sh"),
        "zsh/.zshenv": for_shells + _source("zsh.sh"),
        "prefix.sh": f"#!/bin/sh\n{_source('prefix.sh')}",
        "shim.sh": f"#!/bin/sh\n{common}{for_shim}{_source('shim.sh')}",
    }
    # A program that isn't installed gets no shim, and so stays unknown.
    globs = program_globs(settings, gated)
    shims = sorted(name for name in _programs_on(shim_path) if any(fnmatchcase(name, glob) for glob in globs))
    folder = store.folder / "cache/wraps" / digest_of(ascii((files, shims)).encode())[:16]
    if not folder.exists():
        _publish(folder, files, shims)
    return folder


def _publish(folder: Path, files: dict[str, str], shims: list[str]) -> None:
    folder.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(os.fsencode(text))
            (draft / name).chmod(0o700)
        (draft / SHIMS).mkdir()
        for name in shims:
            (draft / SHIMS / name).symlink_to("../shim.sh")
        draft.rename(folder)
    except OSError:
        shutil.rmtree(draft)
        # Another session may have made the same folder meanwhile.
        if not folder.exists():
            raise


def _programs_on(path: str) -> set[str]:
    folders = (folder for folder in path.split(":") if os.path.isdir(folder) and os.access(folder, os.R_OK))
    return {name for folder in folders for name in os.listdir(folder)} - _NO_SHIM


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
