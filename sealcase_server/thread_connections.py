"""Closes a thread's database connection when the thread ends.

Granian ends the threads that have been idle for a while. Django would leave each one's connection open until the next
full garbage collection, and bursts of requests could so use up all that the database allows.
"""

import threading
from typing import Any

from django.db.backends.signals import connection_created

_of_this_thread = threading.local()


class _Closer:
    """Only its thread refers to it, so Python frees it as that thread ends."""

    def __init__(self, driver_connection: Any) -> None:
        self._driver_connection = driver_connection

    def __del__(self) -> None:
        self._driver_connection.close()


def close_with_their_threads() -> None:
    connection_created.connect(_note_connection)


def _note_connection(connection: Any, **_: Any) -> None:
    _of_this_thread.closer = _Closer(connection.connection)
