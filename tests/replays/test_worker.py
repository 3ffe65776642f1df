from types import SimpleNamespace

import pytest
import redis
from django.utils import timezone
from kombu.asynchronous.timer import Timer
from msgspec import structs

from replays import queue, worker
from sealcase_server.celery import CheckingIn
from seals.models import Run
from seals.storage.objects import object_store
from tests.services.deployment import need_sandbox
from tests.services.samples import plain_seal

# The lease is renewed by a thread of its own, which must see what the test has written.
pytestmark = pytest.mark.django_db(transaction=True)


def posted(agent, script, **fields):
    need_sandbox()
    agent.upload(script, b"out\n")
    return agent.seal(plain_seal({"job.sh": script}, **fields))


def verdict_of(run):
    rerun = queue.ask(run, "a test")
    assert worker.work_once("a test", bool)
    rerun.refresh_from_db()
    return rerun.verdict


def test_a_gap_excuses_a_mismatch_only_until_the_run_has_reproduced(agent):
    run = posted(agent, b"exit 3", gaps=[{"kind": "network", "subject": "example.org"}])
    assert verdict_of(run) == "blocked"
    Run.objects.update(has_reproduced=True)
    assert verdict_of(run) == "failed"


@pytest.mark.parametrize(("errors", "verdict"), [(4, "reproduced"), (5, "blocked")])
def test_a_scheduled_rerun_sits_out_a_store_that_returns_wrong_bytes(agent, monkeypatch, errors, verdict):
    run, now = posted(agent, b"echo out > out.txt"), timezone.now()
    run.reruns.create(team=run.team, scheduled=True, created_at=now, due_at=now, errors=errors)
    with monkeypatch.context() as patch:
        patch.setattr(object_store(), "read_range", lambda key, start, length: bytes(length))
        assert worker.work_once("a test", bool)
    run.reruns.update(due_at=now)
    worker.work_once("a test", bool)
    assert run.reruns.get().verdict == verdict


def test_a_worker_reconnects_when_reruns_wait_and_it_hears_nothing(agent):
    parent = SimpleNamespace(hostname="1@here", timer=Timer())
    (step := CheckingIn(parent)).start(parent)
    for _ in range(3):
        step.check_in("1@here")
    queue.ask(agent.seal(plain_seal()), "a test")
    for _ in range(2):
        step.check_in("1@here")
    with pytest.raises(redis.ConnectionError):
        step.check_in("1@here")


def test_a_run_with_a_sandbox_of_its_own_needs_the_operators_setting(agent, settings, monkeypatch):
    run = posted(agent, b"unshare --user true && echo out > out.txt")
    seal = run.seal()
    nested = structs.replace(seal, predicate=structs.replace(seal.predicate, made_user_namespace=True))
    monkeypatch.setattr(Run, "seal", lambda _: nested)
    assert verdict_of(run) == "blocked"
    settings.RERUN_NESTED_SANDBOXES = True
    assert verdict_of(run) == "reproduced"


def test_the_operators_time_limit_ends_a_rerun(agent, settings):
    settings.RERUN_MIN_SECONDS = settings.RERUN_MAX_SECONDS = 1
    assert verdict_of(posted(agent, b"sleep 30; echo out > out.txt")) == "failed"


def test_a_worker_that_lost_its_job_stops_the_command_and_reports_nothing(agent, settings):
    settings.RERUN_LEASE_SECONDS, settings.RERUN_MIN_SECONDS = 1, 3600
    rerun = queue.ask(posted(agent, b"sleep 600"), "a test")
    job = queue.claim("the first")
    queue.release(job)
    queue.claim("the second")
    worker.carry_out(job, bool)
    rerun.refresh_from_db()
    assert (rerun.state, rerun.worker, rerun.body) == ("running", "the second", None)
