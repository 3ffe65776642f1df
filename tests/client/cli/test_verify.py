import base64
import hashlib
import json
import struct

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sealcase.cli import main
from sealcase.format.envelope import SigningKey, sign
from sealcase.format.evidence import ATTACHMENT, PAYLOAD_TYPE, sign_evidence
from sealcase.format.predicate import Gap
from sealcase.format.receipt_file import write_receipt
from sealcase.store.bundle import HEADER, write_bundle
from tests.client.format.tampering import LOG_KEY, SEEDED, Blobs, encoded, one_field_changed, statement_for, tampered
from tests.services.samples import KEY, signed_seal

SAMPLE = signed_seal(files={"src/job.sh": b"echo hello\n", "data.csv": b"1,2\n" * 50})
STATEMENT = statement_for(SAMPLE.seal)
PINNED = ("--key", KEY.public.pem, "--log-key", STATEMENT.log_key)


def bundle(evidence=None, sample=SAMPLE, **attachments):
    evidence = sign_evidence(STATEMENT, LOG_KEY) if evidence is None else evidence
    return b"".join(write_bundle(sample.seal, Blobs(sample.blobs), {ATTACHMENT: evidence} if evidence else attachments))


def records_of(data):
    found, at = [], len(HEADER)
    while (kind := data[at : at + 1]) != b"E":
        end = at + 9 + struct.unpack_from(">Q", data, at + 1)[0]
        found.append((kind, data[at + 9 : end]))
        at = end
    return found


def rebuilt(records):
    """With a checksum that fits, as anyone who edits a bundle on purpose would give it."""
    data = HEADER + b"".join(struct.pack(">cQ", kind, len(body)) + body for kind, body in records)
    return data + struct.pack(">cQ", b"E", 32) + hashlib.sha256(data).digest()


@pytest.fixture
def verify(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("SEALCASE_HOME", str(tmp_path / "store"))

    def run(data, *options):
        (tmp_path / "given").write_bytes(data)
        code = main(["verify", str(tmp_path / "given"), "--json", *options])
        report = json.loads(capfd.readouterr().out)
        assert code == (0 if report["ok"] else 1)
        return {check["name"]: (check["result"], check["detail"]) for check in report["checks"]}

    return run


def named(checks, result):
    return {name for name, (found, _) in checks.items() if found == result}


def test_keys_that_only_come_with_the_bundle_prove_its_integrity_alone(verify):
    checks = verify(bundle())
    assert named(checks, "proven") == {"signature", "files"}
    assert named(checks, "unproven") == {"signer", "log", "reruns", "result", "claim"}


def test_named_keys_prove_all_but_the_claim(verify):
    checks = verify(bundle(), *PINNED)
    assert named(checks, "proven") == {"signature", "signer", "files", "log", "reruns", "result"}
    assert "1 failed, 1 reproduced" in checks["reruns"][1]
    assert checks["claim"][0] == "unproven"


@pytest.mark.parametrize(
    ("said", "name", "result"),
    [
        ({"signer": "registered"}, "signer", "proven"),
        ({"signer": "revoked"}, "signer", "failed"),
        ({"verdicts": ()}, "result", "unproven"),
        ({"verdicts": ("reproduced", "changed")}, "result", "unproven"),
        ({"verdicts": ("reproduced", "error")}, "result", "proven"),
        ({"conclusion": "withdrawn"}, "result", "unproven"),
    ],
)
def test_a_trusted_log_speaks_for_the_signer_and_the_result(verify, said, name, result):
    evidence = sign_evidence(statement_for(SAMPLE.seal, **said), LOG_KEY)
    assert verify(bundle(evidence), "--log-key", STATEMENT.log_key)[name][0] == result


def test_a_named_log_refuses_a_bundle_without_evidence_or_with_anothers(verify):
    other = SigningKey(bytes([7] * 32))
    for evidence in (b"", sign_evidence(statement_for(SAMPLE.seal, key=other), other)):
        assert not named(verify(bundle(evidence)), "failed")
        assert named(verify(bundle(evidence), *PINNED), "failed") == {"log"}


def test_the_evidence_of_another_seal_is_refused(verify):
    assert "speaks of seal" in verify(bundle(sample=signed_seal()))["integrity"][1]


def test_gaps_and_unknown_attachments_are_named_as_unproven(verify):
    checks = verify(bundle(b"", signed_seal(gaps=(Gap("network", "example.com", ""),)), note=b"trust me"))
    assert {"gaps", "attachment"} <= named(checks, "unproven")


def test_a_receipt_file_is_checked_by_its_envelope(verify):
    receipt = write_receipt(SAMPLE.seal)
    assert verify(receipt)["signature"][0] == "proven"
    assert "was altered" in verify(receipt.replace(b'"exit_code": 0', b'"exit_code": 1'))["integrity"][1]


@settings(SEEDED)
@given(tampered(bundle()))
def test_a_bundle_that_is_flipped_cut_or_swapped_fails(verify, data):
    assert "not a sound bundle" in verify(data)["integrity"][1]


@settings(SEEDED)
@given(st.data())
def test_a_record_that_is_changed_or_dropped_fails_under_a_new_checksum_too(verify, data):
    records = records_of(bundle())
    index = data.draw(st.integers(0, len(records) - 1))
    kind, body = records[index]
    changed = data.draw(st.none() | tampered(body))
    records[index : index + 1] = [] if changed is None else [(kind, changed)]
    checks = verify(rebuilt(records), *PINNED)
    # Base64 may drop its padding, which changes nothing that is vouched for.
    is_same = changed is not None and kind in b"SA" and changed.replace(b"=", b"") == body.replace(b"=", b"")
    assert named(checks, "failed") or is_same


def test_no_field_of_the_evidence_can_be_changed_or_dropped(verify):
    wire = json.loads(sign_evidence(STATEMENT, LOG_KEY))
    for statement in one_field_changed(msgspec.json.decode(msgspec.json.encode(STATEMENT))):
        evidence = encoded({**wire, "payload": base64.b64encode(encoded(statement)).decode()})
        assert named(verify(bundle(evidence)), "failed") == {"integrity"}


def test_not_even_the_server_can_say_of_an_entry_what_its_log_does_not_hold(verify):
    whole = msgspec.json.decode(msgspec.json.encode(STATEMENT))
    for index, entry in enumerate(whole["entries"]):
        for changed in (each for each in one_field_changed(entry) if each.keys() == entry.keys()):
            entries = [*whole["entries"][:index], changed, *whole["entries"][index + 1 :]]
            evidence = sign(encoded({**whole, "entries": entries}), LOG_KEY, PAYLOAD_TYPE)
            assert named(verify(bundle(evidence), *PINNED), "failed") == {"integrity"}
