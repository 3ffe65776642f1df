"""`sealcase list` lists the seals in the local store."""

import argparse
from typing import Any

from sealcase.cli.terminal import one_line, say, show, show_json, table
from sealcase.format.claims.results import DOUBTED, RESULTS
from sealcase.format.claims.shortening import headline
from sealcase.format.seal import Seal
from sealcase.repository import SealRepository


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--here", action="store_true", help="only the seals made in this workspace")
    parser.add_argument("--claim-check", choices=RESULTS, help="only the seals whose claim has this result")
    parser.add_argument("-n", "--limit", metavar="N", type=int, help="at most so many (default: 50; with --json, all)")


def main(arguments: argparse.Namespace) -> int:
    limit = arguments.limit
    if limit is None:
        # A negative limit is none.
        limit = -1 if arguments.json else 50
    rows = []
    with SealRepository() as repository:
        sent = repository.catalog.sent()
        ids = repository.catalog.ids_with_turns(repository.root) if arguments.here else repository.catalog.ids()
        total = len(ids)
        # The catalog doesn't know a claim's result, so a search for one reads every seal.
        if limit >= 0 and not arguments.claim_check:
            ids = ids[:limit]
        for seal in repository.seals(ids):
            if isinstance(seal, Seal):
                rows.append(summary(seal) | {"sent": seal.id in sent})
            else:
                seal_id, error = seal
                say(f"seal {seal_id[:12]} is damaged: {error}")
    if arguments.claim_check:
        rows = [row for row in rows if row["claim_check"] == arguments.claim_check]
        total = len(rows)
        if limit >= 0:
            rows = rows[:limit]
    if arguments.json:
        show_json(rows)
    elif total:
        show(*table([("ID", "FINISHED (UTC)", "EXIT", "SENT", "COMMAND", "CLAIM"), *map(_cells, rows)]))
        if 0 <= limit < total:
            show(f"… and {total - limit:,} older. See them with --limit.")
    elif arguments.claim_check:
        show(f"No seal's claim is {arguments.claim_check}.")
    else:
        show("No seals yet. Make one with: sealcase run -- COMMAND")
    return 0


def summary(seal: Seal) -> dict[str, Any]:
    """Returns what `list` and `find` say of a seal in JSON."""
    predicate = seal.predicate
    receipt = {name: getattr(predicate.receipt, name) for name in ("command", "finished_utc", "exit_code", "outcome")}
    root = predicate.context.root if predicate.context else None
    about = {name: getattr(predicate, name) for name in ("claim", "labels", "session")}
    return {"id": seal.id, **receipt, **about, **seal.claim_check.as_json(), "root": root}


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    return (
        row["id"][:12],
        (row["finished_utc"] or "")[:19].replace("T", " "),
        row["outcome"] if row["exit_code"] is None else str(row["exit_code"]),
        "yes" if row["sent"] else "no",
        one_line(row["command"], 48),
        _claim_cell(row),
    )


def _claim_cell(row: dict[str, Any]) -> str:
    claim = headline(row["claim"] or "")
    if row["claim_check"] in DOUBTED:
        claim = f"{row['claim_check'].upper()}: {claim}"
    return one_line(claim, 60)
