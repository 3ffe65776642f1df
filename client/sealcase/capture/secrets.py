"""Stage 4 of sealing: learns the secrets that only the run brought to light, from credential files that it used."""

from collections.abc import Mapping

from msgspec import Struct, structs

from sealcase.capture.history.reads import History
from sealcase.capture.history.storing import secrets_in_history
from sealcase.capture.intake import Intake
from sealcase.capture.observe.observation import Observation
from sealcase.capture.snapshot.copies import Copy
from sealcase.capture.snapshot.git import RepoSnapshot
from sealcase.capture.snapshot.workspace import CREDENTIAL_FILES, Snapshot
from sealcase.format.tree import FILE, Entry
from sealcase.secrets.files import may_hold_credentials
from sealcase.secrets.scanner import Scanner
from sealcase.workspace.credentials import (
    head_on_disk,
    secrets_in_files,
    secrets_in_private_settings,
    secrets_in_results,
)


class Secrets(Struct, frozen=True):
    """What to keep out of each part of a seal. Each scanner knows all that the one before it does.

    They differ because a credential file that the run made may be a test's, whose made-up values stand in its source.
    Withholding that source would block the rerun.
    """

    snapshot: Scanner
    """Adds the credential files that the run found and read."""
    inputs: Scanner
    """Adds those that it wrote and read."""
    results: Scanner
    """Adds all that it wrote, and what its recorded traffic held."""
    found_files: list[str]
    """The credential files that the run found and read."""


def learn_secrets(
    snapshot: Snapshot, observation: Observation, history: History, in_traffic: Mapping[str, str] | None = None
) -> Secrets:
    """`in_traffic` holds the keys, cookies and tokens that the recording proxy saw."""
    read = [path for path in observation.read if may_hold_credentials(path) and not observation.is_excluded(path)]
    found = [path for path in read if not observation.touched(path)]
    in_history = secrets_in_history(history, snapshot)
    in_changed = _secrets_in_changed_files(snapshot, observation)
    in_changed |= _secrets_in_live_inputs(snapshot, observation)
    in_found = secrets_in_files(found, snapshot.not_secret)
    for path in _private_files_read(snapshot, observation):
        in_settings = secrets_in_private_settings([path], snapshot.not_secret)
        if in_settings:
            in_found = in_settings | in_found
            found.append(path)
    for_snapshot = snapshot.scanner.knowing(in_history | in_changed | in_found)
    for_inputs = for_snapshot.knowing(secrets_in_files(filter(observation.touched, read), snapshot.not_secret))
    # Settings in a cache or in a test's scratch folder are never stored, and so aren't judged by their contents.
    written = sorted(path for path in observation.changes if may_hold_credentials(path) or snapshot.is_artifact(path))
    for_results = for_inputs.knowing(secrets_in_results(written, snapshot.not_secret)).knowing(in_traffic or {})
    return Secrets(for_snapshot, for_inputs, for_results, found)


def _private_files_read(snapshot: Snapshot, observation: Observation) -> list[str]:
    """Returns the files that the run found and read, but for the workspace's own and installed ones."""
    beyond = (observation.originals.keys() & observation.read) | set(observation.live_inputs)
    found = sorted(path for path in beyond if not observation.touched(path))
    places = snapshot.places
    return [path for path in found if places.name(path) not in snapshot.files and not places.is_system(path)]


def _secrets_in_changed_files(snapshot: Snapshot, observation: Observation) -> dict[str, str]:
    """Returns what credential files held before the run moved or rewrote them, as it does to refresh a token."""
    originals = observation.originals

    def earlier_head(path: str) -> bytes:
        original = originals[path]
        if original.pieces:
            return next(iter(original.pieces()), b"")
        return head_on_disk(original.now_at[0]) if original.now_at else b""

    changed = [path for path, each in originals.items() if each.pieces or (each.now_at and each.now_at[0] != path)]
    return secrets_in_files(changed, snapshot.not_secret, earlier_head)


def _secrets_in_live_inputs(snapshot: Snapshot, observation: Observation) -> dict[str, str]:
    """Those files are not sealed, but the run may have printed what they held when it read them."""
    heads = {
        path: next(iter(observation.copied(as_read.copy_offset, as_read.status.st_size)), b"")
        for path, as_read in observation.live_inputs.items()
        if as_read.copy_offset is not None
    }
    return secrets_in_results(list(heads), snapshot.not_secret, heads.__getitem__)


def screen_snapshot(snapshot: Snapshot, secrets: Secrets, intake: Intake) -> Snapshot:
    """Returns the snapshot without whatever repeats a newly learned secret, and takes that out of the store."""
    if secrets.snapshot is snapshot.scanner:
        return snapshot
    intake.screen_with(secrets.snapshot)
    remembered = intake.cache.listed_paths(CREDENTIAL_FILES)
    entries = [*snapshot.files.values(), *(copy.entry for copy in snapshot.copies.values())]
    for repo in snapshot.repos.values():
        entries += repo.objects.values()
    reasons = intake.take_back({entry.ref for entry in entries if entry.kind == FILE})
    # The next run in this workspace learns from these files first, and then stores nothing that must be taken back.
    intake.cache.note_paths(CREDENTIAL_FILES, [*secrets.found_files, *remembered])

    def screened(path: str, entry: Entry) -> Entry:
        if entry.kind == FILE and entry.ref in reasons:
            return intake.withhold(path, reasons[entry.ref], entry)
        return entry

    root = snapshot.context.root
    files = {name: screened(f"{root}/{name}", entry) for name, entry in snapshot.files.items()}
    copies = {path: Copy(copy.status, screened(path, copy.entry)) for path, copy in snapshot.copies.items()}
    repos = {}
    for folder, repo in snapshot.repos.items():
        objects = {name: entry for name, entry in repo.objects.items() if entry.ref not in reasons}
        repos[folder] = RepoSnapshot(repo.state, objects)
    files = intake.without_secret_names(files, f"{root}/")
    return structs.replace(snapshot, scanner=secrets.snapshot, files=files, copies=copies, repos=repos)
