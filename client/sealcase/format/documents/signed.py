"""Signs and reads signed seals, each an in-toto Statement v1 in a DSSE envelope.

A seal is accepted when its own `signer` signed it, its subjects are exactly its workspace and written artifacts,
and none of its paths could lead somewhere other than it says.
"""

from typing import Any

import msgspec

from sealcase.errors import FormatError
from sealcase.format import strict_json
from sealcase.format.digest import digest_of
from sealcase.format.envelope import IN_TOTO, PublicKey, SigningKey, parse_envelope, sign
from sealcase.format.paths import check_path
from sealcase.format.predicate import FORMAT, Predicate
from sealcase.format.seal import Seal
from sealcase.format.times import parse_time

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:sealcase:seal:v1"


class _Subject(msgspec.Struct, frozen=True):
    """Names the workspace or an artifact, for in-toto's tools."""

    name: str
    digest: dict[str, str]


class _Statement(msgspec.Struct, frozen=True, rename={"type": "_type", "predicate_type": "predicateType"}):
    """Holds the payload of an envelope, as in-toto defines it."""

    type: str
    subject: tuple[_Subject, ...]
    predicate_type: str
    predicate: dict[str, Any]


def sign_seal(predicate: Predicate, key: SigningKey) -> Seal:
    predicate = msgspec.structs.replace(predicate, signer=key.public.pem)
    _check(predicate)
    fields = msgspec.json.decode(msgspec.json.encode(predicate))
    payload = msgspec.json.encode(_Statement(STATEMENT_TYPE, _subjects(predicate), PREDICATE_TYPE, fields))
    return _seal(payload, sign(payload, key), fields, predicate, key.public)


def parse_signed(value: dict[str, Any], document: bytes, max_depth: int) -> Seal:
    """Reads an envelope's parsed JSON as a seal, or raises `FormatError`."""
    envelope = parse_envelope(value)
    _expect(envelope.payload_type, IN_TOTO, "payloadType")
    try:
        parsed = strict_json.loads(envelope.payload, max_depth)
    except FormatError as error:
        raise FormatError(error.problem, field=error.field or "payload", code=error.code) from None
    statement = strict_json.convert(parsed, _Statement, "payload")
    _expect(statement.type, STATEMENT_TYPE, "_type")
    _expect(statement.predicate_type, PREDICATE_TYPE, "predicateType")
    if statement.predicate.get("format") not in range(1, FORMAT + 1):
        problem = f"this release reads formats up to {FORMAT}; upgrade Sealcase to read a later one"
        raise FormatError(problem, field="format", code="unsupported_format")
    signer = PublicKey.from_pem(strict_json.convert(statement.predicate.get("signer"), str, "signer"), "signer")
    envelope.check_signed_by(signer)
    # JSON can only spell a NUL as this escape. In UTF-16 and UTF-32, the escape has NUL bytes between its letters.
    if b"\\u0000" in envelope.payload or b"\0" in envelope.payload:
        for field, _, leaf in strict_json.leaves(statement.predicate, max_depth):
            if isinstance(leaf, str) and "\0" in leaf:
                raise FormatError("holds a NUL character, which a seal must escape", field=field.replace("\0", ""))
    predicate = strict_json.convert(statement.predicate, Predicate)
    _check(predicate)
    if statement.subject != _subjects(predicate):
        raise FormatError("must be the workspace and then each written artifact", field="subject")
    return _seal(envelope.payload, document, statement.predicate, predicate, signer)


def _seal(payload: bytes, document: bytes, fields: dict[str, Any], predicate: Predicate, signer: PublicKey) -> Seal:
    return Seal(
        id=digest_of(payload), kind="signed", document=document, fields=fields, predicate=predicate, signer=signer
    )


def _subjects(predicate: Predicate) -> tuple[_Subject, ...]:
    named = [(".", predicate.env_snapshot.workdir), *((file.path, file.sha256) for file in predicate.artifact_seal)]
    return tuple(_Subject(name, {"sha256": digest}) for name, digest in named if digest)


def _expect(got: str, expected: str, field: str) -> None:
    if got != expected:
        raise FormatError(f"expected {expected!r}, got {got[:200]!r}", field=field)


def _check(predicate: Predicate) -> None:
    """Checks what the types of the fields can't: those that a signed seal needs, its paths and its times."""
    context = predicate.context
    receipt = predicate.receipt
    if context is None:
        raise FormatError("is required", field="context", code="missing_field")
    if predicate.env_snapshot.workdir is None:
        raise FormatError("is required", field="env_snapshot.workdir", code="missing_field")
    for name in ("root", "cwd", "home", "tmpdir"):
        check_path(getattr(context, name), f"context.{name}", absolute=True)
    for name in ("started_utc", "finished_utc"):
        parse_time(getattr(receipt, name) or "", f"receipt.{name}")
    if (receipt.outcome == "exited") != (receipt.exit_code is not None):
        raise FormatError("must be set when the outcome is 'exited', and only then", field="receipt.exit_code")
    if predicate.turn and (receipt.outcome != "turn" or predicate.artifact_seal or predicate.workspace_after):
        raise FormatError("a turn ran nothing: its outcome is 'turn', and it has no results", field="turn")
    seen = set()
    for index, artifact in enumerate(predicate.artifact_seal):
        check_path(artifact.path, f"artifact_seal[{index}].path")
        if artifact.path in seen:
            raise FormatError("this path is listed twice", field=f"artifact_seal[{index}].path")
        if artifact.deleted != (artifact.sha256 is None):
            raise FormatError("must be null for a deleted file, and only then", field=f"artifact_seal[{index}].sha256")
        seen.add(artifact.path)
    for index, file in enumerate(predicate.outside):
        check_path(file.path or "", f"outside[{index}].path", absolute=True)
    for folder in predicate.files.system.folders if predicate.files.system else ():
        check_path(folder, "files.system.folders", absolute=True)
    for index, repository in enumerate(predicate.files.git):
        if repository.path != ".":
            check_path(repository.path, f"files.git[{index}].path", absolute=None if repository.beyond else False)
    for index, python in enumerate(predicate.env_snapshot.pythons):
        check_path(python.prefix, f"env_snapshot.pythons[{index}].prefix", absolute=True)
        for package in python.packages:
            for path in package.removed:
                check_path(path, f"env_snapshot.pythons[{index}].packages", absolute=False)
