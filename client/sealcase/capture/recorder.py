"""Records the model calls of a run: all of them with `--record`, and otherwise those in `sealcase.record()` blocks.

Most runs make none, so the recording package is imported only once it is needed.
"""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from sealcase.capture.gaps import shortlist
from sealcase.capture.intake import Intake
from sealcase.capture.request import RunRequest
from sealcase.errors import FormatError, UsageError
from sealcase.format.predicate import Predicate
from sealcase.format.text import from_os, shortened, to_os
from sealcase.project_file import PROJECT_FILE, parse_table, read_private_table, read_text_file
from sealcase.recording import DROP_VARIABLE

if TYPE_CHECKING:
    from sealcase.recording.calls import Recording
    from sealcase.recording.proxy.server import Proxy


class _Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[recording]` table. A misspelt key is refused, since a secret would silently be stored."""

    mask: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()


def host_glob(text: str) -> str:
    """Checks and normalises what `--record-host` was given. Raises `ValueError`."""
    glob = text.strip().lower()
    if not re.fullmatch(r"[\w.:*?!\[\]-]{1,260}", glob):
        raise ValueError(f"expected a host such as pypi.org, *.example.com or localhost:8080, got {text!r}")
    return glob


def _project_hosts(root: Path) -> tuple[str, ...]:
    hosts = parse_table(read_text_file(root / PROJECT_FILE), "recording", _Settings).hosts
    try:
        return tuple(map(host_glob, hosts))
    except ValueError as error:
        raise UsageError(f"{PROJECT_FILE}: recording.hosts: {error}") from None


def project_patterns(root: Path) -> tuple[str, ...]:
    """Returns the patterns that `sealcase.toml` has masked in recordings."""
    patterns = read_private_table(root, "recording", _Settings, ("mask",)).mask
    if patterns:
        from sealcase.recording.storage.masking import compile_patterns

        try:
            compile_patterns(patterns)
        except FormatError as error:
            field = error.field.replace("patterns", "recording.mask")
            raise UsageError(f"{PROJECT_FILE}: {field} is {error.problem}") from None
    return patterns


class Recorder:
    """Runs the proxy for `--record`. Without it, collects what `sealcase.record()` blocks leave in a folder."""

    def __init__(self, request: RunRequest, scratch: Path, root: str, *, is_traced: bool) -> None:
        self._request = request
        self._root = Path(to_os(root))
        self._folder = scratch / f"recording-{os.urandom(8).hex()}"
        self._proxy: Proxy | None = None
        self.recording: Recording | None = None
        """What `added_to` stored."""
        self.variables = {DROP_VARIABLE: str(self._folder)}
        """To be set for the command. They are ours, and not part of the environment that is sealed."""
        self.tracer_line: int | None = None
        """The socket on which the tracer asks the proxy which connections to divert."""
        hosts = (*request.record_hosts, *_project_hosts(self._root))
        if request.record or hosts:
            self._start_proxy(hosts, is_traced=is_traced)

    def _start_proxy(self, hosts: tuple[str, ...], *, is_traced: bool) -> None:
        from sealcase.recording.proxy import server
        from sealcase.recording.scope import Scope, projects_addresses, users_addresses
        from sealcase.recording.variables import to_redirect

        environ = self._request.environ
        self._proxy = proxy = server.Proxy(environ, patterns=project_patterns(self._root))
        settings = users_addresses(environ) | projects_addresses(str(self._root), os.getcwd())
        redirected = to_redirect(environ, settings.values(), is_traced=is_traced)
        # The tracer finds a model on loopback by its calls, and leaves that server's other traffic alone.
        configured = [
            origin.address for origin in settings if not (is_traced and origin.is_loopback and origin.scheme == "http")
        ]
        scope = Scope(tuple(dict.fromkeys(hosts)), tuple(configured))
        proxy.open_hosts(scope, redirected, self._folder, diverts=is_traced)
        self._port = proxy.listen()
        self.variables = proxy.environment(self._port) | proxy.trust_variables(str(self._folder))
        if is_traced:
            self.tracer_line = proxy.serve_tracer()

    def learnt_secrets(self) -> Mapping[str, str]:
        return self._proxy.learnt_secrets if self._proxy else {}

    def stop(self) -> None:
        if self._proxy:
            self._proxy.close()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def is_recorded(self, address: str) -> bool:
        """Tells whether what the run said to an address is in its recording."""
        if self._proxy:
            return address == f"127.0.0.1:{self._port}" or address in self._proxy.covered_addresses()
        if not self._folder.exists():
            return False
        from sealcase.recording.storage.files import reached

        addresses = reached(self._folder)
        # The proxy ran inside the command, and asked a name server for these addresses.
        is_lookup = bool(addresses) and address.endswith(":53")
        return address in addresses or is_lookup

    def added_to(self, predicate: Predicate, intake: Intake) -> Predicate:
        """Masks and stores the recording, if there is one, and names it in the predicate."""
        recording = None
        if self._proxy:
            recording = self._proxy.recording(intake.scanner, self._request.team_patterns())
        elif self._folder.exists():
            from sealcase.recording.storage.files import collect

            patterns = (*project_patterns(self._root), *self._request.team_patterns())
            recording = collect(self._folder, intake.scanner, patterns)
        if recording is None:
            return predicate
        if predicate.claim is None:
            predicate = structs.replace(predicate, claim=_claim_from(recording, intake))
        self.recording = recording
        return with_recording(predicate, recording, intake)


def _claim_from(recording: "Recording", intake: Intake) -> str | None:
    """Returns the agent's last message. It is masked once more, as any claim is, or the server might refuse it."""
    from sealcase.format.claims.shortening import as_claim
    from sealcase.recording.last_message import last_message

    # JSON can spell half of a surrogate pair, which no seal may hold.
    message = last_message(recording).encode(errors="replace").decode()
    return as_claim(intake.mask_text(message)) or None


def with_recording(predicate: Predicate, recording: "Recording", intake: Intake) -> Predicate:
    """Stores a recording that was masked with the intake's scanner, and names it in the predicate."""
    from sealcase.recording.storage import blob
    from sealcase.recording.storage.masking import MASKED

    encoded = blob.encode(recording)
    intake.writer.put(encoded)
    masks = predicate.comparison.mask
    if any(MASKED.encode() in step.reply.body for step in (*recording.steps, *recording.tools)):
        # The run passed on what the model said, and a rerun can pass on only its mask.
        either = [from_os(rf"{pattern}|\[masked\]") for pattern in recording.patterns]
        masks = tuple(dict.fromkeys([*masks, *either]))
    return structs.replace(
        predicate,
        recording=blob.reference(recording, encoded),
        comparison=structs.replace(predicate.comparison, mask=masks),
        gaps=shortlist((*predicate.gaps, *recording.gaps)),
    )


def why_no_calls(predicate: Predicate) -> str:
    """Gives the likeliest reason why a run under `--record` has no model call, and what to do about it."""
    for gap in predicate.gaps:
        if gap.kind == "recording" or (gap.kind == "network" and gap.message.startswith(("A client", "a WebSocket"))):
            return f"At {gap.subject}: {gap.message.rstrip('.')}."
    for kind in ("network", "service"):
        hosts = [gap.subject for gap in predicate.gaps if gap.kind == kind and re.search(r":\d+\Z", gap.subject)]
        if hosts:
            return f"The run talked to {shortened(hosts)}. If your model is there, add: --record-host {hosts[0]}"
    if predicate.receipt.exit_code != 0:
        return "The command failed, perhaps before its first call. Its own output should say why."
    if predicate.capture != "trace":
        return "Without a trace, a client that ignores HTTPS_PROXY is missed. Export its base URL variable."
    return "The run talked to no server. It may have needed no model, answered from a cache, or run a model of its own."
