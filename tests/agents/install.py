"""Installs the pinned releases of the public agents: `python -m tests.agents.install`.

They go into the folder that TEST_AGENTS_FOLDER names, or else into the user's cache. The versions are in `pins/`.
"""

import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

PINS = Path(__file__).parent / "pins"


class NotInstallable(Exception):
    pass


def agents_folder():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TEST_AGENTS_FOLDER") or cache / "sealcase-test-agents").resolve()


def programs(folder):
    """The path of each agent's program, by the name under which its users start it."""
    processor = "arm64" if platform.machine() == "aarch64" else "x64"
    return {
        "codex": folder / "node_modules/.bin/codex",
        "gemini": folder / "node_modules/.bin/gemini",
        # The package `opencode-ai` only links this file into place, with an install script.
        "opencode": folder / f"node_modules/opencode-linux-{processor}/bin/opencode",
        "mini": folder / "python/bin/mini",
    }


def is_installed(folder):
    if not all(path.exists() for path in programs(folder).values()):
        return False
    pins = json.loads((PINS / "package.json").read_text())
    for name, version in (pins["dependencies"] | pins["optionalDependencies"]).items():
        described = folder / "node_modules" / name / "package.json"
        if described.exists() and json.loads(described.read_text())["version"] != version:
            return False
    found = {path.name.lower() for path in folder.glob("python/lib/*/site-packages/*.dist-info")}
    pinned = (line.partition("==") for line in (PINS / "requirements.txt").read_text().split())
    return all(f"{name.replace('-', '_')}-{version}.dist-info" in found for name, _, version in pinned)


def install():
    """Returns the folder of the agents, having filled it unless it holds the pinned releases."""
    folder = agents_folder()
    if is_installed(folder):
        return folder
    if sys.platform != "linux" or not shutil.which("npm"):
        raise NotInstallable("the public agents need Linux and npm")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "install.lock", "w") as lock:
        # Several test processes may get here at once.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_installed(folder):
            for name in ("package.json", "package-lock.json"):
                shutil.copy(PINS / name, folder)
            _run(folder, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
            uv = [find_uv_bin(), "--no-config"]
            _run(folder, *uv, "venv", "--clear", "--python", sys.executable, "python")
            wheels = ["--only-binary=:all:", "--compile-bytecode", PINS / "requirements.txt"]
            _run(folder, *uv, "pip", "sync", "--python", "python/bin/python", *wheels)
    return folder


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise NotInstallable(f"the public agents could not be installed into {folder}: {done.stderr[-1000:]}")


if __name__ == "__main__":
    print(install())
