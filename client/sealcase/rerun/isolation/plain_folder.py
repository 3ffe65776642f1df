"""Isolates a rerun only by running it in a copy in another folder, with the real machine around it."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

from sealcase.format.paths import is_within
from sealcase.format.report import Cause
from sealcase.format.text import from_bytes, from_os, to_os
from sealcase.format.tree import FILE, LINK
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.isolation.child import Child
from sealcase.rerun.isolation.interface import Isolation
from sealcase.rerun.isolation.streams import Streams
from sealcase.rerun.sealed_run import SealedRun
from sealcase.store.source import BlobSource

if TYPE_CHECKING:
    from sealcase.recording.proxy.server import Proxy
    from sealcase.recording.replay.plan import Replay

_TEXT_BYTES = 1 << 20
_ALL_TEXT_BYTES = 64 << 20


class PlainFolder(Isolation):
    """Runs the command with the caller's rights. It sees each sealed path with the copy's folder in front."""

    name = "none"
    protects_environments = False
    forced_variables = ("HOME", "TMPDIR")
    sees_top = True

    @staticmethod
    def require_fair_run(run: SealedRun, source: BlobSource) -> None:
        """Refuses a run that could touch real files, or would find others than it had."""
        is_signed = run.seal.kind == "signed"
        problems = [
            ("artifact", artifact.path, "The run wrote outside its workspace.")
            for artifact in run.seal.predicate.artifact_seal
            if artifact.path.startswith("/") and not (is_signed and run.places.is_optional(artifact.path))
        ]
        if is_signed:
            for path, entry in run.used.items():
                if entry.kind == FILE and not run.places.inside(path) and _digest_now(path, entry.size) != entry.ref:
                    problems.append(("state", path, "The run read this file, which now differs or is gone."))
            for layer, subject in _mentions_of_root(run, source):
                problems.append((layer, subject, "It names the workspace by its absolute path."))
        _refuse(problems)

    @staticmethod
    def require_fair_replay(replay: "Replay", root: str) -> None:
        # It is slow to load, and only a recorded seal needs it.
        from sealcase.recording.display.view import tool_calls

        recorded_root = to_os(replay.moved.get(root, root))
        problems = [
            ("model", f"step {number}", f"Its call of {call.name} names the workspace by its absolute path.")
            for number, call in tool_calls(replay.recording)
            if _names_root(call.arguments, recorded_root)
        ]
        if replay.recording.transport:
            reason = "Its client asks no proxy, so it would reach the real server."
            problems += [("model", origin, reason) for origin in replay.recording.transport.direct]
        _refuse(problems)

    def add_software(self) -> None:
        for environment in self.environments:
            self.writer.make_link(environment.path, from_os(str(environment.folder)))

    def is_taken(self, path: str) -> bool:
        return any(is_within(path, environment.path) for environment in self.environments)

    def connect(self, proxy: "Proxy") -> int:
        return proxy.listen()

    def start(self, command: list[str], variables: dict[str, str], streams: Streams) -> Child:
        return Child(command, streams, cwd=self.writer.real_path(self.run.context.cwd), env=variables)


def _refuse(problems: list[tuple[str, str, str]]) -> None:
    """Raises `Blocked` if there are any problems. Each is a layer, a subject and a reason."""
    if problems:
        remedy = "Rerun it where bubblewrap works, or with --remote."
        raise Blocked(*(Cause(layer, subject, f"{reason} {remedy}") for layer, subject, reason in problems[:20]))


def _names_root(text: str, root: str) -> bool:
    return root in text and re.search(rf"(?<![\w.-]){re.escape(root)}(?![\w.-])", text) is not None


def _digest_now(sealed_path: str, size: int) -> str | None:
    """Hashes the file that this machine has at a path, if it has the given size."""
    path = to_os(sealed_path)
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) == size:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _mentions_of_root(run: SealedRun, source: BlobSource) -> Iterator[tuple[str, str]]:
    """Yields the layer and subject of whatever names the workspace by its absolute path, and so leads out of a copy."""
    root = run.context.root
    snapshot = run.seal.predicate.env_snapshot
    words = run.seal.predicate.entry_command
    # The launch leads an environment's own program, `PATH` and the ordinary variables into the copy.
    if any(words[0].startswith(f"{python.prefix}/bin/") for python in snapshot.pythons):
        words = words[1:]
    if any(_names_root(word, root) for word in words):
        yield "state", "entry_command"
    for name, value in snapshot.env_listed.items():
        if name != "PATH" and _names_root(value or "", root):
            yield "environment", name
    for package in snapshot.packages:
        if package.source == "editable" and package.files:
            files = source.listing(package.files).values()
            texts = (source.read(entry.ref) for entry in files if entry.kind == FILE and entry.size <= _TEXT_BYTES)
            if any(_names_root(from_bytes(text), root) for text in texts):
                yield "environment", package.name
    for path, entry in run.entries.items():
        if entry.kind == LINK and _names_root(entry.ref, root):
            yield "state", run.places.name(path)
    loose_files = [source.listing(python.loose_files).items() for python in snapshot.pythons if python.loose_files]
    bytes_left = _ALL_TEXT_BYTES
    for path, entry in chain(run.used.items(), *loose_files):
        if entry.kind == FILE and entry.size <= min(_TEXT_BYTES, bytes_left):
            bytes_left -= entry.size
            if _names_root(from_bytes(source.read(entry.ref)), root):
                yield "state", run.places.name(path)
