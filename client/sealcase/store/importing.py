"""Adds a bundle to the local store, whether it came as a file, by a share link or as a suite's incident."""

from collections.abc import Callable
from pathlib import Path

from sealcase.format.seal import Seal
from sealcase.store.bundle import Bundle
from sealcase.store.catalog import Catalog
from sealcase.store.evidence import keep_evidence
from sealcase.store.local import LocalStore
from sealcase.store.references import unreadable
from sealcase.store.writer import BlobWriter


def import_bundle(path: Path, store: LocalStore, progress: Callable[[str], None]) -> Seal:
    """Adds a bundle's seal and returns it. Raises `FormatError` or `BlobError`, and adds no seal, if it is damaged."""
    with Bundle(path) as bundle:
        evidence = bundle.evidence()
        digests = bundle.digests
        # Reading what is here already drops any damaged copy, which the bundle then replaces.
        unreadable(bundle.seal, store, progress)
        with BlobWriter(store, progress) as writer:
            for number, digest in enumerate(digests):
                progress(f"Importing: {number:,} of {len(digests):,} files")
                writer.put_stream(bundle.stream(digest), expected=digest)
            writer.commit()
    if evidence:
        keep_evidence(store, evidence)
    Catalog(store).add(bundle.seal)
    return bundle.seal
