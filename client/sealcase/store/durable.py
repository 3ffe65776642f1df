"""Writes that survive a crash: a file appears under its name whole, or not at all."""

import os
from pathlib import Path
from typing import BinaryIO


def new_file(scratch: Path) -> tuple[Path, BinaryIO]:
    path = scratch / f".sealcase-{os.urandom(12).hex()}"
    return path, open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")


def publish(file: BinaryIO, draft: Path, target: Path, *, replace: bool = True) -> None:
    """Close a draft and give it its name. Without `replace`, the first writer wins and others get `FileExistsError`."""
    file.flush()
    os.fsync(file.fileno())
    file.close()
    (os.replace if replace else os.link)(draft, target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_file(target: Path, data: bytes, scratch: Path, *, replace: bool = True) -> None:
    draft, file = new_file(scratch)
    try:
        with file:
            file.write(data)
            publish(file, draft, target, replace=replace)
    finally:
        draft.unlink(missing_ok=True)
