"""Runs the real client in a copy of an example project, as an agent's machine would."""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import threading
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path

from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from seals import keys
from seals.models import Run
from teams import tokens
from teams.models import Role, Team

EXAMPLES = settings.RESOURCE_DIR / "examples"
TOKEN_NAME = "of the demo"
SEALCASE = (sys.executable, "-P", "-m", "sealcase")
_SYSTEM_PATH = os.pathsep.join(["/usr/local/bin", "/usr/bin", "/bin"])


@dataclass(frozen=True)
class Machine:
    """Holds a project, and the variables with which the client posts to the demo from it."""

    team: Team
    project: Path
    variables: dict[str, str]

    def seal(self, arguments: list[str], more: dict[str, str] | None = None) -> Run:
        """Runs `sealcase` with these arguments and these further variables. Returns the last run that it posted."""
        posted = self.team.runs.filter(posted_by__endswith=TOKEN_NAME).order_by("pk")
        before = posted.last()
        done = self.run([*SEALCASE, *arguments], more)
        run = posted.last()
        # The exit code is the example's own, so only a new run shows that it was sealed.
        if run is None or run == before:
            raise CommandError(f"The example was not sealed:\n{(done.stdout + done.stderr).decode(errors='replace')}")
        signer = run.seal().signer
        if signer and run.key_state == "unknown":
            keys.register(self.team, signer.pem, "The demo's machine", "demo")
        return run

    def run(self, command: list[str], more: dict[str, str] | None = None) -> "subprocess.CompletedProcess[bytes]":
        variables = self.variables | (more or {})
        return subprocess.run(command, cwd=self.project, env=variables, stdin=subprocess.DEVNULL, capture_output=True)

    def git(self, *arguments: str) -> None:
        """Runs git. On a machine without it, the demo's runs just have no repository or branch."""
        if shutil.which("git", path=_SYSTEM_PATH):
            self.run(["git", "-c", "user.name=demo", "-c", "user.email=demo@example.org", *arguments])

    def commit(self) -> None:
        (self.project / ".gitignore").write_text(".venv/\n__pycache__/\n", encoding="utf-8")
        self.git("init")
        self.git("add", "--all")
        self.git("commit", "--message", "Begin the example")

    def move_to(self, repository: str, branch: str) -> None:
        self.git("config", "remote.origin.url", f"https://git.example.org/shop/{repository}.git")
        self.git("checkout", "-B", branch)


@contextmanager
def machine_for(team: Team, example: Path, url: str) -> Iterator[Machine]:
    """Yields a copy of an example, which is gone before a rerun could lean on it."""
    token = tokens.issue(team, Role.AGENT, TOKEN_NAME)
    with tempfile.TemporaryDirectory(prefix="sealcase-demo-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        project = shutil.copytree(example, folder / team.slug, ignore=shutil.ignore_patterns("__pycache__"))
        venv.create(project / ".venv", symlinks=True)
        (folder / "home").mkdir()
        variables = {
            "PATH": os.pathsep.join([str(project / ".venv/bin"), _SYSTEM_PATH]),
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "SEALCASE_HOME": str(folder / "store"),
            "SEALCASE_URL": url,
            "SEALCASE_TOKEN": token,
        }
        try:
            yield Machine(team, project, variables)
        finally:
            team.tokens.filter(name=TOKEN_NAME).update(revoked_at=timezone.now())


@contextmanager
def scripted_model() -> Iterator[dict[str, str]]:
    """Serves the agents' scripted model on this machine, and yields the variables that lead to it."""
    handler = runpy.run_path(str(EXAMPLES / "agent" / "model.py"))["Handler"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1"}
        finally:
            model.shutdown()
