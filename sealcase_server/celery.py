"""Start the Celery processes."""

import logging
import os
import time

from django.conf import settings
from django.core.management import CommandError
from django.db import OperationalError, connections

from replays.tasks import app
from sealcase_server import serving
from teams.setup import Unanswered

log = logging.getLogger(__name__)


def prepare() -> None:
    if not settings.REDIS_URL:
        raise CommandError("SEALCASE_REDIS_URL is not set. Without Redis, `sealcase-server serve` does this itself.")
    _wait_for_services()
    connections.close_all()
    # Celery imports from the current folder, where a user's own modules would shadow ours.
    os.chdir(settings.DATA_DIR)
    os.environ["CELERY_SKIP_CHECKS"] = "1"


def _wait_for_services() -> None:
    """After a power cut the database may be the last to come up, and nobody would miss a worker that gave up."""
    pause = 1
    while True:
        try:
            return serving.prepare()
        except (Unanswered, OperationalError) as error:
            log.warning("Trying again in %d s. %s", pause, error)
            connections.close_all()
            time.sleep(pause)
            pause = min(2 * pause, 10)


def start(*arguments: str) -> None:
    app.start(["--quiet", *arguments])
