"""What the server can take, on PostgreSQL, Redis and SeaweedFS, all on this machine.

python -m benchmarks.server [ROW ...] [--rounds N]
"""

import argparse
import itertools
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

import boto3
import psutil
import psycopg
from botocore.config import Config

from benchmarks.measuring import cost_of, fill, median_of, peak_of, row, side_by_side
from benchmarks.server_ingest import ingest
from benchmarks.server_setup import Http, bearer, on_services
from tests.services.deployment import PROGRAMS, Caller, Deployment, Machine
from tests.services.processes import wait_for
from tests.services.samples import pack_of, plain_seal

_SLEEP = 2
_teams = (f"team{number}" for number in itertools.count())


def push(top: Path, rounds: int) -> None:
    """The baseline goes straight to S3 on one open connection. Ours goes through the server, to a new team."""
    with on_services(top / "server") as server:
        machine = Machine(top / "machine", server.team(next(_teams)))
        fill(machine.project, 10_000, 200_000_000)
        offline = machine.variables | {"SEALCASE_URL": ""}
        cost_of([PROGRAMS / "sealcase", "run", "--", "true"], machine.project, offline)

        def ours() -> float:
            variables = machine.variables | {"SEALCASE_TOKEN": server.team(next(_teams)).token}
            return cost_of([PROGRAMS / "sealcase", "push", "--all"], machine.project, variables).seconds

        contenders = {"ours": ours, "one PUT per file": partial(_put_each, server, machine.project)}
        times = side_by_side(contenders, min(rounds, 3))
        note = ", ".join(f"{name} {median_of(times, name):.1f} s" for name in contenders)
        ratios = [each["one PUT per file"] / each["ours"] for each in times]
        row("First push of 10,000 files to S3 against one PUT per file", ratios, "x", 5, at_least=True, note=note)


def _put_each(server: Deployment, folder: Path) -> float:
    variables, prefix = server.variables, next(_teams)
    keys = variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"]
    config = Config(request_checksum_calculation="when_required", proxies={})
    session = boto3.Session(*keys, region_name=variables["AWS_DEFAULT_REGION"])
    client = session.client("s3", endpoint_url=variables["SEALCASE_S3_ENDPOINT"], config=config)
    paths, began = list(folder.rglob("*.txt")), time.perf_counter()
    for path in paths:
        client.put_object(Bucket=variables["SEALCASE_S3_BUCKET"], Key=f"{prefix}/{path.name}", Body=path.read_bytes())
    return time.perf_counter() - began


def memory(top: Path, _: int) -> None:
    """The artifact is sealed and pushed, rerun by a worker, pulled to another machine, and read by `fsck`."""
    with on_services(top / "server") as server, server.process("worker"), server.process("beat"):
        agent = server.team("large")
        first, second = Machine(top / "first", agent), Machine(top / "second", agent)

        def peak(machine: Machine, *words: str) -> int:
            return cost_of([PROGRAMS / "sealcase", *words], machine.project, machine.variables).peak_bytes

        peaks = {"run and push": peak(first, "run", "--", "sh", "-c", "yes sealed | head -c 2000000000 > artifact.bin")}
        seal_id = json.loads(first.sealcase("show", "last", "--json").stdout)["id"]
        first.wipe()
        assert agent.latest_rerun(seal_id)["verdict"] == "reproduced"
        peaks["pull"] = peak(second, "pull", seal_id)
        peaks["fsck"] = cost_of([PROGRAMS / "sealcase-server", "fsck"], server.folder, server.variables).peak_bytes
        for process in psutil.Process().children():
            for role in {"serve", "worker", "beat"}.intersection(process.cmdline()):
                peaks[role] = max(map(peak_of, [process, *process.children(recursive=True)]))
        note = ", ".join(f"{name} {size / 1e6:.0f}" for name, size in peaks.items())
        row("The largest process as a 2 GB artifact travels", [max(peaks.values()) / 1e6], " MB", 200, note=note)


def workers(top: Path, rounds: int) -> None:
    """Each worker is a `worker` command of its own, and takes one rerun at a time."""
    with on_services(top / "server") as server, server.process("beat"):
        rates = side_by_side({name: partial(_throughput, server, int(name)) for name in "14"}, min(rounds, 3))
        note = ", ".join(f"{name}: {median_of(rates, name):.2f} a second" for name in "14")
        ratios = [each["4"] / each["1"] for each in rates]
        row(f"Reruns of `sleep {_SLEEP}`, four workers against one", ratios, "x", 3.5, at_least=True, note=note)
        with _working(server, 4):
            busy, other = server.team(next(_teams)), server.team(next(_teams))
            busy.latest_rerun(_post_sleepers(busy, 300)[0])
            waits = []
            for _ in range(rounds):
                began = time.perf_counter()
                other.latest_rerun(*_post_sleepers(other, 1))
                waits.append((time.perf_counter() - began) / _SLEEP)
        row("One team's rerun, from post to verdict, behind another's 300", waits, "x its sleep", 3)


@contextmanager
def _working(server: Deployment, count: int) -> Iterator[None]:
    warming = server.team(next(_teams))
    with ExitStack() as stack, psycopg.connect(server.variables["SEALCASE_DATABASE_URL"], autocommit=True) as database:
        database.execute("DELETE FROM replays_worker")
        for _ in range(count):
            stack.enter_context(server.process("worker", "--concurrency", "1"))
        wait_for(lambda: database.execute("SELECT FROM replays_worker WHERE name ~ '@'").rowcount == count, "workers")
        for seal_id in _post_sleepers(warming, 2 * count):
            warming.latest_rerun(seal_id)
        yield


def _throughput(server: Deployment, count: int) -> float:
    """From the moment that the reruns were queued to the last verdict."""
    agent = server.team(next(_teams))
    with _working(server, count):
        reports = [agent.latest_rerun(seal_id) for seal_id in _post_sleepers(agent, 5 * count)]
    assert {report["verdict"] for report in reports} == {"reproduced"}
    began, ended = ([datetime.fromisoformat(each[name]) for each in reports] for name in ("created_at", "finished_at"))
    return len(reports) / (max(ended) - min(began)).total_seconds()


def _post_sleepers(agent: Caller, count: int) -> list[str]:
    files = {"job.sh": b"sleep %d; echo out > out.txt" % _SLEEP}
    with closing(Http(agent.server.url, bearer(agent.token))) as http:
        http.send("POST", "/api/v1/blobs/batch", pack_of(*files.values(), b"out\n"))
        return [json.loads(http.send("POST", "/api/v1/seals", plain_seal(files)))["id"] for _ in range(count)]


def main() -> None:
    rows = {each.__name__: each for each in (push, ingest, memory, workers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(rows))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.rows or rows:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            rows[name](Path(folder).resolve(), arguments.rounds)


if __name__ == "__main__":
    main()
