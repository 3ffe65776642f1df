"""Under load, processes are killed and services fail. Nothing acknowledged is lost, and no rerun counts twice."""

import random
import time

import pytest
import redis

from tests.faults.cluster import clustered
from tests.faults.extent import LONG, SEED
from tests.faults.load import Load
from tests.services.deployment import need_sandbox
from tests.services.processes import wait_for

SECONDS = 6 if LONG else 1


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need_sandbox()
    settings = {"SEALCASE_RERUN_LEASE_SECONDS": "4", "SEALCASE_WEB_WORKERS": "2" if LONG else "1"}
    with clustered(tmp_path_factory.mktemp("cluster"), **settings) as cluster:
        yield cluster


def test_a_worker_goes_on_when_redis_was_down_as_it_took_a_message_up(cluster):
    agent = cluster.server.team("unheard")

    def post(seconds):
        return agent.post_job(f"sleep {seconds}; echo out > out.txt")

    for seconds in (3, 3, 0):
        post(seconds)
    wait_for(lambda: cluster.sql("SELECT count(*) >= 2 FROM replays_rerun WHERE attempt > 0")[0][0], "two reruns")
    # Both of the worker's places are busy, and it is handed the next messages meanwhile.
    time.sleep(1.5)
    cluster.parts["redis"].close()
    wait_for(lambda: not cluster.sql("SELECT id FROM replays_rerun WHERE state = 'running'"), "the reruns to end")
    cluster.parts["redis"].start()
    assert agent.latest_rerun(post(0))["verdict"] == "reproduced"
    assert "heard nothing" not in (cluster.server.folder / "worker.log").read_text()


def kills(cluster, load, draw):
    targets = ["client", "web", "worker", "beat"] * (25 if LONG else 1)
    for target in draw.sample(targets, len(targets)):
        time.sleep(draw.uniform(0, 3 if LONG else 1))
        load.kill_client() if target == "client" else cluster.parts[target].kill(draw)


def redis_flushed_and_restarted(cluster, load, draw):
    for _ in range(SECONDS):
        redis.Redis.from_url(cluster.server.variables["SEALCASE_REDIS_URL"]).flushall()
        time.sleep(draw.random())
    _restart(cluster.parts["redis"])


def postgres_crashed(cluster, load, draw):
    for _ in range(3 if LONG else 1):
        time.sleep(draw.uniform(0, SECONDS))
        _restart(cluster.parts["postgres"])


def _restart(part):
    part.close()
    time.sleep(SECONDS / 2)
    part.start()


def s3(fault):
    def strike(cluster, load, draw):
        gateway = cluster.gateway
        gateway.struck, gateway.fault = 0, fault
        try:
            wait_for(lambda: gateway.struck, f"S3 to be used while it is {fault}")
            time.sleep(SECONDS)
        finally:
            gateway.fault = ""

    strike.__name__ = f"s3_{fault}"
    return strike


FAULTS = [kills, redis_flushed_and_restarted, postgres_crashed, *map(s3, ("down", "mute", "slow", "short", "wrong"))]


@pytest.mark.parametrize(
    "faults",
    [[each] for each in FAULTS] if LONG else [FAULTS],
    ids=[each.__name__ for each in FAULTS] if LONG else None,
)
def test_nothing_acknowledged_is_lost_and_no_rerun_counts_twice(cluster, tmp_path, faults):
    load, draw = Load(cluster.server.team(faults[0].__name__), tmp_path), random.Random(SEED)
    with load.running():
        for fault in faults:
            fault(cluster, load, draw)
        time.sleep(SECONDS / 2)
    load.audit(lambda: cluster.sql("UPDATE replays_rerun SET due_at = now() WHERE state = 'queued' AND due_at > now()"))
