"""Reads a DuckDB database as its bytes, without the random id in its header and that header's checksum."""

from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member

_MAGIC = slice(8, 12)
_ID = slice(124, 140)


def is_duckdb(data: bytes) -> bool:
    return data[_MAGIC] == b"DUCK"


def read(data: bytes) -> Document:
    blanked = bytes(_MAGIC.start) + data[_MAGIC.start : _ID.start] + bytes(len(data[_ID])) + data[_ID.stop :]
    return Document({CONTENT: Member(blanked)}, {"id": data[: _ID.stop]})
