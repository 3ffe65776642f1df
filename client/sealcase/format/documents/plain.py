"""Reads plain seals and plain receipts: JSON that agents write without our client, normalised here and nowhere else.

Each reader takes a value and, for its errors, the path of the field that held it.
"""

import re
import shlex
from collections.abc import Iterator
from typing import Any

import rfc8785

from sealcase.errors import FormatError
from sealcase.format.counts import Count, ExitCode
from sealcase.format.digest import digest_of, parse_digest
from sealcase.format.documents.pins import parse_deps
from sealcase.format.paths import check_path, parents
from sealcase.format.predicate import (
    Artifact,
    EnvSnapshot,
    FileRef,
    Gap,
    Predicate,
    Receipt,
    Recording,
    Session,
    Source,
)
from sealcase.format.seal import Seal
from sealcase.format.source import pull_request_number, repository_name
from sealcase.format.strict_json import convert, join
from sealcase.format.text import from_os
from sealcase.format.times import format_time, parse_time

_VERSION = re.compile(r"(?:c?python|pypy)?[ -]*v?(\d+(?:\.\d+){0,2}(?:(?:a|b|rc)\d+)?)(?:[\s+(].*)?", re.I | re.S)


def parse_plain(value: dict[str, Any], document: bytes, max_files: int | None = None) -> Seal:
    """Reads a parsed JSON object as a plain seal or a plain receipt, or raises `FormatError`."""
    is_seal = "entry_command" in value
    if not is_seal and ("command" not in value or "env_snapshot" in value or "artifact_seal" in value):
        problem = "is required (a plain receipt has `command` instead, and an envelope has `payload`)"
        raise FormatError(problem, field="entry_command", code="missing_field")
    key = "entry_command" if is_seal else "command"
    arguments, command = _command(value[key], key)
    snapshot = _object(value.get("env_snapshot"), "env_snapshot")
    workdir = snapshot.get("workdir")
    if max_files is not None and isinstance(workdir, dict | list) and len(workdir) > max_files:
        problem = f"is past the limit of {max_files:,} files"
        raise FormatError(problem, field="env_snapshot.workdir", code="too_many_files")
    predicate = Predicate(
        # The plain forms have not changed since the first format.
        format=1,
        entry_command=arguments,
        claim=_text(value.get("claim"), "claim"),
        labels=_labels(value.get("labels")),
        session=_session(value.get("session")),
        source=_source(value.get("source")),
        receipt=_receipt(value, command, is_seal),
        env_snapshot=_snapshot(snapshot) if is_seal else EnvSnapshot(runtime=_text(value.get("runtime"), "runtime")),
        artifact_seal=_artifacts(value.get("artifact_seal")),
        recording=_recording(value.get("recording")),
        gaps=tuple(_gap(item, field) for field, item in _items(value.get("gaps"), "gaps")),
    )
    return Seal(
        id=digest_of(rfc8785.dumps(_as_doubles(value))),
        kind="plain" if is_seal else "receipt",
        document=document,
        fields=value,
        predicate=predicate,
        listed_files=_workdir(workdir, "env_snapshot.workdir"),
    )


def _as_doubles(value: Any) -> Any:
    """Turns large integers, such as times in ns, into doubles. RFC 8785 reads them so, but its library refuses them."""
    if isinstance(value, dict):
        return {key: _as_doubles(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_doubles(item) for item in value]
    if isinstance(value, int) and abs(value) >= 2**53:
        try:
            return float(value)
        except OverflowError:
            raise FormatError("a number is too large for JSON; write it as text", code="invalid_json") from None
    return value


def _text(value: Any, field: str) -> str | None:
    if value is None:
        return None
    return from_os(convert(value, str, field))


def _scalar(value: Any, field: str) -> str:
    """Reads text, and takes a number, a boolean or null as the text of its JSON."""
    if isinstance(value, dict | list):
        raise FormatError("expected text", field=field)
    if isinstance(value, str):
        return from_os(value)
    return rfc8785.dumps(_as_doubles(value)).decode()


def _whole_number(value: Any, shape: Any, field: str) -> int | None:
    """Reads a whole number within the bounds of `shape`, also if it is written as `"3"` or `3.0`."""
    if value is None:
        return None
    is_digits = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", value)
    if is_digits or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    return int(convert(value, shape, field))


def _object(value: Any, field: str) -> dict[str, Any]:
    return {} if value is None else convert(value, dict[str, Any], field)


def _items(value: Any, field: str) -> list[tuple[str, Any]]:
    """Returns each item of a list after the path of its field."""
    if value is None:
        return []
    return [(f"{field}[{index}]", item) for index, item in enumerate(convert(value, list[Any], field))]


def _digest(value: Any, field: str) -> str | None:
    if value in (None, ""):
        return None
    return parse_digest(value, field)


def _path(value: Any, field: str, *, absolute: bool | None = None) -> str:
    """Reads a path, and drops its empty and `.` steps."""
    text = from_os(convert(value, str, field))
    path = "/".join(step for step in text.split("/") if step not in ("", "."))
    if path and text.startswith("/"):
        path = f"/{path}"
    check_path(path, field, absolute=absolute)
    return path


def _command(value: Any, field: str) -> tuple[tuple[str, ...], str]:
    """Returns the argument list to run, and the command as a person reads it."""
    if isinstance(value, str):
        words = [value.replace("\r\n", "\n").strip()]
    elif isinstance(value, list):
        words = convert(value, list[str], field)
    else:
        raise FormatError("expected a shell string or a list of arguments", field=field)
    if not words or not words[0].strip():
        raise FormatError("is empty", field=field)
    if any("\0" in word for word in words):
        raise FormatError("holds a NUL character, which no command can", field=field)
    words = [from_os(word) for word in words]
    if isinstance(value, str):
        return ("sh", "-c", words[0]), words[0]
    return tuple(words), shlex.join(words)


def _labels(value: Any) -> dict[str, str]:
    if isinstance(value, list):
        pairs = (_scalar(item, field).partition("=") for field, item in _items(value, "labels"))
        return {key: text for key, _, text in pairs}
    return {from_os(key): _scalar(item, f"labels.{key}") for key, item in _object(value, "labels").items()}


def _session(value: Any) -> Session | None:
    """Reads `{id, agent}` or a bare id. Releases that didn't know this field accepted any value, so none is refused."""
    if not isinstance(value, dict):
        value = {"id": value}
    names = {}
    for key in ("id", "agent"):
        given = value.get(key)
        if type(given) in (str, int) and str(given).strip():
            names[key] = from_os(str(given).strip())
    return Session(**names) if names else None


def _source(value: Any) -> Source | None:
    """Reads what fits, and refuses nothing: releases that didn't know this field accepted any value in it."""
    if not isinstance(value, dict):
        return None
    texts = {name: from_os(text).strip() for name, text in value.items() if isinstance(text, str)}
    repository = texts.get("repository", "")
    source = Source(
        repository=repository_name(repository) or repository or None,
        branch=texts.get("branch", "").removeprefix("refs/heads/") or None,
        pull_request=pull_request_number(value.get("pull_request")),
    )
    return None if source == Source() else source


def _receipt(value: dict[str, Any], command: str, is_seal: bool) -> Receipt:
    """Reads the receipt's fields, from the top level or, as in a signed seal, from under `receipt`."""
    nested = _object(value.get("receipt"), "receipt")

    def find(name: str) -> tuple[Any, str]:
        if name in value:
            return value[name], name
        return nested.get(name), f"receipt.{name}"

    def time(name: str) -> str | None:
        raw, field = find(name)
        if raw in (None, ""):
            return None
        return format_time(parse_time(convert(raw, str, field), field))

    outcome = _text(*find("outcome"))
    raw_exit, exit_field = find("exit_code")
    exit_code = _whole_number(raw_exit, ExitCode, exit_field)
    # A seal that says nothing of its exit code claims success. One that says null does not.
    if is_seal and "exit_code" not in value and "exit_code" not in nested:
        exit_code = 0
    if outcome in ("timeout", "signal"):
        exit_code = None
    elif exit_code is not None:
        outcome = "exited"
    elif not outcome or outcome == "exited":
        outcome = "unknown"
    dirty, _ = find("dirty")
    return Receipt(
        command=command,
        git_head=_text(*find("git_head")),
        # Releases that didn't know this field accepted any value in it.
        dirty=dirty if isinstance(dirty, bool) else None,
        hostname=_text(*find("hostname")),
        kernel=_text(*find("kernel")),
        runtime=_text(*find("runtime")),
        started_utc=time("started_utc"),
        finished_utc=time("finished_utc"),
        exit_code=exit_code,
        outcome=outcome,
    )


def _snapshot(value: dict[str, Any]) -> EnvSnapshot:
    python = _python_version(value.get("python_version"), "env_snapshot.python_version")
    deps = None
    if value.get("deps") is not None:
        pins = parse_deps(value["deps"], "env_snapshot.deps")
        deps = {from_os(name): from_os(version) for name, version in pins.items()}
    node = value.get("node_version")
    return EnvSnapshot(
        python_version=python,
        node_version=from_os(node).strip().removeprefix("v") if isinstance(node, str) else None,
        runtime=f"Python {python}" if python else _other_runtime(value),
        deps=deps,
        env=_variables(value.get("env"), "env_snapshot.env"),
    )


def _other_runtime(snapshot: dict[str, Any]) -> str | None:
    """Names a runtime from `runtime` or a key such as `go_version`, whichever comes first in the alphabet."""
    for key, text in sorted(snapshot.items()):
        if isinstance(text, str) and text.strip():
            if key == "runtime":
                return from_os(text).strip()
            if key.endswith("_version"):
                return f"{from_os(key).removesuffix('_version')} {from_os(text).strip()}"
    return None


def _python_version(value: Any, field: str) -> str | None:
    if value in (None, ""):
        return None
    if not isinstance(value, str):
        raise FormatError("write the version as text: as a number, 3.10 would read as 3.1", field=field)
    if match := _VERSION.fullmatch(value.strip()):
        return match[1]
    raise FormatError(f"expected a version such as 3.11.7, got {value[:60]!r}", field=field)


def _variables(value: Any, field: str) -> dict[str, str | None] | None:
    """Reads a map of variables, or a list of `NAME=value` and `NAME`. A variable may have no value."""
    if value is None:
        return None
    if isinstance(value, list):
        pairs = (convert(item, str, where).partition("=") for where, item in _items(value, field))
        value = {name: text if equals else None for name, equals, text in pairs}
    variables: dict[str, str | None] = {}
    for name, text in _object(value, field).items():
        if not name or "=" in name or "\0" in name or (isinstance(text, str) and "\0" in text):
            raise FormatError(f"{name[:60]!r} can't be an environment variable", field=field)
        variables[from_os(name)] = None if text is None else _scalar(text, join(field, name))
    return variables


def _workdir(value: Any, field: str) -> tuple[FileRef, ...] | None:
    """Reads a map of paths to hashes, or a list of paths or of `{path, sha256}`."""
    # Text names a folder or a digest, and lists no files: the run is kept, and its coverage shows the lack.
    if value is None or isinstance(value, str):
        return None
    files: dict[str, str | None] = {}
    for raw_path, path_field, digest in _listed_files(value, field):
        # A bare list of paths is never restored, so it may say what `find` printed.
        path = "."
        if digest or raw_path not in (".", "./"):
            path = _path(raw_path, path_field, absolute=False)
        if files.setdefault(path, digest) != digest:
            raise FormatError(f"{path[:200]!r} is listed twice, with different hashes", field=path_field)
    for path in files:
        for folder in parents(path):
            if files.get(folder):
                raise FormatError(f"{folder[:200]!r} is listed as a file and as a folder", field=field)
    return tuple(FileRef(path, digest) for path, digest in files.items())


def _listed_files(value: Any, field: str) -> Iterator[tuple[Any, str, str | None]]:
    """Yields each file of a `workdir`: its path as it is written, the field of that path, and its hash."""
    if isinstance(value, dict):
        for path, digest in value.items():
            where = join(field, path)
            yield path, where, _digest(digest, where)
        return
    for where, item in _items(value, field):
        if isinstance(item, dict):
            yield item.get("path"), f"{where}.path", _digest(item.get("sha256"), f"{where}.sha256")
        else:
            yield item, where, None


def _artifacts(value: Any) -> tuple[Artifact, ...]:
    """Reads one artifact, or a list of artifacts or paths."""
    if isinstance(value, dict) and "path" in value:
        value = [value]
    artifacts: dict[str, Artifact] = {}
    for field, raw in _items(value, "artifact_seal"):
        item = {"path": raw} if isinstance(raw, str) else _object(raw, field)
        if item.get("path") is None:
            raise FormatError("is required", field=f"{field}.path", code="missing_field")
        deleted = convert(item.get("deleted") or False, bool, f"{field}.deleted")
        artifact = Artifact(
            path=_path(item["path"], f"{field}.path"),
            sha256=None if deleted else _digest(item.get("sha256"), f"{field}.sha256"),
            size=_whole_number(item.get("size"), Count, f"{field}.size"),
            source_inputs=_source_inputs(item.get("source_inputs"), f"{field}.source_inputs"),
            deleted=deleted,
        )
        if artifacts.setdefault(artifact.path, artifact).sha256 != artifact.sha256:
            raise FormatError("this path is listed twice, with different hashes", field=f"{field}.path")
    return tuple(artifacts.values())


def _source_inputs(value: Any, field: str) -> tuple[FileRef, ...] | None:
    """Reads one hash, a map of paths to hashes, or a list of hashes or of `{path, sha256}`."""
    if value is None:
        return None
    if isinstance(value, dict):
        return tuple(FileRef(from_os(path), _digest(digest, join(field, path))) for path, digest in value.items())
    if isinstance(value, str):
        value = [value]
    inputs = []
    for where, item in _items(value, field):
        if isinstance(item, dict):
            path = _text(item.get("path"), f"{where}.path")
            inputs.append(FileRef(path, _digest(item.get("sha256"), f"{where}.sha256")))
        else:
            inputs.append(FileRef(None, parse_digest(item, where)))
    return tuple(inputs)


def _gap(value: Any, field: str) -> Gap:
    item = {"message": value} if isinstance(value, str) else _object(value, field)
    kind, subject, message = (_text(item.get(name), f"{field}.{name}") for name in ("kind", "subject", "message"))
    return Gap(kind or "other", subject or "", message or "")


def _recording(value: Any) -> Recording | None:
    if value is None:
        return None
    if not isinstance(value, dict):
        return Recording(parse_digest(value, "recording"))
    return Recording(
        parse_digest(value.get("sha256"), "recording.sha256"),
        _whole_number(value.get("steps"), Count, "recording.steps") or 0,
        tuple(_scalar(item, field) for field, item in _items(value.get("models"), "recording.models")),
    )
