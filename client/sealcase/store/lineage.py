"""Which seals made a file, and which read it."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from sealcase.errors import BlobError
from sealcase.format.seal import Seal
from sealcase.format.tree import FILE, FOLDER, MAX_DEPTH, TOO_LARGE, parse_folder
from sealcase.store.source import BlobSource


class Use(Struct, frozen=True):
    seal: str
    role: str
    """`made`, `read`, or `may_have_read` when the file lay in the workspace of an untraced run."""
    path: str


class Finder:
    """Looks for one digest. Seals share most of their folders, and each is searched once."""

    def __init__(self, digest: str, source: BlobSource) -> None:
        self._digest, self._source = digest, source
        self._found: dict[str, list[str]] = {}

    def uses(self, seal: Seal) -> list[Use]:
        return list(dict.fromkeys(Use(seal.id, role, path) for role, path in self._uses(seal)))

    def _uses(self, seal: Seal) -> Iterator[tuple[str, str]]:
        predicate, digest = seal.predicate, self._digest
        root = predicate.context.root if predicate.context else ""
        yield from (("made", artifact.path) for artifact in seal.written if artifact.sha256 == digest)
        named = [file for artifact in predicate.artifact_seal for file in artifact.source_inputs or () if not file.tree]
        yield from (("read", file.path or "") for file in named if file.sha256 == digest)
        if (
            predicate.streams.stdin == digest
            and predicate.context
            and predicate.context.stdin not in ("none", "terminal")
        ):
            yield "read", "(stdin)"
        if predicate.files.inputs:
            yield from (("read", f"/{path}".removeprefix(f"{root}/")) for path in self._below(predicate.files.inputs))
            return
        paths = [file.path or "" for file in seal.listed_files or () if file.sha256 == digest]
        paths += self._below(predicate.env_snapshot.workdir)
        paths += (f"/{path}".removeprefix(f"{root}/") for path in self._below(predicate.files.state))
        if not any(file.sha256 == digest for file in named):
            yield from (("may_have_read", path) for path in paths)

    def _below(self, tree: str | None, depth: int = 0) -> list[str]:
        if tree is None or depth > MAX_DEPTH:
            return []
        if tree not in self._found:
            paths: list[str] = []
            with suppress(BlobError):
                for name, entry in parse_folder(self._source.read(tree)):
                    if entry.kind == FOLDER:
                        paths += (f"{name}/{path}" for path in self._below(entry.ref, depth + 1))
                    elif entry.kind in (FILE, TOO_LARGE) and entry.ref == self._digest:
                        paths.append(name)
            self._found[tree] = paths[:100]
        return self._found[tree]
