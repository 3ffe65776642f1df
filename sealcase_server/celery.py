"""Start the Celery processes."""

import os

from django.conf import settings
from django.core.management import CommandError
from django.db import connections

from replays.tasks import app
from sealcase_server import serving


def prepare() -> None:
    if not settings.REDIS_URL:
        raise CommandError("SEALCASE_REDIS_URL is not set. Without Redis, `sealcase-server serve` does this itself.")
    serving.prepare()
    connections.close_all()
    # Celery imports from the current folder, where a user's own modules would shadow ours.
    os.chdir(settings.DATA_DIR)
    os.environ["CELERY_SKIP_CHECKS"] = "1"


def start(*arguments: str) -> None:
    app.start(["--quiet", *arguments])
