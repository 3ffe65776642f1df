"""Does a worker's part, under Celery and embedded alike: claims a job, keeps its lease, and stores its report."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.conf import settings
from django.db import Error, close_old_connections, connection

from replays import health, queue
from replays.attempt import rerun_stored
from replays.models import Rerun
from sealcase.format.report import Verdict
from sealcase.rerun.isolation import sandbox

_POLL_SECONDS = 0.25
# These span over an hour, for which a store that returns wrong bytes moves no rate.
_STORE_RETRIES = 5

log = logging.getLogger(__name__)


def own_name() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def work_once(name: str, stopping: Callable[[], bool], on_claim: Callable[[], None] = lambda: None) -> bool:
    """Does one job, and returns whether there was one. `on_claim` is called before the long part."""
    problem = sandbox.sandbox_problem()
    health.check_in(name, problem)
    if problem and not settings.ALLOW_UNSANDBOXED:
        _refuse_asked(name, problem)
        return False
    if stopping():
        return False
    job = queue.claim(name)
    if job is None:
        return False
    on_claim()
    carry_out(job, stopping)
    return True


def carry_out(job: Rerun, stopping: Callable[[], bool], finished_at: datetime | None = None) -> None:
    """Reruns a claimed job, in the sandbox if this machine has one. Only the demo gives it another date."""
    problem = sandbox.sandbox_problem()
    with _heartbeat(job, problem) as lost:
        # Sealed bytes that read wrong count at first as a fault of the store, so that the job is tried again.
        blame_store = (job.scheduled or job.witness) and job.errors < _STORE_RETRIES
        report = rerun_stored(
            job.run,
            sandbox=not problem,
            cancelled=lambda: lost.is_set() or stopping(),
            blame_store=blame_store,
            as_witness=job.witness,
        )
        # Whatever stops this worker may have hit the command too, so its result says nothing of the run.
        if stopping():
            queue.release(job)
        elif queue.finish(job, report, finished_at=finished_at):
            kind = "Witness" if job.witness else "Rerun"
            log.info("%s of %s for team %s: %s", kind, job.run.seal_id[:12], job.run.team, report.verdict)


def start_embedded(stop: threading.Event) -> list[threading.Thread]:
    """Starts worker threads in this process, for a server without Redis."""

    def loop() -> None:
        while not stop.is_set():
            try:
                close_old_connections()
                if not work_once(own_name(), stop.is_set):
                    stop.wait(_POLL_SECONDS)
            except Exception:
                log.exception("The worker failed, and will try again")
                stop.wait(5)
        connection.close()

    threads = [threading.Thread(target=loop, daemon=True) for _ in range(settings.RERUN_WORKERS)]
    for thread in threads:
        thread.start()
    return threads


def _refuse_asked(name: str, problem: str) -> None:
    """Tells whoever asked for a rerun that no worker has a sandbox. Scheduled reruns wait for one that has."""
    message = f"No worker has a sandbox: {problem} The operator can opt out with SEALCASE_ALLOW_UNSANDBOXED=1."
    asked = queue.waiting().filter(scheduled=False, witness=False)
    while asked.exists() and not health.live_workers().filter(takes_reruns=True):
        job = queue.claim(name, asked)
        if job is None:
            return
        queue.finish(job, queue.bare_report(Verdict.ERROR, "environment", "sandbox", message), retry=False)


@contextmanager
def _heartbeat(job: Rerun, problem: str | None) -> Iterator[threading.Event]:
    """Renews the job's lease from a thread. Yields an event that is set once another worker has taken the job over."""
    done = threading.Event()
    lost = threading.Event()

    def beat() -> None:
        while not done.wait(min(settings.RERUN_LEASE_SECONDS / 4, 15)):
            try:
                if not queue.renew(job):
                    lost.set()
                health.check_in(job.worker, problem)
            except Error as error:
                log.warning("The lease of rerun %s was not renewed: %s", job.uid, error)
                connection.close()
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield lost
    finally:
        done.set()
        thread.join()
