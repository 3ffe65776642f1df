"""`sealcase show` prints a seal, or one of its streams or artifacts."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from sealcase.cli.agent_commands import describe_outcome
from sealcase.cli.terminal import counted, one_line, show, show_json, size, table
from sealcase.format.predicate import Artifact, FileRef
from sealcase.format.seal import Seal
from sealcase.format.test_counts.runs import describe_tests
from sealcase.repository import SealRepository
from sealcase.secrets.advice import how_to_clear

_ROWS = 40


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seal", metavar="SEAL")
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--envelope", action="store_true", help="print the DSSE envelope, or a plain seal as it was posted"
    )
    what.add_argument("--stream", choices=("stdin", "stdout", "stderr"), help="print a sealed stream")
    what.add_argument("--artifact", metavar="PATH", help="print an artifact's bytes")


def main(arguments: argparse.Namespace) -> int:
    with SealRepository() as repository:
        seal = repository.seal(arguments.seal, whole=bool(arguments.stream or arguments.artifact))
        if arguments.envelope and seal.kind == "signed":
            sys.stdout.buffer.write(seal.document.rstrip(b"\n") + b"\n")
        elif arguments.envelope:
            # A plain seal is printed byte for byte as it was posted.
            sys.stdout.buffer.write(seal.document)
        elif arguments.stream or arguments.artifact:
            digest = seal.output_digest(arguments.artifact, arguments.stream)
            sys.stdout.buffer.writelines(repository.store.stream(digest))
        elif arguments.json:
            show_json(seal.as_json())
        else:
            show(*_described(seal))
    return 0


def _described(seal: Seal) -> Iterator[str]:
    predicate = seal.predicate
    yield from table((name, value) for name, value in _facts(seal) if value)
    yield from _section("Gaps", [(gap.kind, gap.subject, gap.message) for gap in predicate.gaps], seal.gap_count)
    commands = [
        (f"step {command.step}", one_line(command.command, 48), describe_outcome(command))
        for command in predicate.commands or ()
    ]
    yield from _section("The agent's commands", commands)
    yield from _section("Artifacts", list(map(_artifact_row, predicate.artifact_seal)))
    outside = [(file.path or "", (file.sha256 or "")[:12]) for file in predicate.outside]
    yield from _section("Read outside the workspace", outside)
    withheld = [(file.path, f"{file.reason}. {how_to_clear(file.path, file.reason)}") for file in predicate.withheld]
    yield from _section("Withheld", withheld)


def _facts(seal: Seal) -> Iterator[tuple[str, str | None]]:
    """Yields the rows of the first table. One without a value is not shown."""
    predicate = seal.predicate
    receipt = predicate.receipt
    snapshot = predicate.env_snapshot
    yield "Seal", seal.id
    if turn := predicate.turn:
        yield "Task", turn.task
        yield "Its runs", " ".join(seal_id[:12] for seal_id in turn.seals)
        yield "Sent back", turn.sent_back
    yield "Claim", predicate.claim
    check = seal.claim_check
    if check.reason:
        yield "Claim check", f"{check.result.upper() if check.is_doubted else check.result}: it {check.reason}"
    yield "Command", receipt.command
    yield "Ended", f"exit {receipt.exit_code}" if receipt.outcome == "exited" else receipt.outcome
    if predicate.tests:
        yield "Tests", describe_tests(predicate)
    if receipt.finished_utc and seal.seconds:
        yield "Finished", f"{receipt.finished_utc}, after {seal.seconds:.2f} s"
    else:
        yield "Finished", receipt.finished_utc
    if predicate.context:
        yield "Folder", predicate.context.cwd
    if source := predicate.source:
        yield "Repository", source.repository
        yield "Branch", source.branch
        yield "Pull request", str(source.pull_request or "")
    yield "Commit", seal.commit_in_words
    yield "Host", ", ".join(filter(None, (receipt.hostname, receipt.kernel)))
    if snapshot.runtime:
        yield "Runtime", f"{snapshot.runtime}, {counted(len(snapshot.deps or {}), 'package')}"
    yield "Capture", predicate.capture
    if predicate.files.system:
        yield "System", "sealed, as far as the run used it"
    if recording := predicate.recording:
        yield "Recording", f"{counted(recording.steps, 'step')} of {', '.join(recording.models)}"
    yield "Parent", predicate.parent
    yield "Labels", " ".join(f"{key}={value}" for key, value in predicate.labels.items())
    yield "Signer", f"key {seal.signer.keyid[:12]}" if seal.signer else "none (unsigned)"


def _section(title: str, rows: Sequence[Sequence[str]], total: int = 0) -> Iterator[str]:
    """`total` is given where the seal itself lists only some."""
    total = total or len(rows)
    if rows:
        yield from ("", f"{title} ({total:,})", *table(rows[:_ROWS], "  "))
    if len(rows) > _ROWS:
        yield f"  … and {total - _ROWS:,} more. --json lists {'them all' if total == len(rows) else 'more of them'}."


def _artifact_row(artifact: Artifact) -> tuple[str, ...]:
    if artifact.deleted:
        return artifact.path, "deleted", "", ""
    origin = ""
    if artifact.withheld:
        origin = f"withheld: {artifact.withheld}"
    elif artifact.source_inputs:
        origin = f"from {', '.join(map(_source_name, artifact.source_inputs))}"
    shown_size = "" if artifact.size is None else size(artifact.size)
    return artifact.path, (artifact.sha256 or "no hash")[:12], shown_size, one_line(origin, 100)


def _source_name(source: FileRef) -> str:
    if not source.tree:
        return source.path or (source.sha256 or "")[:12]
    return "the workspace" if source.path == "." else "many files"
