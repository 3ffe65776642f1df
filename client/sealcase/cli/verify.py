"""`sealcase verify`"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from sealcase.cli.terminal import Progress, counted, show, show_json, table
from sealcase.errors import FormatError, UsageError
from sealcase.format.envelope import PublicKey
from sealcase.format.parse import parse_seal
from sealcase.format.seal import Seal
from sealcase.holdings import Holdings
from sealcase.settings import read_text_file
from sealcase.store.bundle import Bundle
from sealcase.store.references import unreadable
from sealcase.store.source import BlobSource

_MAX_DOCUMENT_BYTES = 256 << 20


class Check(Struct, frozen=True):
    name: str
    result: str
    """`proven`, `unproven` or `failed`."""
    detail: str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seal", metavar="SEAL|BUNDLE", help="a seal, or the path of a bundle or an envelope")
    parser.add_argument("--key", metavar="FILE", action="append", default=[], help="a PEM key that must have signed it")


def main(arguments: argparse.Namespace) -> int:
    keys, progress, seal = [_key(each) for each in arguments.key], Progress(), None
    with ExitStack() as stack:
        stack.callback(progress, "")
        try:
            seal, source = _opened(arguments.seal, stack, progress)
            checks = list(_checks(seal, source, keys, progress))
        except FormatError as error:
            checks = [Check("integrity", "failed", str(error))]
    holds = all(check.result != "failed" for check in checks)
    if arguments.json:
        show_json({"id": seal and seal.id, "ok": holds, "checks": checks})
    else:
        show(("OK" if holds else "FAILED") + (f"  {seal.id}" if seal else ""))
        show(*table(((check.name, check.result, check.detail) for check in checks), "  "))
    return 0 if holds else 1


def _key(given: str) -> PublicKey:
    text = given if "BEGIN PUBLIC KEY" in given else read_text_file(Path(given))
    if text is None:
        raise UsageError(f"--key: there is no file {given}.")
    try:
        return PublicKey.from_pem(text, "--key")
    except FormatError as error:
        raise UsageError(f"{error}. `sealcase key` prints one.") from None


def _opened(name: str, stack: ExitStack, progress: Progress) -> tuple[Seal, BlobSource]:
    path = Path(name)
    if name == "last" or not path.is_file():
        if "/" in name or "." in name:
            raise UsageError(f"there is no file {name}.")
        holdings = stack.enter_context(Holdings(progress=progress))
        return holdings.seal(name, whole=True), holdings.store
    with path.open("rb") as file:
        is_json = file.read(64).lstrip(b" \t\r\n\0\xef\xbb\xbf\xfe\xff").startswith(b"{")
    if is_json and path.stat().st_size <= _MAX_DOCUMENT_BYTES:
        return parse_seal(path.read_bytes()), stack.enter_context(Holdings()).store
    bundle = stack.enter_context(Bundle(path))
    return bundle.seal, bundle


def _checks(seal: Seal, source: BlobSource, keys: list[PublicKey], progress: Progress) -> Iterator[Check]:
    if seal.signer is None:
        yield Check("signature", "failed" if keys else "unproven", "It is unsigned: anyone could have written it.")
    else:
        keyid = seal.signer.keyid[:12]
        yield Check("signature", "proven", f"Key {keyid} signed it, and it has not changed since.")
        if not keys:
            yield Check("signer", "unproven", "The signer is unproven: anyone can make a key. Name one with --key.")
        elif seal.signer in keys:
            yield Check("signer", "proven", f"Key {keyid} is one that you named.")
        else:
            yield Check("signer", "failed", f"Key {keyid} signed it, which is not one that you named.")
    count, problems = unreadable(seal, source, progress)
    for problem in problems[:20]:
        yield Check("files", "failed", f"{str(problem).capitalize()}.")
    if len(problems) > 20:
        yield Check("files", "failed", f"So are those of {len(problems) - 20:,} more.")
    if not problems:
        yield Check("files", "proven", f"{counted(count, 'stored blob')}, each with the hash that the seal names.")
    yield Check("result", "unproven", "Only a rerun shows that the command gives this result.")
