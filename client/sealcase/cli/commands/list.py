"""`sealcase list` lists the seals in the local store."""

import argparse
from typing import Any

from sealcase.cli.terminal import one_line, say, show, show_json, table
from sealcase.format.seal import Seal
from sealcase.repository import SealRepository


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--here", action="store_true", help="only the seals made in this workspace")
    parser.add_argument("-n", "--limit", metavar="N", type=int, help="at most so many (default: 50; with --json, all)")


def main(arguments: argparse.Namespace) -> int:
    limit = arguments.limit
    if limit is None:
        # To the catalog, a negative limit is none.
        limit = -1 if arguments.json else 50
    rows = []
    with SealRepository() as repository:
        sent = repository.catalog.sent()
        root = repository.root if arguments.here else None
        total = len(repository.catalog.ids(root=root))
        for seal in repository.seals(root=root, limit=min(limit, total)):
            if isinstance(seal, Seal):
                rows.append(summary(seal) | {"sent": seal.id in sent})
            else:
                seal_id, error = seal
                say(f"seal {seal_id[:12]} is damaged: {error}")
    if arguments.json:
        show_json(rows)
    elif total:
        show(*table([("ID", "FINISHED (UTC)", "EXIT", "SENT", "COMMAND", "CLAIM"), *map(_cells, rows)]))
        if 0 <= limit < total:
            show(f"… and {total - limit:,} older. See them with --limit.")
    else:
        show("No seals yet. Make one with: sealcase run -- COMMAND")
    return 0


def summary(seal: Seal) -> dict[str, Any]:
    """Returns what `list` and `find` say of a seal in JSON."""
    predicate = seal.predicate
    receipt = {name: getattr(predicate.receipt, name) for name in ("command", "finished_utc", "exit_code", "outcome")}
    root = predicate.context.root if predicate.context else None
    about = {name: getattr(predicate, name) for name in ("claim", "labels", "session")}
    return {"id": seal.id, **receipt, **about, "root": root}


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    return (
        row["id"][:12],
        (row["finished_utc"] or "")[:19].replace("T", " "),
        row["outcome"] if row["exit_code"] is None else str(row["exit_code"]),
        "yes" if row["sent"] else "no",
        one_line(row["command"], 48),
        one_line(row["claim"] or "", 60),
    )
