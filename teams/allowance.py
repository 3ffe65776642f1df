"""The limit on a token's requests a minute, shared by every web process.

A process reserves requests from the token's row in blocks, so the limit holds across machines at the cost of one
write for each hundredth of it.
"""

import threading
import time

from django.db.models import Case, F, Q, Value, When

from teams.models import Token

_reserved: dict[str, tuple[int, int]] = {}
_lock = threading.Lock()


def spend(token: Token, limit: int) -> int:
    """Count one request. Return 0 if it may go ahead, else the seconds to wait."""
    minute, second = divmod(int(time.time()), 60)
    with _lock:
        reserved_in, left = _reserved.get(token.digest, (0, 0))
        if reserved_in == minute and left:
            _reserved[token.digest] = (minute, left - 1)
            return 0
    block = max(limit // 100, 1)
    has_room = Q(minute__lt=minute) | Q(granted__lte=limit - block)
    granted = Case(When(minute__lt=minute, then=Value(block)), default=F("granted") + block)
    if not Token.objects.filter(has_room, pk=token.pk).update(minute=minute, granted=granted):
        return 60 - second
    with _lock:
        reserved_in, left = _reserved.get(token.digest, (0, 0))
        _reserved[token.digest] = (minute, block - 1 + (left if reserved_in == minute else 0))
    return 0
