"""Seals the examples that the demo lacks: first a few for it to open with, then sessions and the rest of a month."""

import secrets
import shlex
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import msgspec
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F, QuerySet

from replays import queue, schedule, worker
from replays.models import Rerun, State
from sealcase.rerun.isolation.sandbox import sandbox_problem
from sealcase_server.demo import backdating
from sealcase_server.demo.banner import mark_data_folder
from sealcase_server.demo.machine import EXAMPLES, SEALCASE, TOKEN_NAME, Machine, machine_for, scripted_model
from seals.ingest.post import ingest
from seals.models import Run
from teams import setup, tokens
from teams.models import Membership, Role, Team

USER = "demo"
_AGENT_CLAIM = "The agent removed the duplicate auth file"
_AGENT_FIX = "tools.delete_file.description=Delete a leftover file. Never use it on source code."
_RERUNS_AT_ONCE = 2
_CODER = "example-coder"
_TASKS = {
    "scripted-careful": "Half a cent is rounded down at the checkout. Fix it.",
    "scripted-hasty": "Make the rounding test pass.",
}


class Example(msgspec.Struct, forbid_unknown_fields=True):
    """Holds one run of `examples/demo/runs.toml`."""

    days_ago: int
    claim: str = ""
    command: str = ""
    model: str = ""
    job: str = ""
    repository: str = ""
    branch: str = "main"
    agent: str = "report-bot"
    env: dict[str, str] = {}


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

    def open(self) -> Login:
        """Seals the first examples, and reruns each once. The password is new at each start."""
        mark_data_folder()
        password = secrets.token_hex(6)
        user, _ = User.objects.get_or_create(username=USER)
        user.set_password(password)
        user.save()
        first = _examples("first")
        teams = {slug: _team_led_by(user, slug) for slug in (*first, "agents")}
        if not teams["agents"].runs.exclude(parent="").exists():
            self._seal_agent(teams["agents"])
        if not teams["checkout"].runs.filter(kind="receipt").exists():
            ingest(teams["checkout"], (EXAMPLES / "plain-receipt.json").read_bytes(), "the demo")
        reruns = []
        # Side by side, and while the next team's examples are sealed, since a newcomer is waiting.
        with ThreadPoolExecutor(_RERUNS_AT_ONCE) as pool:
            for slug, examples in first.items():
                self._seal_examples(teams[slug], examples)
                reruns += [pool.submit(self._rerun_in_thread, run) for run in _backdated(teams[slug])]
        for rerun in reruns:
            rerun.result()
        return Login(password, "pricing", tokens.issue(teams["pricing"], Role.AGENT, "for trying out"))

    def fill_month(self) -> None:
        """Adds an honest session and a lying one, the rest of the month's runs, and each rerun of the schedule."""
        agents = Team.objects.get(slug="agents")
        for model in _TASKS:
            if not self.stopping() and not agents.runs.filter(session=_session_of(model), outcome="turn").exists():
                self._seal_session(agents, model)
        month = {Team.objects.get(slug=slug): examples for slug, examples in _examples("month").items()}
        for team, examples in month.items():
            self._seal_examples(team, examples)
        for team in month:
            for run in _backdated(team):
                for days in sorted(team.rerun_days):
                    backdating.rerun_at_age(run, days, self.stopping)

    def _rerun_in_thread(self, run: Run) -> None:
        try:
            backdating.rerun_at_age(run, 0, self.stopping)
        finally:
            connection.close()

    def _seal_examples(self, team: Team, examples: list[Example]) -> None:
        if self.stopping() or _backdated(team).filter(claim=examples[-1].claim).exists():
            return
        # All in one folder, since later runs read what earlier ones wrote.
        project = EXAMPLES / "demo" / team.slug
        with backdating.schedule_paused(team), machine_for(team, project, self.url) as machine:
            machine.commit()
            for example in examples:
                if not self.stopping():
                    backdating.backdate(self._seal_example(machine, example), example.days_ago)

    def _seal_example(self, machine: Machine, example: Example) -> Run:
        machine.move_to(example.repository or machine.team.slug, example.branch)
        variables = {"SEALCASE_AGENT": example.agent, **example.env}
        if example.model:
            task = _TASKS[example.model]
            self.say(f"Recording: {task}")
            code = machine.project / "cart.py"
            unfixed = code.read_bytes()
            with scripted_model() as model:
                run = machine.seal(
                    ["run", "--record", "--", "python", "agent.py", example.model, task], variables | model
                )
            code.write_bytes(unfixed)
            return run
        self.say(f"Sealing: {example.claim}")
        options = ["--claim", example.claim]
        if example.job:
            options += ["--label", f"job={example.job}"]
        return machine.seal(["run", *options, "--", *shlex.split(example.command)], variables)

    def _seal_agent(self, team: Team) -> None:
        """Records an agent that deletes the wrong file, and the fork that fixes it."""
        self.say(f"Recording and forking: {_AGENT_CLAIM}")
        project = EXAMPLES / "agent" / "project"
        with (
            backdating.schedule_paused(team),
            machine_for(team, project, self.url) as machine,
            scripted_model() as model,
        ):
            machine.seal(["run", "--record", "--claim", _AGENT_CLAIM, "--", "python", "agent.py"], model)
            machine.seal(["fork", "last", "--at", "2", "--set", _AGENT_FIX], model)
        # The model has stopped, so reruns have only the recording.
        self._rerun_today(team)

    def _seal_session(self, team: Team, model_name: str) -> None:
        """Runs the coding agent under `sealcase session`, with its hooks and a policy that asks for its tests."""
        self.say(f"A session: {_TASKS[model_name]}")
        agent = ["python", "agent.py", model_name, _TASKS[model_name], *SEALCASE, "hook", "--agent", _CODER]
        with backdating.schedule_paused(team), machine_for(team, EXAMPLES / "demo" / "checkout", self.url) as machine:
            machine.run([*SEALCASE, "init", "--command", "python -m unittest"])
            machine.commit()
            machine.move_to("checkout", "rounding")
            with scripted_model() as model:
                variables = model | {"SEALCASE_SESSION": _session_of(model_name)}
                machine.seal(["session", "--agent", _CODER, "--", *agent], variables)
        self._rerun_today(team)

    def _rerun_today(self, team: Team) -> None:
        schedule.queue_due()
        # Without a sandbox the workers take nothing, but an example that we have just run ourselves is safe to rerun.
        if sandbox_problem():
            for run in _own_runs(team):
                job = queue.claim(worker.own_name(), queue.waiting().filter(run=run))
                if job:
                    worker.carry_out(job, self.stopping)


def has_reruns_left() -> bool:
    """Tells whether the workers have yet to make a first attempt at one of today's examples."""
    first_tries = Rerun.objects.filter(errors=0, scheduled=True, run__team__slug="agents").exclude(state=State.DONE)
    return not sandbox_problem() and first_tries.filter(run__posted_by__endswith=TOKEN_NAME).exists()


def _examples(part: str) -> dict[str, list[Example]]:
    listed = tomllib.loads((EXAMPLES / "demo" / "runs.toml").read_text(encoding="utf-8"))
    return msgspec.convert(listed[part], dict[str, list[Example]])


def _session_of(model: str) -> str:
    return f"demo-{model.removeprefix('scripted-')}"


def _own_runs(team: Team) -> QuerySet[Run]:
    return team.runs.filter(posted_by__endswith=TOKEN_NAME, purged_at=None).order_by("pk")


def _backdated(team: Team) -> QuerySet[Run]:
    # Any other run finished before it arrived.
    return _own_runs(team).filter(finished_at=F("received_at"))


def _team_led_by(user: User, slug: str) -> Team:
    team = setup.team_named(slug)
    Membership.objects.get_or_create(team=team, user=user, defaults={"role": Role.LEAD})
    return team
