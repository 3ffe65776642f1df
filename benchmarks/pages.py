"""Time each page at 10,000 runs and at 1,000,000, side by side on one PostgreSQL.

    python -m benchmarks.pages [--runs N] [--rounds N] [--database URL]

Pages are rendered in this process, without a web server. A `--database` keeps its rows for the next time.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from functools import partial

import django
from django.db import connection
from django.test import Client

from benchmarks.measuring import side_by_side
from tests.services import backends

FEW = 10_000


def enter(runs: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE SCHEMA IF NOT EXISTS runs_{runs}; SET search_path = runs_{runs}, public")


def seconds(runs: int, client: Client, url: str) -> float:
    enter(runs)
    began = time.perf_counter()
    answer = client.get(url, headers={"Host": "localhost"})
    assert answer.status_code == 200, (url, answer.status_code)
    return time.perf_counter() - began


def measure(many: int, rounds: int, only: str) -> None:
    from benchmarks import population

    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    clients, pages = {}, {}
    for runs in (FEW, many):
        enter(runs)
        clients[runs] = Client()
        clients[runs].force_login(population.populate(runs))
        pages[runs] = population.addresses()
    print(f"| Page | p95 at {FEW:,} | p95 at {many:,} | Ratio |\n|---|--:|--:|--:|")
    for name in (name for name in pages[FEW] if only in name):
        contenders = {str(runs): partial(seconds, runs, clients[runs], pages[runs][name]) for runs in clients}
        times = side_by_side(contenders, rounds + 2)[2:]
        few, more = (
            statistics.quantiles([each[runs] for each in times], n=20, method="inclusive")[-1] for runs in contenders
        )
        print(f"| {name} | {few * 1000:.0f} ms | {more * 1000:.0f} ms | {more / few:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--only", default="", help="pages whose name holds this")
    parser.add_argument("--database", metavar="URL")
    parser.add_argument("--data", metavar="DIR", help="the data folder that goes with --database")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("SEALCASE_")]:
            del os.environ[name]
        os.environ.update(
            {"SEALCASE_DATABASE_URL": arguments.database}
            if arguments.database
            else stack.enter_context(backends.postgres()),
            SEALCASE_DATA_DIR=arguments.data or stack.enter_context(tempfile.TemporaryDirectory()),
            SEALCASE_SECRET_KEY="only for the benchmark",
            SEALCASE_LOG_SECRET="only for the benchmark, which signs nothing of worth",
            DJANGO_SETTINGS_MODULE="sealcase_server.settings",
        )
        django.setup()
        measure(arguments.runs, arguments.rounds, arguments.only)


if __name__ == "__main__":
    main()
