"""Reads the page that Playwright writes of a run. Its results are files of JSON, in a zip archive in the page."""

import base64
import json
import re
from typing import Any

from sealcase.rerun.compare.formats import zip_file
from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member
from sealcase.rerun.compare.formats.notebook import dumped

_ARCHIVE = re.compile(rb"(?<=data:application/zip;base64,)([A-Za-z0-9+/]+=*)")
_OF_THE_WORKERS = ("workerIndex", "parallelIndex", "actualWorkers")


def is_report(data: bytes) -> bool:
    return b"<title>Playwright Test Report</title>" in data[:4096]


def read(data: bytes) -> Document:
    before, packed, after = _ARCHIVE.split(data)
    members = {CONTENT: Member(before + after)}
    for name, file in zip_file.members(base64.b64decode(packed)):
        if name in members:
            raise ValueError("a name is repeated")
        members[name] = Member(dumped(json.loads(file.data, object_hook=_comparable)), is_log=True)
    # Alone, "container" would make an archive of it.
    return Document(members, {"container": packed, "test_order": None})


def _comparable(fields: dict[str, Any]) -> dict[str, Any]:
    """Says of each elapsed time that it is in milliseconds, and leaves out which worker ran a test."""
    named = {"duration_ms" if key == "duration" else key: value for key, value in fields.items()}
    return {key: value for key, value in named.items() if key not in _OF_THE_WORKERS}
