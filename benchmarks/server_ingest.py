"""Runs taken in a second from four clients, beside MLflow's server on the same PostgreSQL and the same S3.

Both have two web processes, and get requests that were built beforehand, over connections that stay open. A run says
the same to each: a command, a claim, a commit, 30 package versions and an exit code. Ours also checks a signature,
looks for secrets, and has `beat` running, which counts, logs and schedules what arrives. MLflow is installed into a
throwaway environment.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg
from msgspec import structs

from benchmarks.measuring import median_of, row, side_by_side
from benchmarks.server_setup import Http, bearer, on_services
from sealcase.format.documents.signed import sign_seal
from tests.services.deployment import Deployment
from tests.services.processes import clean_environment, free_ports, is_listening, running, wait_for
from tests.services.samples import KEY, Sample, pack_of, signed_seal

CLIENTS, RUNS = 4, 300
_PEER = ("mlflow==3.18.2", "psycopg2-binary", "boto3")
_DEPS = {f"package{number}": f"1.{number}.0" for number in range(30)}
_FILES = {f"src/module{number}.py": b"print(%d)\n" % number for number in range(30)}

Job = Callable[[Http], object]


def ingest(top: Path, rounds: int) -> None:
    with on_services(top / "server") as server, server.process("beat"), _mlflow(top, server) as peer_url:
        headers = bearer(server.team("ingest").token)
        with closing(Http(server.url, headers)) as http:
            http.send("POST", "/api/v1/blobs/batch", pack_of(*_sample(None).blobs.values()))
        for work, new_file in (("its files already held", False), ("with a new artifact of 4 kB", True)):
            contenders = {
                "ours": partial(_rate, server.url, headers, partial(_our_run, new_file)),
                "MLflow": partial(_rate, peer_url, {}, partial(_peer_run, new_file)),
            }
            rates = side_by_side(contenders, rounds + 1)[1:]
            note = ", ".join(f"{name} {median_of(rates, name):.0f} a second" for name in contenders)
            ratios = [each["ours"] / each["MLflow"] for each in rates]
            row(f"Runs ingested against MLflow: {work}", ratios, "x", 5 if new_file else 3, at_least=True, note=note)


def _rate(url: str, headers: dict[str, str], prepare: Callable[[], Job]) -> float:
    def client(jobs: list[Job]) -> None:
        with closing(Http(url, headers)) as http:
            for job in jobs:
                job(http)

    shares = [[prepare() for _ in range(RUNS // CLIENTS)] for _ in range(CLIENTS)]
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, shares))
    return RUNS / (time.perf_counter() - began)


def _sample(artifact: bytes | None) -> Sample:
    sample = signed_seal(_FILES, {"out.txt": artifact or b"out\n"}, claim="The totals match")
    predicate = sample.seal.predicate
    snapshot = structs.replace(predicate.env_snapshot, deps=_DEPS)
    return Sample(sign_seal(structs.replace(predicate, env_snapshot=snapshot), KEY), sample.blobs)


def _our_run(new_file: bool) -> Job:
    """With a new file, the request of `sealcase push` for a workspace that it has pushed before."""
    artifact = os.urandom(4000) if new_file else None
    sample = _sample(artifact)
    document = sample.seal.document
    route, body = ("push", pack_of(document, artifact)) if artifact else ("seals", document)

    def job(http: Http) -> None:
        answer = json.loads(http.send("POST", f"/api/v1/{route}", body))
        assert (answer["missing"], answer.get("stored", 0)) == ([], int(new_file))

    return job


def _peer_run(new_file: bool) -> Job:
    """The fewest requests that leave a finished run: create, one batch, the artifact if any, and the end."""
    now, artifact = int(time.time() * 1000), os.urandom(4000)
    tags = {"command": "sh src/job.sh", "claim": "The totals match", "commit": "0" * 40}
    created = {"experiment_id": "0", "start_time": now, "tags": [{"key": k, "value": v} for k, v in tags.items()]}
    logged = {
        "params": [{"key": name, "value": version} for name, version in _DEPS.items()],
        "metrics": [{"key": "exit_code", "value": 0, "timestamp": now}],
    }

    def job(http: Http) -> None:
        run = json.loads(http.send("POST", "/api/2.0/mlflow/runs/create", created))["run"]["info"]["run_id"]
        http.send("POST", "/api/2.0/mlflow/runs/log-batch", {"run_id": run, **logged})
        if new_file:
            http.send("PUT", f"/api/2.0/mlflow-artifacts/artifacts/0/{run}/artifacts/out.txt", artifact)
        http.send("POST", "/api/2.0/mlflow/runs/update", {"run_id": run, "status": "FINISHED", "end_time": now})

    return job


@contextmanager
def _mlflow(top: Path, server: Deployment) -> Iterator[str]:
    ours, (port,) = server.variables, free_ports(1)
    uv = [sys.executable, "-m", "uv", "--quiet"]
    for words in (("venv", "--python", sys.executable, "mlflow"), ("pip", "install", "--python", "mlflow", *_PEER)):
        subprocess.run([*uv, *words], cwd=top, check=True)
    with psycopg.connect(ours["SEALCASE_DATABASE_URL"], autocommit=True) as database:
        database.execute("CREATE DATABASE mlflow")
    address = ours["SEALCASE_DATABASE_URL"].replace("postgres:", "postgresql+psycopg2:").rpartition("/")[0]
    variables = clean_environment(
        top / "mlflow-home",
        PATH=f"{top}/mlflow/bin:/usr/bin:/bin",
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_S3_ENDPOINT_URL=ours["SEALCASE_S3_ENDPOINT"],
        **{name: value for name, value in ours.items() if name.startswith("AWS_")},
    )
    command = [
        *(top / "mlflow/bin/mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 2),
        *("--backend-store-uri", f"{address}/mlflow", "--uvicorn-opts=--no-access-log"),
        *("--artifacts-destination", f"s3://{ours['SEALCASE_S3_BUCKET']}/mlflow"),
    ]
    with running(command, top / "mlflow.log", cwd=top, env=variables) as process:
        wait_for(lambda: is_listening(port) or process.poll(), "MLflow to start", 900)
        yield f"http://127.0.0.1:{port}"
