"""`sealcase export`"""

import argparse
import os
from pathlib import Path

from sealcase.cli.terminal import Progress, say, show, show_json, size
from sealcase.errors import BlobError, SealcaseError, UsageError
from sealcase.format.evidence import ATTACHMENT
from sealcase.format.text import from_os
from sealcase.holdings import Holdings
from sealcase.store.bundle import write_bundle
from sealcase.store.durable import new_file, publish


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seal", metavar="SEAL")
    parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True, help="where to write the bundle")


def main(arguments: argparse.Namespace) -> int:
    target: Path = arguments.output.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise UsageError(f"{arguments.output} can't be written. Name a file in a folder that exists.")
    with Holdings(progress=Progress()) as holdings:
        seal = holdings.seal(arguments.seal, whole=True)
        attachments = _evidence(holdings, seal.id)
        draft, file = new_file(target.parent)
        try:
            with file:
                written = 0
                for piece in write_bundle(seal, holdings.store, attachments):
                    written += file.write(piece)
                    holdings.progress(f"Writing: {written / 1e6:,.0f} MB")
                os.umask(umask := os.umask(0o077))
                draft.chmod(0o666 & ~umask)
                publish(file, draft, target)
        except BlobError as error:
            raise SealcaseError(f"no bundle was written: {error}.\nSee `sealcase verify {seal.id[:12]}`.") from None
        finally:
            draft.unlink(missing_ok=True)
    name = from_os(str(arguments.output))
    show_json(
        {"id": seal.id, "file": name, "bytes": written, "evidence": bool(attachments)}
    ) if arguments.json else show(f"Wrote {name}, {size(written)}")
    return 0


def _evidence(holdings: Holdings, seal_id: str) -> dict[str, bytes]:
    """The server's rerun reports and log proofs, if one is set and has them."""
    if holdings.server is None:
        return {}
    from sealcase.remote.connection import ServerDown
    from sealcase.remote.log import LogFollower

    try:
        if evidence := LogFollower(holdings.store, holdings.server).evidence(seal_id):
            return {ATTACHMENT: evidence.document}
        problem = f"the server doesn't hold this seal. Send it with: sealcase push {seal_id[:12]}"
    except ServerDown as error:
        problem = str(error)
    say(f"the bundle has no rerun reports or log proofs, since {problem}")
    return {}
