"""Reruns one stored run with the engine that the client uses, under the operator's limits."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from django.conf import settings

from replays.queue import bare_report
from replays.witness import as_own_witness, witness
from sealcase.config import RerunLimits
from sealcase.errors import FormatError
from sealcase.format.report import Report, Verdict
from sealcase.rerun import engine
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.software.cache import trim_caches
from sealcase.secrets.scanner import Scanner, secret_values
from seals.models import Run
from seals.storage.reading import RereadBlobs

# The fields of a report that quote what a rerun saw.
_QUOTING_FIELDS = {
    *("causes", "subject", "message", "fix", "outputs", "path", "rerun_path", "diff"),
    *("stdout_diff", "stderr_tail", "notes", "not_compared"),
}


def rerun_stored(
    run: Run, *, sandbox: bool, cancelled: Callable[[], bool], blame_store: bool, as_witness: bool = False
) -> Report:
    """Reruns a run. With `blame_store`, stored bytes that read wrong are an error, and not damaged evidence."""
    try:
        seal = run.seal()
    except FormatError as error:
        return bare_report(Verdict.BLOCKED, "state", "seal", f"The stored seal is damaged: {error}.")
    trim_caches(_software_caches(), settings.RERUN_SOFTWARE_BYTES)
    source = RereadBlobs(run.team)
    options = _options(run, sandbox, cancelled)
    if as_witness:
        report = witness(run.team, seal, source, options)
    else:
        report = as_own_witness(engine.rerun(seal, source, options), seal, source, options)
    if blame_store and source.saw_damage and report.verdict != Verdict.REPRODUCED:
        return bare_report(Verdict.ERROR, "environment", "store", "Sealed bytes did not read as they were sent.")
    return _without_secrets(report)


def _options(run: Run, sandbox: bool, cancelled: Callable[[], bool]) -> RerunOptions:
    limits = RerunLimits(
        time_factor=settings.RERUN_TIME_FACTOR,
        min_seconds=settings.RERUN_MIN_SECONDS,
        max_seconds=settings.RERUN_MAX_SECONDS,
        memory_bytes=settings.RERUN_MEMORY_BYTES,
        processes=settings.RERUN_PROCESSES,
        output_bytes=settings.RERUN_OUTPUT_BYTES,
        disk_bytes=settings.RERUN_DISK_BYTES,
        files=settings.MAX_FILES,
    )
    return RerunOptions(
        cache=settings.RERUN_DIR,
        sandbox=sandbox,
        software_cache=_software_caches() / str(run.team_id),
        allows_nesting=settings.RERUN_NESTED_SANDBOXES,
        limits=limits,
        hidden=_own_paths(),
        reproduced_before=run.has_reproduced,
        cancelled=cancelled,
    )


def _software_caches() -> Path:
    """Each team has a cache of its own in this folder, so that a known hash reveals nothing of another's files."""
    return Path(settings.RERUN_DIR, "software")


def _own_paths() -> tuple[Path, ...]:
    """Returns the server's files and credentials, which an operator may keep below a folder that the sandbox shows."""
    paths = [settings.DATA_DIR, settings.RERUN_DIR, settings.PACKAGE_DIR, *settings.RERUN_HIDDEN]
    database = settings.DATABASES["default"]
    if str(database["ENGINE"]).endswith("sqlite3"):
        paths += [Path(f"{database['NAME']}{suffix}") for suffix in ("", "-wal", "-shm")]
    named = ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "PGPASSFILE")
    paths += [Path(os.environ[name]) for name in named if os.environ.get(name)]
    return tuple(path.resolve() for path in paths if path.exists())


def _without_secrets(report: Report) -> Report:
    """Masks a report. It quotes files as they were uploaded, and the installer, which may name the index's password."""
    # Only the installer's: masking the server's other secrets would tell a rerun which of its guesses was right.
    installers = {name: value for name, value in os.environ.items() if name.startswith(("UV_", "PIP_"))}
    scanner = Scanner(secret_values(installers))

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(item) if key in _QUOTING_FIELDS else item for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [masked(item) for item in value]
        if isinstance(value, str):
            # A lone surrogate can't be written as JSON.
            return scanner.mask_text(value).encode(errors="replace").decode()
        return value

    return msgspec.convert(masked(msgspec.to_builtins(report)), Report)
