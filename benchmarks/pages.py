"""Time each page and a purge at 10,000 runs and at 1,000,000, and the board for 5 teams and for 200.

    python -m benchmarks.pages [--runs N] [--rounds N] [--only WORDS] [--database URL]

All are on one PostgreSQL. Pages are rendered in this process, without a web server.
A `--database` keeps its rows for the next time.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import NamedTuple

from django.db import connection
from django.test import Client

from benchmarks.measuring import median_of, row, side_by_side
from tests.services import backends

FEW = 10_000
RUNS_OF_MANY_TEAMS = 50_000
BOARDS = {"Board of many teams": "/", "Board of many teams, one agent": "/?agent=codex"}


class Size(NamedTuple):
    runs: int
    teams: int = 1

    def __str__(self) -> str:
        return f"{self.runs:,} runs" if self.teams == 1 else f"{self.teams} teams"

    def enter(self) -> None:
        schema = f"runs_{self.runs}_teams_{self.teams}"
        with connection.cursor() as cursor:
            cursor.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}, public")


def seconds(size: Size, client: Client, url: str) -> float:
    size.enter()
    began = time.perf_counter()
    answer = client.get(url, headers={"Host": "localhost"})
    assert answer.status_code == 200, (url, answer.status_code)
    return time.perf_counter() - began


def compare(sizes: tuple[Size, Size], addresses: Callable[[], dict[str, str]], rounds: int, only: str) -> None:
    from benchmarks import population

    clients, pages = {}, {}
    for size in sizes:
        size.enter()
        clients[size] = Client()
        clients[size].force_login(population.populate(*size))
        pages[size] = addresses()
    print(f"| Page | p95 with {sizes[0]} | p95 with {sizes[1]} | Ratio |\n|---|--:|--:|--:|")
    for name in (name for name in pages[sizes[0]] if only in name):
        contenders = {str(size): partial(seconds, size, clients[size], pages[size][name]) for size in sizes}
        times = side_by_side(contenders, rounds + 2)[2:]
        few, more = (
            statistics.quantiles([each[size] for each in times], n=20, method="inclusive")[-1] for size in contenders
        )
        print(f"| {name} | {few * 1000:.0f} ms | {more * 1000:.0f} ms | {more / few:.1f} |", flush=True)


def purge_seconds(size: Size) -> float:
    """Times a lead's purge of one run, and the sweep that removes its files and names who keeps the rest."""
    from benchmarks import population
    from seals.models import Blob
    from seals.retention import purge, sweep

    size.enter()
    run = population.run_to_purge()
    began = time.perf_counter()
    purge.purge(run, "the benchmark", "To time it.")
    sweep.sweep_released()
    seconds = time.perf_counter() - began
    assert not Blob.objects.filter(team=run.team, digest=run.workdir).exists()
    assert run.remains.keepers.exists()
    return seconds


def measure(many: int, rounds: int, only: str) -> None:
    from benchmarks import population

    with connection.cursor() as cursor:
        cursor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
    if "teams" not in only:
        compare((Size(FEW), Size(many)), population.addresses, rounds, only)
    if only in "Purging":
        times = side_by_side({"few": partial(purge_seconds, Size(FEW)), "many": partial(purge_seconds, Size(many))}, 9)
        note = f"{median_of(times, 'many'):.2f} s against {median_of(times, 'few'):.2f} s"
        row("Purging one run", [each["many"] / each["few"] for each in times], "x", 3, note=note)
    if not only or "teams" in only:
        compare((Size(RUNS_OF_MANY_TEAMS, 5), Size(RUNS_OF_MANY_TEAMS, 200)), BOARDS.copy, rounds, only)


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
        # This sets Django up, and Python's garbage collector, as in a web process.
        import_module("sealcase_server.wsgi")
        measure(arguments.runs, arguments.rounds, arguments.only)


if __name__ == "__main__":
    main()
