"""Reads the files and output of a story's page, within a budget, and says why one can't be shown."""

from dataclasses import dataclass

from archive.story.events import Edit, Output, Step
from sealcase.errors import BlobError
from sealcase.format.digest import EMPTY
from sealcase.format.text import to_bytes
from sealcase.format.tree import Entry, parse_folder
from sealcase.rerun.compare.line_diff import line_diff
from seals.storage.reading import TeamBlobs
from teams.models import Team

_MAX_FILE_BYTES = 1 << 20
# Of output and folder listings, which are not compared line by line.
_MAX_BLOB_BYTES = 4 << 20
_BYTES_A_PAGE = 16 << 20
# What a read costs beside its bytes, so that many small files spend the budget too.
_BYTES_A_READ = 40 << 10
_DIFF_LINES = 200
_WITHHELD = {
    "secret": "was withheld, since it holds a secret",
    "too_large": "was too large to seal",
    "unreadable": "could not be read when it was sealed",
    "ignored": "was not among the workspace's own files",
}


@dataclass(frozen=True)
class Version:
    """Names a file's bytes at one moment. For a link they are its target."""

    digest: str
    withheld: str | None = None
    target: str | None = None


class Unshown(Exception):
    """Says why bytes can't be shown, in words that complete "The file …"."""


class Reader:
    """Reads for one page. The page ends once this `is_spent`, and a chapter that takes twice as much is cut short."""

    def __init__(self, team: Team) -> None:
        self.source = TeamBlobs(team)
        self._spent = 0
        self._folders: dict[str, dict[str, Entry]] = {}

    @property
    def is_spent(self) -> bool:
        return self._spent >= _BYTES_A_PAGE

    def spend(self, size: int) -> None:
        self._spent += size + _BYTES_A_READ

    def walk(self) -> None:
        """Counts a step of work. Raises `Unshown` once a chapter has gone far past the page's budget."""
        if self._spent >= 2 * _BYTES_A_PAGE:
            raise Unshown("is past what one page reads")
        self.spend(0)

    def folder(self, digest: str) -> dict[str, Entry]:
        """Returns a folder's entries. Raises `Unshown`, or `FormatError` for a listing that isn't valid."""
        if digest not in self._folders:
            self._folders[digest] = dict(parse_folder(self._read(digest, _MAX_BLOB_BYTES)))
        return self._folders[digest]

    def edit(
        self, path: str, before: Version | None, after: Version | None, made_by: str = "", step: Step | None = None
    ) -> Edit:
        verb = "changed"
        if before is None:
            verb = "created"
        elif after is None:
            verb = "deleted"
        try:
            old, new = self._bytes_of(before), self._bytes_of(after)
        except Unshown as why:
            return Edit(path, verb, remark=f"The file {why}.", made_by=made_by, step=step)
        if old == new:
            remark = "Only its mode or kind changed." if before and after else "The file is empty."
            return Edit(path, verb, remark=remark, made_by=made_by, step=step)
        return Edit(path, verb, "\n".join(line_diff(old, new, _DIFF_LINES)), made_by=made_by, step=step)

    def stream(self, title: str, digest: str) -> Output:
        try:
            text = self._read(digest, _MAX_BLOB_BYTES).decode(errors="backslashreplace")
        except Unshown as why:
            return Output(title, problem=f"{title} {why}.")
        return Output(title, text)

    def _bytes_of(self, version: Version | None) -> bytes:
        if version is None:
            return b""
        if version.withheld:
            raise Unshown(_WITHHELD.get(version.withheld, "was withheld"))
        if version.target is not None:
            return to_bytes(version.target)
        data = self._read(version.digest, _MAX_FILE_BYTES)
        if b"\0" in data[:8192]:
            raise Unshown("is binary")
        return data

    def _read(self, digest: str, limit: int) -> bytes:
        if digest == EMPTY:
            return b""
        self.walk()
        blob = next(iter(self.source.find([digest])), None)
        if blob is None:
            raise Unshown("has not been uploaded")
        if blob.size > limit:
            raise Unshown(f"is too large to show here ({blob.size / (1 << 20):,.1f} MiB)")
        self._spent += blob.size
        try:
            return self.source.read(digest)
        except BlobError as error:
            raise Unshown(f"is {error.state} on the server") from None
        except OSError:
            raise Unshown("can't be reached just now") from None
