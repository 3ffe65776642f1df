"""`sealcase find` lists the runs that made or read a file."""

import argparse
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sealcase.cli.commands.list import summary
from sealcase.cli.terminal import one_line, show, show_json, table
from sealcase.errors import FormatError, UsageError
from sealcase.format.digest import parse_digest
from sealcase.format.seal import Seal
from sealcase.remote.batches import pages
from sealcase.repository import SealRepository
from sealcase.store.lineage import FileFinder


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if a run was found, and 1 if none."
    parser.add_argument("file", metavar="FILE|HASH", help="a file, or a SHA-256 hash")
    parser.add_argument("--remote", action="store_true", help="ask the server instead of the local store")


def main(arguments: argparse.Namespace) -> int:
    digest = _digest(arguments.file)
    with SealRepository() as repository:
        search = _on_server if arguments.remote else _here
        runs = list(search(repository, digest))
    if arguments.json:
        show_json({"sha256": digest, "runs": runs})
    elif runs:
        rows = [("ROLE", "SEAL", "PATH", "COMMAND")]
        for run in runs:
            rows.append((run["role"].replace("_", " "), run["id"][:12], run["path"], one_line(run["command"], 60)))
        if arguments.remote:
            # The server's list doesn't say under which path a run had the file.
            show(*table([(role, seal, command) for role, seal, _, command in rows]))
        else:
            show(*table(rows))
    else:
        where = "on the server" if arguments.remote else "here"
        show(f"No run sealed {where} made or read these bytes: {digest}")
    return 0 if runs else 1


def _digest(given: str) -> str:
    """Returns the hash that was given, or else that of the file of this name."""
    try:
        return parse_digest(given)
    except FormatError:
        if not Path(given).is_file():
            raise UsageError(f"{given} is neither a file nor a SHA-256 hash of 64 hex digits.") from None
    with open(given, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _here(repository: SealRepository, digest: str) -> Iterator[dict[str, Any]]:
    finder = FileFinder(digest, repository.store)
    for seal in repository.seals(repository.catalog.ids()):
        if isinstance(seal, Seal):
            for role, path in finder.uses(seal):
                yield summary(seal) | {"role": role, "path": path}


def _on_server(repository: SealRepository, digest: str) -> Iterator[dict[str, Any]]:
    for role in ("made", "read"):
        for page in pages(repository.require_server(), "/seals", {role: digest}):
            for run in page["results"]:
                yield {"command": "", **run, "role": role, "path": ""}
