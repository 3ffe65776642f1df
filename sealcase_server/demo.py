"""Fills the demo with the runs of `examples/`: each is really sealed by the client, and really rerun."""

import os
import runpy
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.utils import timezone

from replays import queue, schedule, worker
from replays.models import Rerun, State
from sealcase.rerun.isolation.sandbox import sandbox_problem
from seals import keys
from seals.ingest.post import ingest
from teams import setup, tokens
from teams.models import Membership, Role, Team

USER = "demo"
_TOKEN_NAME = "of the demo"
_EXAMPLES = settings.RESOURCE_DIR / "examples"
_AGENT_CLAIM = "The agent removed the duplicate auth file"
_AGENT_FIX = "tools.delete_file.description=Delete a leftover file. Never use it on source code."

_Client = Callable[[list[str], dict[str, str]], None]
"""Runs `sealcase` with these arguments and these further variables."""


@dataclass(frozen=True)
class Login:
    """Holds what a person needs to try the demo."""

    password: str
    team: str
    token: str


@dataclass(frozen=True)
class Demo:
    """Fills the server at `url`. It reports to `say`, and leaves off once `stopping` is true."""

    url: str
    say: Callable[[str], None]
    stopping: Callable[[], bool]

    def fill(self) -> Login:
        """Seals the examples that aren't there yet, and queues their reruns. The password is new at each start."""
        examples = tomllib.loads((_EXAMPLES / "demo" / "runs.toml").read_text(encoding="utf-8"))
        password = secrets.token_hex(6)
        user, _ = User.objects.get_or_create(username=USER)
        user.set_password(password)
        user.save()
        teams = [_team_led_by(user, slug) for slug in examples]
        for team in teams:
            if team.runs.filter(posted_by__endswith=_TOKEN_NAME).count() < len(examples[team.slug]):
                self._seal_examples(team, examples[team.slug])
        agents = _team_led_by(user, "agents")
        if not self.stopping() and not agents.runs.exclude(parent="").exists():
            self._seal_agent(agents)
        if not teams[-1].runs.filter(kind="receipt").exists():
            ingest(teams[-1], (_EXAMPLES / "plain-receipt.json").read_bytes(), "the demo")
        return Login(password, teams[0].slug, tokens.issue(teams[0], Role.AGENT, "for trying out"))

    def _seal_examples(self, team: Team, examples: list[dict[str, Any]]) -> None:
        # All in one folder, since later runs read what earlier ones wrote.
        with self._client(team, _EXAMPLES / "demo" / team.slug) as sealcase:
            for example in examples:
                if self.stopping():
                    break
                self.say(f"Sealing: {example['claim']}")
                options = ["--claim", example["claim"]]
                for label in example.get("labels", ()):
                    options += ["--label", label]
                sealcase(["run", *options, "--", *example["command"]], example.get("env", {}))
        self._trust_and_rerun(team)

    def _seal_agent(self, team: Team) -> None:
        """Records an agent that deletes the wrong file, and the fork that fixes it."""
        self.say(f"Recording and forking: {_AGENT_CLAIM}")
        with self._client(team, _EXAMPLES / "agent" / "project") as sealcase, _scripted_model() as variables:
            sealcase(["run", "--record", "--claim", _AGENT_CLAIM, "--", "python", "agent.py"], variables)
            sealcase(["fork", "last", "--at", "2", "--set", _AGENT_FIX], variables)
        # The model has stopped, so reruns have only the recording.
        self._trust_and_rerun(team)

    def _trust_and_rerun(self, team: Team) -> None:
        runs = list(team.runs.filter(posted_by__endswith=_TOKEN_NAME, purged_at=None).order_by("pk"))
        signer = runs[-1].seal().signer if runs else None
        if signer:
            keys.register(team, signer.pem, "The demo's machine", USER)
        schedule.queue_due()
        # Without a sandbox the workers take nothing, but an example that we have just run ourselves is safe to rerun.
        if sandbox_problem():
            for run in runs:
                job = queue.claim(worker.own_name(), queue.waiting().filter(run=run))
                if job:
                    worker.carry_out(job, self.stopping)

    @contextmanager
    def _client(self, team: Team, example: Path) -> Iterator[_Client]:
        """Yields a way to run the client in a copy of an example, which is gone before a rerun could lean on it."""
        token = tokens.issue(team, Role.AGENT, _TOKEN_NAME)
        with tempfile.TemporaryDirectory(prefix="sealcase-demo-") as scratch:
            folder = Path(scratch).resolve()
            project = shutil.copytree(example, folder / team.slug, ignore=shutil.ignore_patterns("__pycache__"))
            venv.create(project / ".venv", symlinks=True)
            (folder / "home").mkdir()
            variables = {
                "PATH": os.pathsep.join([str(project / ".venv/bin"), "/usr/local/bin", "/usr/bin", "/bin"]),
                "HOME": str(folder / "home"),
                "LANG": "C.UTF-8",
                "SEALCASE_HOME": str(folder / "store"),
                "SEALCASE_URL": self.url,
                "SEALCASE_TOKEN": token,
            }

            def sealcase(arguments: list[str], more: dict[str, str]) -> None:
                runs_before = team.runs.count()
                command = [sys.executable, "-P", "-m", "sealcase", *arguments]
                done = subprocess.run(
                    command, cwd=project, env=variables | more, stdin=subprocess.DEVNULL, capture_output=True
                )
                # The exit code is the example's own, so only a new run shows that it was sealed.
                if team.runs.count() == runs_before:
                    output = (done.stdout + done.stderr).decode(errors="replace")
                    raise CommandError(f"The example was not sealed:\n{output}")

            try:
                yield sealcase
            finally:
                team.tokens.filter(name=_TOKEN_NAME).update(revoked_at=timezone.now())


def has_reruns_left() -> bool:
    """Tells whether the workers have yet to make a first attempt at one of the examples."""
    first_tries = Rerun.objects.exclude(state=State.DONE).filter(errors=0, run__posted_by__endswith=_TOKEN_NAME)
    return not sandbox_problem() and first_tries.exists()


def _team_led_by(user: User, slug: str) -> Team:
    team = setup.team_named(slug)
    Membership.objects.get_or_create(team=team, user=user, defaults={"role": Role.LEAD})
    return team


@contextmanager
def _scripted_model() -> Iterator[dict[str, str]]:
    """Serves the agent's scripted model on this machine, and yields the variables that lead to it."""
    handler = runpy.run_path(str(_EXAMPLES / "agent" / "model.py"))["Handler"]
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as model:
        threading.Thread(target=model.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1"}
        finally:
            model.shutdown()
