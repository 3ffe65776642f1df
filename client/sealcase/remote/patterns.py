"""Fetches the patterns that a team has its recordings masked with."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from sealcase.config import store_folder
from sealcase.errors import SealcaseError
from sealcase.format.digest import digest_of
from sealcase.remote.connection import Refused, Server
from sealcase.store.durable import write_file

_RECENT_SECONDS = 300
_HOOK_SECONDS = 3


class _Answer(msgspec.Struct):
    """Holds the patterns, as the server gives them and as this machine remembers them."""

    patterns: tuple[str, ...]


def team_patterns(
    environ: Mapping[str, str], warn: Callable[[str], None], seconds: float | None = None
) -> tuple[str, ...]:
    """Gives today's patterns, or with the server out of reach those that it last gave."""
    kept = _kept_at(environ)
    try:
        server = Server.from_environ(environ)
        if server is None:
            return ()
        server.patient = False
        server.impatient_seconds = seconds or server.impatient_seconds
        with closing(server):
            answer = msgspec.convert(server.json("GET", "/recordings/patterns"), _Answer)
    except (SealcaseError, msgspec.ValidationError) as error:
        if isinstance(error, Refused) and error.code == "not_found":
            return ()
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(kept.read_bytes(), type=_Answer).patterns
        warn(f"the recording is NOT MASKED with your team's patterns, which could not be fetched: {error}")
        return ()
    with suppress(OSError):
        kept.parent.mkdir(exist_ok=True)
        write_file(kept, msgspec.json.encode(answer), store_folder(environ) / "tmp")
    return answer.patterns


def recent_patterns(environ: Mapping[str, str]) -> tuple[str, ...]:
    """Gives the patterns of the last few minutes, for a hook that must not ask the server each time."""
    kept = _kept_at(environ)
    with suppress(OSError, msgspec.DecodeError):
        if time.time() - kept.stat().st_mtime < _RECENT_SECONDS:
            return msgspec.json.decode(kept.read_bytes(), type=_Answer).patterns
    return team_patterns(environ, warn=lambda _: None, seconds=_HOOK_SECONDS)


def _kept_at(environ: Mapping[str, str]) -> Path:
    # The token stands for the team. The variables are taken as they were typed, since kept files are named so.
    whose = f"{environ.get('SEALCASE_URL')} {environ.get('SEALCASE_TOKEN')}".encode(errors="replace")
    return store_folder(environ) / "patterns" / digest_of(whose)[:32]
