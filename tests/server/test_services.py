"""The processes of `docker-compose.yml`, on real PostgreSQL, Redis and SeaweedFS."""

import re
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
import redis

from tests.services import story
from tests.services.compose import compose_services
from tests.services.deployment import deployed, need_sandbox
from tests.services.processes import wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need_sandbox()
    with deployed(tmp_path_factory.mktemp("services"), services=True, SEALCASE_RERUN_LEASE_SECONDS="4") as server:
        yield server


def test_the_story(server, tmp_path):
    @contextmanager
    def workers():
        with server.process("worker"), server.process("beat"):
            yield

    story.tell(server, tmp_path / "machine", workers)
    assert not (server.folder / "data" / "objects").exists()
    assert not (server.folder / "data" / "sealcase.sqlite3").exists()


def test_idle_workers_are_counted_until_they_stop(server):
    token = server.team("health").token

    def workers():
        request = urllib.request.Request(f"{server.url}/metrics", headers={"Authorization": f"Bearer {token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return int(re.search(rb"\nsealcase_workers (\d+)", answer.read())[1])

    before = workers()
    redis.Redis.from_url(server.variables["SEALCASE_REDIS_URL"]).flushall()
    with server.process("worker", "--concurrency=1"):
        wait_for(lambda: workers() == before + 1, "a worker that gets no task to be counted")
    assert workers() == before


def test_the_web_servers_idle_threads_give_their_connections_back(server):
    agent = server.team("bursts")
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(agent.get, ["seals"] * 300))
    with psycopg.connect(server.variables["SEALCASE_DATABASE_URL"], autocommit=True) as database:
        assert database.execute(others).fetchone()[0] > 4
        # Each of the two web processes keeps one thread.
        wait_for(lambda: database.execute(others).fetchone()[0] <= 2, "idle threads to close their connections", 120)


def test_a_rerun_outlives_a_stopped_worker_a_killed_one_and_a_flushed_redis(server):
    agent = server.team("faults")
    seal_id = agent.post_job("sleep 10; echo out > out.txt")
    with server.process("beat"):
        for stop in (signal.SIGTERM, signal.SIGKILL):
            with server.process("worker", stop=stop):
                agent.latest_rerun(seal_id, "running")
            agent.latest_rerun(seal_id, "queued")
        redis.Redis.from_url(server.variables["SEALCASE_REDIS_URL"]).flushall()
        with server.process("worker"):
            report = agent.latest_rerun(seal_id)
    # A machine that stalls for a lease adds an attempt.
    assert report["verdict"] == "reproduced"
    assert report["attempt"] >= 3
    rate = agent.get("teams/faults/metrics")["replay_success_rate"]
    assert (rate["numerator"], rate["denominator"]) == (1, 1)


def test_the_compose_file_starts_the_same_commands_with_the_same_settings(server, tmp_path):
    services = compose_services(tmp_path)
    ours = [services[name] for name in ("web", "worker", "beat")]
    assert [service["command"][0] for service in ours] == ["serve", "worker", "beat"]
    for service in ours:
        given = {name for name, value in service["environment"].items() if value}
        assert given - set(server.variables) == {"POSTGRES_PASSWORD", "S3_SECRET", "SEALCASE_S3_SYNC_DIR"}
        assert service["cap_drop"] == ["ALL"]
        assert not service.get("privileged")
