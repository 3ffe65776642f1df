"""Teams of any size, for `pages.py`. A few runs are really ingested, and SQL copies their rows over 60 days.

The copies have ids, claims, commits and artifacts of their own, but no documents and no entries in the log.
"""

import json
import os
import random
from itertools import product

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from metrics import tallies, vitals
from replays import queue
from replays.models import Rerun
from sealcase.format.digest import digest_of
from sealcase.format.report import Cause, Output, Report
from sealcase.store.pack import Packed, pack_entry
from seals.changes import BLOCK
from seals.ingest.post import ingest
from seals.models import AgentText, Artifact, Blob, Need, PendingRecount, Run, RunInput, Term
from seals.retention import needs
from seals.storage.writing import store_blob, store_packed
from teams.models import Membership, Team
from tests.services.samples import signed_seal

SEEDS = 200
_RUNS_A_SESSION = 5
_TOPICS = ("revenue", "churn", "latency", "refunds", "forecast", "ranking", "stock", "fraud")
_CAUSES = (
    *[Cause("environment", "pandas", "2.2.3 was sealed, 2.3.0 ran")] * 3,
    Cause("environment", "TZ", "It was set for the sealed run but not for the rerun."),
    Cause("nondeterminism", "out/report.csv", "Two reruns of the same sealed bytes differ"),
    Cause("state", "unsealed state", "Two reruns agree, so the run depends on something unsealed."),
)
_AGENTS = {"claude": "large-1", "codex": "large-2", "gemini": "large-3", "opencode": "small-1"}
_SCRIPT = b"print('report')\n"


def populate(runs: int, teams: int = 1) -> User:
    call_command("migrate", verbosity=0)
    if user := User.objects.first():
        return user
    team = Team.objects.create(slug="pricing", name="pricing")
    _execute(f"SELECT setval(pg_get_serial_sequence('seals_run', 'id'), {runs - SEEDS})")
    store_blob(team, digest_of(_SCRIPT), [_SCRIPT])
    draw = random.Random(0)
    for number in range(SEEDS):
        _seed(team, number, draw)
    needs.index(team)
    Team.objects.bulk_create(Team(slug=f"team-{number}", name=f"team {number}") for number in range(1, teams))
    _copy(runs - SEEDS, teams)
    blocks = product(Team.objects.all(), range(runs // BLOCK + 1))
    PendingRecount.objects.bulk_create(PendingRecount(team=each, block=block) for each, block in blocks)
    _tidy("VACUUM ANALYZE")
    tallies.refresh()
    vitals.measure_usage()
    _tidy("ANALYZE")
    user = User.objects.create_user("lead")
    Membership.objects.bulk_create(Membership(team=each, user=user, role="lead") for each in Team.objects.all())
    return user


def run_to_purge() -> Run:
    """Adds a signed run that has files of its own, and one that every other run needs too."""
    team = Team.objects.get(slug="pricing")
    files = {f"data/{number}.csv": os.urandom(100) for number in range(30)}
    sample = signed_seal({"report.py": _SCRIPT, **files}, {"out.csv": os.urandom(100)})
    store_packed(team, [Packed(digest, data, pack_entry(digest, data)) for digest, data in sample.blobs.items()])
    run = ingest(team, sample.seal.document).run
    needs.index(team)
    return run


def addresses() -> dict[str, str]:
    team, newest = "/teams/pricing/", list(Run.objects.order_by("-pk")[:3])
    old = Run.objects.get(pk=4321)
    rare_branch = Run.objects.exclude(branch="main").values_list("branch", flat=True)[0]
    return {
        "Board": "/",
        "Board, one label": "/?label=job%3Dchurn",
        "Team": team,
        "Team, one repository and agent": f"{team}?repository=github.com/acme/churn&agent=codex",
        "Team, one model": f"{team}?model=small-1",
        "All branches": f"{team}by/branch/",
        "Behind a figure: one agent's reruns": f"{team}figures/unreproduced/?agent=codex",
        "Behind a figure: one branch's runs": f"{team}figures/runs/?branch={rare_branch}",
        "Behind an age": f"{team}figures/cause/?is=age:14.0:changed",
        "Behind a figure: reruns": f"{team}figures/unreproduced/",
        "Behind a figure: artifacts": f"{team}figures/unmatched/",
        "Behind a cause": f"{team}figures/cause/?is=lacks:deps",
        "Queue": f"{team}queue/",
        "Behind a figure: claims": f"{team}figures/claims_contradicted/",
        "Run": newest[2].get_absolute_url(),
        "Compare": f"{team}compare/?run={newest[0].seal_id}&run={newest[1].seal_id}",
        "Sessions": f"{team}sessions/",
        "Sessions: a common word": f"{team}sessions/?q=revenue",
        "Sessions: a rare word": f"{team}sessions/?q={old.claim.split()[-1]}",
        "Session": f"{team}sessions/session-7/",
        "Runs": f"{team}runs/",
        "Search: a common word": f"{team}runs/?q=revenue",
        "Search: a rare word": f"{team}runs/?q={old.claim.split()[-1]}",
        "Search: a file's hash": f"{team}runs/?q={old.artifacts.get().digest}",
        "Search: a hash that all read": f"{team}runs/?q={digest_of(_SCRIPT)}",
        "Search: commit": f"{team}runs/?commit={old.git_head[:10]}",
        "Search: host and label": f"{team}runs/?host=ci-1&label=job%3Dchurn",
        "Search: repository and agent": f"{team}runs/?repository=github.com/acme/churn&agent=codex",
        "Search: branch and model": f"{team}runs/?branch=main&model=small-1",
        "Search: pull request": f"{team}runs/?pull_request=7",
        "Search: session": f"{team}runs/?session=session-7",
        "Search: a command that agents often ran": f"{team}runs/?command=pytest",
        "Search: a command that one agent ran": f"{team}runs/?command={old.agent_texts.get().words.split()[-1]}",
        "Search: package": f"{team}runs/?package=pandas%3D%3D2.2",
        "Search: trust": f"{team}runs/?trust=witnessed",
        "Search: claim check": f"{team}runs/?claim_check=contradicted",
        "Search: a claim check that none has": f"{team}runs/?claim_check=unsupported",
        "Search: an old date": f"{team}runs/?to={old.day}",
    }


def _seed(team: Team, number: int, draw: random.Random) -> None:
    topic, made = draw.choice(_TOPICS), f"report {number}\n".encode()
    if draw.random() > 0.01:
        store_blob(team, digest_of(made), [made])
    workdir = {"report.py": digest_of(_SCRIPT), "earlier.csv": digest_of(f"report {max(number - 1, 0)}\n".encode())}
    snapshot = {"python_version": "3.11.7", "workdir": workdir, "env": {}}
    snapshot |= {"deps": {"pandas": draw.choice(["2.2.3", "2.3.0"]), "numpy": "2.1.0"}} if draw.random() > 0.05 else {}
    seal = {
        "entry_command": f"python report.py {topic}",
        "claim": f"The {topic} report adds up",
        "labels": {"job": topic},
        "hostname": f"ci-{number % 7}",
        "git_head": digest_of(made)[:40],
        "env_snapshot": snapshot,
        "artifact_seal": [{"path": "out/report.csv", "sha256": digest_of(made), "source_inputs": [*workdir.values()]}],
    }
    agent = draw.choice(list(_AGENTS))
    branch = "main" if draw.random() < 0.4 else f"task-{number}"
    seal["source"] = {"repository": f"github.com/acme/{topic}", "branch": branch, "pull_request": number + 1}
    seal["session"] = {"id": f"session-{number}", "agent": agent}
    seal["recording"] = {"sha256": digest_of(_SCRIPT), "models": [_AGENTS[agent]]}
    run, now = ingest(team, json.dumps(seal).encode()).run, timezone.now()
    # Only a signed seal has an agent's commands, so a plain one is given the row that they would make.
    ran = f"pytest -q tests/test_{topic}.py"
    run.agent_texts.create(team=team, kind=AgentText.Kind.COMMAND, text=ran, words=ran)
    if number % 50 == 25:
        # A plain seal has no test counts, so its row is given what a signed one's would have.
        reason = "says that tests pass; pytest's last run had 30 failures"
        Run.objects.filter(pk=run.pk).update(claim_check="contradicted", claim_reason=reason, claim_queued=True)
    run.reruns.create(team=team, scheduled=True, age_days=draw.choice(team.rerun_days), created_at=now, due_at=now)
    report = Report(id="", seal="", verdict="reproduced", exit_code=0)
    if draw.random() < 0.08:
        outputs = (Output("out/report.csv", "changed", digest_of(made), digest_of(b""), "-total,10\n+total,11\n"),)
        report = Report(id="", seal="", verdict="changed", causes=(draw.choice(_CAUSES),), outputs=outputs)
    job = queue.claim("the benchmark")
    assert job
    queue.finish(job, report)


def _copy(count: int, teams: int) -> None:
    tables = [model._meta.db_table for model in (Run, Artifact, RunInput, Term, AgentText, Rerun, Blob, Need)]
    # Building an index at the end is many times quicker than keeping it up.
    indexes = _execute(
        "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = current_schema AND tablename = ANY(%s) "
        "AND indexdef NOT LIKE 'CREATE UNIQUE%%'",
        [tables],
    )
    _execute("SET session_replication_role = replica; SET maintenance_work_mem = '1GB'")
    for name, _ in indexes:
        _execute(f'DROP INDEX "{name}"')
    back = f"({count} - n) * interval '{60 * 86400 / count:f} seconds'"
    commit = "md5(n::text) || '00000000'"

    def copy(model: type[Model], seed: str, more: str = "", **own: str) -> None:
        # Each team gets every kind of run in turn.
        own["team_id"] = f"s.team_id + mod(n + n / {SEEDS}, {teams})"
        columns = [str(field.column) for field in model._meta.concrete_fields if field.column != "id" or "id" in own]
        values = ", ".join(own.get(column, f's."{column}"') for column in columns)
        table, names = model._meta.db_table, ", ".join(f'"{column}"' for column in columns)
        source = f"generate_series(1, {count}) n JOIN {more or f'{table} s'} ON {seed} = {count + 1} + mod(n, {SEEDS})"
        _execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM {source} ORDER BY n")

    def hashed(text: str) -> str:
        return f"encode(sha256(({text})::bytea), 'hex')"

    times = {"finished_at": f"s.finished_at - {back}", "day": f"(s.finished_at - {back})::date"}
    claim = "s.claim || ' for ' || translate(left(md5('claim' || n), 9), '0123456789', 'ghijklmnop')"
    own = {"seal_id": hashed("'seal' || n"), "claim": claim, "git_head": commit, "next_rerun_at": "NULL"}
    own["claim_words"] = f"lower({claim})"
    session = own["session"] = f"'task-' || n / {_RUNS_A_SESSION}"
    copy(Run, "s.id", id="n", received_at=times["finished_at"], **own, **times)
    copy(Artifact, "s.run_id", run_id="n", digest=hashed("'made' || n"))
    made = hashed("'made' || n")
    with_artifact = "(seals_blob s JOIN seals_artifact a USING (digest))"
    copy(Blob, "a.run_id", with_artifact, digest=made, stored_at=f"s.stored_at - {back}")
    with_run = f"(seals_need s JOIN seals_artifact a ON s.holder = 'run ' || a.run_id AND a.run_id > {count})"
    copy(
        Need,
        "a.run_id",
        with_run,
        holder="'run ' || n",
        needed=f"CASE s.needed WHEN a.digest THEN {made} ELSE s.needed END",
    )
    earlier = hashed("'made' || n - 1")
    copy(
        RunInput,
        "s.run_id",
        run_id="n",
        digest=f"CASE s.digest WHEN '{digest_of(_SCRIPT)}' THEN s.digest ELSE {earlier} END",
    )
    term = f"CASE s.kind WHEN 'commit' THEN {commit} WHEN 'session' THEN {session} ELSE s.text END"
    copy(Term, "s.run_id", run_id="n", text=term)
    ran = "s.text || ' -k ' || translate(left(md5('ran' || n), 9), '0123456789', 'ghijklmnop')"
    copy(AgentText, "s.run_id", run_id="n", text=ran, words=ran)
    _execute(
        "INSERT INTO seals_agentsession (team_id, name) SELECT team_id, session FROM seals_run WHERE session <> '' "
        "GROUP BY team_id, session ORDER BY min(id) ON CONFLICT DO NOTHING"
    )
    copy(Rerun, "s.run_id", run_id="n", uid="gen_random_uuid()", created_at=times["finished_at"], **times)
    for _, definition in indexes:
        _execute(definition)
    _execute("RESET session_replication_role")


def _tidy(command: str) -> None:
    """Runs a command on this population's tables, and spares the far larger ones of another."""
    for table, *_ in _execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema"):
        _execute(f'{command} "{table}"')


def _execute(statement: str, values: list[list[str]] | None = None) -> list[tuple[str, str]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []
