"""Records the model calls of a run: all of them with `--record`, and otherwise those in `sealcase.record()` blocks.

Most runs make none, so the recording package is imported only once it is needed.
"""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from sealcase.capture.gaps import shortlist
from sealcase.capture.intake import Intake
from sealcase.capture.request import RunRequest
from sealcase.errors import FormatError, UsageError
from sealcase.format.predicate import Predicate
from sealcase.format.text import from_os, to_os
from sealcase.project_file import PROJECT_FILE, parse_table, read_text_file
from sealcase.recording import DROP_VARIABLE

if TYPE_CHECKING:
    from sealcase.recording.calls import Recording
    from sealcase.recording.proxy.server import Proxy


class _Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[recording]` table. A misspelt key is refused, since a secret would silently be stored."""

    mask: tuple[str, ...] = ()


def project_patterns(root: Path) -> tuple[str, ...]:
    """Returns the patterns that `sealcase.toml` has masked in recordings."""
    patterns = parse_table(read_text_file(root / PROJECT_FILE), "recording", _Settings).mask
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

    def __init__(self, request: RunRequest, scratch: Path, root: str) -> None:
        self._request = request
        self._root = Path(to_os(root))
        self._drop_folder = scratch / f"recording-{os.urandom(8).hex()}"
        self._proxy: Proxy | None = None
        self.recording: Recording | None = None
        """What `added_to` stored."""
        self.variables = {DROP_VARIABLE: str(self._drop_folder)}
        """To be set for the command. They are ours, and not part of the environment that is sealed."""
        if request.record:
            from sealcase.recording.proxy import server

            self._proxy = server.Proxy(request.environ, patterns=project_patterns(self._root))
            self._port = self._proxy.listen()
            self.variables = self._proxy.environment(self._port)

    def stop(self) -> None:
        if self._proxy:
            self._proxy.close()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self._drop_folder, ignore_errors=True)

    def is_recorded(self, address: str) -> bool:
        """Tells whether what the run said to an address is in its recording."""
        if self._proxy:
            return address == f"127.0.0.1:{self._port}"
        if not self._drop_folder.exists():
            return False
        from sealcase.recording.storage.files import reached

        addresses = reached(self._drop_folder)
        # The proxy ran inside the command, and asked a name server for these addresses.
        is_lookup = bool(addresses) and address.endswith(":53")
        return address in addresses or is_lookup

    def added_to(self, predicate: Predicate, intake: Intake) -> Predicate:
        """Masks and stores the recording, if there is one, and names it in the predicate."""
        recording = None
        if self._proxy:
            recording = self._proxy.recording(intake.scanner, self._request.team_patterns())
        elif self._drop_folder.exists():
            from sealcase.recording.storage.files import collect

            patterns = (*project_patterns(self._root), *self._request.team_patterns())
            recording = collect(self._drop_folder, intake.scanner, patterns)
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
