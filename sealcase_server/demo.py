"""Fill the demo with the runs of `examples/demo`: each is really sealed by the client, and really rerun."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.utils import timezone

from replays import queue, schedule, worker
from replays.models import Rerun, State
from sealcase.rerun.sandbox import sandbox_problem
from seals.ingest import ingest
from seals.models import Run
from teams import setup, tokens
from teams.models import Membership, Role, Team

USER = "demo"
_EXAMPLES = settings.RESOURCE_DIR / "examples"
_CLIENT = (sys.executable, "-P", "-m", "sealcase")


@dataclass(frozen=True)
class Login:
    password: str
    team: str
    token: str


def set_up(url: str, say: Callable[[str], None], stopping: Callable[[], bool]) -> Login:
    """Seal the examples that aren't there yet, and wait for their reruns. The password is new at each start."""
    plan = tomllib.loads((_EXAMPLES / "demo" / "runs.toml").read_text(encoding="utf-8"))
    user, password = User.objects.get_or_create(username=USER)[0], secrets.token_hex(6)
    user.set_password(password)
    user.save()
    teams = [setup.team_named(slug) for slug in plan]
    for team in teams:
        Membership.objects.get_or_create(team=team, user=user, defaults={"role": Role.LEAD})
        for example in plan[team.slug]:
            if not stopping() and not team.runs.filter(claim=example["claim"]).exists():
                say(f"Sealing: {example['claim']}")
                run = _seal(team, url, example["claim"], example["command"])
                schedule.queue_due()
                if sandbox_problem():
                    _rerun_here(run, stopping)
    ingest(teams[-1], (_EXAMPLES / "plain-receipt.json").read_bytes(), "the demo")
    return Login(password, teams[0].slug, tokens.issue(teams[0], Role.AGENT, "for trying out"))


def has_reruns_left() -> bool:
    first_tries = Rerun.objects.exclude(state=State.DONE).filter(errors=0, run__posted_by__endswith=" of the demo")
    return not sandbox_problem() and first_tries.exists()


def _seal(team: Team, url: str, claim: str, command: list[str]) -> Run:
    token = tokens.issue(team, Role.AGENT, "of the demo")
    # The folder is gone before the rerun, which so has nothing but the seal to go on.
    with tempfile.TemporaryDirectory(prefix="sealcase-demo-") as scratch:
        folder = Path(scratch).resolve()
        shutil.copytree(
            _EXAMPLES / "demo" / team.slug, folder / team.slug, ignore=shutil.ignore_patterns("__pycache__")
        )
        venv.create(folder / team.slug / ".venv", symlinks=True)
        (folder / "home").mkdir()
        variables = {
            "PATH": os.pathsep.join([str(folder / team.slug / ".venv/bin"), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "SEALCASE_HOME": str(folder / "store"),
            "SEALCASE_URL": url,
            "SEALCASE_TOKEN": token,
        }
        words = [*_CLIENT, "run", "--claim", claim, "--", *command]
        done = subprocess.run(
            words, cwd=folder / team.slug, env=variables, stdin=subprocess.DEVNULL, capture_output=True
        )
    team.tokens.filter(name="of the demo").update(revoked_at=timezone.now())
    run = team.runs.filter(claim=claim).first()
    if run is None:
        raise CommandError(f"The example was not sealed:\n{done.stderr.decode(errors='replace')}")
    return run


def _rerun_here(run: Run, stopping: Callable[[], bool]) -> None:
    """Without a sandbox the workers take nothing, but an example that we have just run ourselves is safe to rerun."""
    if job := queue.claim(worker.own_name(), queue.waiting().filter(run=run)):
        worker.carry_out(job, stopping)
