"""The server's periodic duties. `beat` runs them, or `serve` when there is no Redis.

They never wait behind a long rerun, and each is safe to run from several processes at once.
"""

import logging
import threading
from collections.abc import Callable

from django.db import close_old_connections, connection

from metrics import tallies, vitals
from metrics.alerts import delivery, events
from replays import health, queue, schedule, tasks
from sealcase_server.maintenance import scrub
from seals.ingest import arrival
from seals.log.entries import sign_pending
from seals.retention import needs, purge, sweep
from teams.pages import actions, login

log = logging.getLogger(__name__)


def _queue_due() -> None:
    if schedule.queue_due():
        tasks.wake()


DUTIES: tuple[tuple[Callable[[], object], float], ...] = (
    (_queue_due, 0.5),
    (queue.requeue_lost, 2),
    # Whoever reads the tallies refreshes them first, so this only keeps that work small.
    (tallies.refresh, 15),
    (sign_pending, 5),
    (scrub.take_turn, 10),
    (arrival.complete_stranded, 60),
    (events.announce_conclusions, 2),
    (events.announce_claims, 2),
    (events.announce_crossings, 30),
    (delivery.send_due, 2),
    (purge.purge_expired, 600),
    (needs.index_all, 60),
    (sweep.sweep_released, 60),
    (vitals.measure_usage, 600),
    (health.note_schedule, 2 * health.CHECK_IN_SECONDS),
    (health.forget_gone, 3600),
    (login.forget_old_attempts, 3600),
    (actions.forget_old_forms, 3600),
)
"""Each duty, with the seconds to wait after it."""


def start(stop: threading.Event) -> list[threading.Thread]:
    """Starts a thread for each duty, which repeats it until `stop` is set."""
    threads = [threading.Thread(target=_repeat, args=(*duty, stop), daemon=True) for duty in DUTIES]
    for thread in threads:
        thread.start()
    return threads


def _repeat(duty: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            close_old_connections()
            duty()
        except Exception:
            log.exception("%s.%s failed, and will be tried again", duty.__module__, duty.__name__)
            stop.wait(5)
        # Each thread has a connection of its own, which a rare duty need not keep.
        if seconds > 10:
            connection.close()
        stop.wait(seconds)
    connection.close()
