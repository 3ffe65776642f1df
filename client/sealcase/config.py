"""Reads every `SEALCASE_*` variable, for the client and the server alike.

The readers take a setting's name without that prefix. A variable that is empty counts as not set.
"""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

from msgspec import Struct, structs

from sealcase.errors import UsageError
from sealcase.format.predicate import Session
from sealcase.format.tree import MAX_FILES

PREFIX = "SEALCASE_"

_NUMBER = r"(?P<digits>[0-9]{1,18}) ?(?:(?P<unit>[kmgt])i?)?b?"
_UNITS = {None: 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_TRUE = ("1", "true", "yes", "on")
_FALSE = ("0", "false", "no", "off")
# Each agent, with the variable in which its commands get their session's id, and one that only gives the agent away.
# Cursor and Copilot imitate some of Claude Code's variables, so it comes last.
_AGENT_VARIABLES = (
    ("codex", "CODEX_SESSION_ID", "CODEX_THREAD_ID"),
    ("gemini", "GEMINI_SESSION_ID", "GEMINI_CLI"),
    ("opencode", "OPENCODE_SESSION_ID", "OPENCODE"),
    ("cursor", "CURSOR_CONVERSATION_ID", "CURSOR_AGENT"),
    ("copilot", "COPILOT_AGENT_SESSION_ID", "COPILOT_CLI"),
    ("claude", "CLAUDE_CODE_SESSION_ID", "CLAUDECODE"),
)


def text(name: str, default: str = "", environ: Mapping[str, str] = os.environ) -> str:
    return environ.get(PREFIX + name, "").strip() or default


def words(name: str) -> list[str]:
    """Reads a list whose items are separated by commas or spaces."""
    return text(name).replace(",", " ").split()


def flag(name: str) -> bool:
    value = text(name, "0").lower()
    if value not in (*_TRUE, *_FALSE):
        raise UsageError(f"{PREFIX}{name} must be 1 or 0, not {value!r}.")
    return value in _TRUE


def number(name: str, default: int, environ: Mapping[str, str] = os.environ) -> int:
    """Reads a whole number. K, M, G and T after it stand for powers of 1024."""
    value = text(name, str(default), environ)
    match = re.fullmatch(_NUMBER, value.lower().replace("_", ""))
    if match is None:
        variable = PREFIX + name
        raise UsageError(f"{variable} is {value!r}, but {variable} must be a whole number, such as 5000 or 64M.")
    return int(match["digits"]) * _UNITS[match["unit"]]


def positive_number(name: str, default: int) -> int:
    """Reads a number like `number`, but refuses 0, which an operator might take to mean "no limit"."""
    value = number(name, default)
    if value == 0:
        raise UsageError(f"{PREFIX}{name} must be a whole number above 0, not '0'.")
    return value


def server_url(environ: Mapping[str, str] = os.environ) -> str:
    """Returns the address of the client's server, or an empty string if it has none."""
    return server_address(text("URL", "", environ))


def server_address(url: str) -> str:
    """Spells a server's address in the one way by which the store knows it."""
    return url.strip().rstrip("/").removesuffix("/api/v1")


def current_session(environ: Mapping[str, str] = os.environ) -> Session | None:
    """Returns the session that a command runs in. Our own variables come before those that an agent sets."""
    session_id = text("SESSION", "", environ)
    agent = text("AGENT", "", environ)
    for name, id_variable, marker in _AGENT_VARIABLES:
        if environ.get(id_variable) or environ.get(marker):
            session_id = session_id or environ.get(id_variable, "").strip()
            agent = agent or name
            break
    if not session_id and not agent:
        return None
    return Session(session_id or None, agent or None)


def store_folder(environ: Mapping[str, str] = os.environ) -> Path:
    """Returns the folder of the client's local store."""
    chosen = environ.get(PREFIX + "HOME")
    if chosen:
        return Path(chosen).expanduser().absolute()
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/sealcase"
    return Path(environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "sealcase"


def fallback_folder(environ: Mapping[str, str] = os.environ) -> Path:
    """Returns the folder of the store that is used where the local one can't be written."""
    return Path(environ.get("TMPDIR") or "/tmp").absolute() / f"sealcase-{os.getuid()}"


def sandbox_fallbacks(environ: Mapping[str, str] = os.environ) -> list[Path]:
    """Returns where commands in the agent's sandbox may have their fallback. Claude Code gives them another TMPDIR."""
    usual = fallback_folder(environ)
    session = current_session(environ)
    if not session or session.agent != "claude":
        return [usual]
    temp = Path(environ.get("CLAUDE_CODE_TMPDIR") or ("/tmp" if sys.platform == "darwin" else usual.parent)).absolute()
    return [usual, temp / "claude" / usual.name, temp / f"claude-{os.getuid()}" / usual.name]


class _Limits(Struct, frozen=True):
    """Numbers with defaults. Each is set by the variable that is named after `group` and its field."""

    group: ClassVar[str] = ""

    @classmethod
    def from_environ(cls, environ: Mapping[str, str] = os.environ) -> Self:
        defaults = structs.asdict(cls())
        return cls(**{name: number(cls.group + name.upper(), default, environ) for name, default in defaults.items()})


class CaptureLimits(_Limits, frozen=True):
    """Limits what one run seals. Each field is set as `SEALCASE_<FIELD>`."""

    max_files: int = MAX_FILES
    max_file_bytes: int = 5 << 30
    ignored_bytes: int = 64 << 20
    """Of git-ignored files that are copied before an untraced run."""
    copied_bytes: int = 1 << 30
    """Of files that the tracer copies before the run changes them."""
    system_bytes: int = 512 << 20
    """Of system and package files. Past it, the largest are sealed by hash alone."""
    whole_file_bytes: int = 64 << 20
    """Of one file that the store keeps whole, or twice that for installed software. A larger one is chunked."""


class RerunLimits(_Limits, frozen=True, kw_only=True):
    """Limits what one rerun may use. Each field is set as `SEALCASE_RERUN_<FIELD>`."""

    group: ClassVar[str] = "RERUN_"

    time_factor: int = 5
    min_seconds: int = 60
    max_seconds: int = 2 * 3600
    memory_bytes: int = 8 << 30
    processes: int = 1024
    output_bytes: int = 256 << 20
    """Of standard output and standard error together, beyond what the sealed run wrote."""
    disk_bytes: int = 20 << 30
    files: int = MAX_FILES

    def seconds_for(self, sealed_seconds: float | None) -> float:
        """Returns the time that a rerun may take, given the time that the sealed run took."""
        scaled = (sealed_seconds or 0.0) * self.time_factor
        return min(max(scaled, self.min_seconds), self.max_seconds)
