"""PostgreSQL, Redis and an S3 server. Each yields the variables that point Sealcase at it."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

from tests.services.processes import clean_environment, free_ports, is_listening, running
from tests.services.programs import need

_S3_KEYS = {"AWS_ACCESS_KEY_ID": "test-access", "AWS_SECRET_ACCESS_KEY": "test-secret-of-no-value"}


@contextmanager
def postgres(*, durable=False):
    with postgres_folder() as folder, postgres_server(folder, *free_ports(1), durable=durable) as variables:
        yield variables


@contextmanager
def postgres_folder():
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        create = [need("initdb"), "-D", f"{folder}/data", "-U", "sealcase", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **_as_postgres(folder))
        yield folder


@contextmanager
def postgres_server(folder, port, *, durable=False):
    """It is stopped as by a crash, and recovers when it is started on the same folder again."""

    def ready():
        return subprocess.run([need("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0

    command = [need("postgres"), "-D", f"{folder}/data", "-h", "127.0.0.1", "-p", port, "-k", ""]
    with running(command + ["-F"] * (not durable), f"{folder}/log", ready, signal.SIGQUIT, **_as_postgres(folder)):
        yield {"SEALCASE_DATABASE_URL": f"postgres://sealcase@127.0.0.1:{port}/postgres"}


def _as_postgres(folder):
    # PostgreSQL refuses to run as root.
    return {"cwd": folder, "env": clean_environment(folder), "user": "postgres" if os.geteuid() == 0 else None}


@contextmanager
def redis(port=None):
    port = port or free_ports(1)[0]
    with tempfile.TemporaryDirectory(prefix="redis-") as folder:
        command = [need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        with running(command, f"{folder}/log", lambda: is_listening(port), env=clean_environment(folder)):
            yield {"SEALCASE_REDIS_URL": f"redis://127.0.0.1:{port}/0"}


@contextmanager
def s3():
    with tempfile.TemporaryDirectory(prefix="seaweedfs-") as folder, s3_server(folder) as variables:
        yield variables


@contextmanager
def s3_server(folder, *more_options):
    weed = need("weed")
    ports = iter(free_ports(8))
    chosen = {
        f"{part}.port{kind}": next(ports) for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    command = [
        *(weed, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"),
        *("-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0", "-volume.preStopSeconds=0"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=100", *more_options),
        *(f"-{name}={port}" for name, port in chosen.items()),
    ]
    options = {"cwd": folder, "env": clean_environment(folder, **_S3_KEYS)}
    with running(command, f"{folder}/log", lambda: is_listening(chosen["s3.port"]), signal.SIGKILL, **options):
        yield {
            "SEALCASE_S3_BUCKET": "sealcase",
            "SEALCASE_S3_ENDPOINT": f"http://127.0.0.1:{chosen['s3.port']}",
            **_S3_KEYS,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
