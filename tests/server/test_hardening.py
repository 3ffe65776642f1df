import subprocess

import pytest
from botocore.stub import ANY, Stubber

from seals.storage.s3 import S3Store
from tests.services.deployment import PROGRAMS
from tests.services.processes import clean_environment


def test_the_deployment_check_is_clean_behind_tls(tmp_path):
    variables = clean_environment(tmp_path, SEALCASE_PUBLIC_URL="https://sealcase.test")
    command = [PROGRAMS / "sealcase-server", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        (("AES256",), {"ServerSideEncryption": "AES256"}),
        (("aws:kms", "alias/evidence"), {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "alias/evidence"}),
    ],
)
def test_every_write_asks_the_store_for_encryption(tmp_path, monkeypatch, asked, sent):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "of-no-value")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    store, file = S3Store("evidence", "http://store.test", *asked), tmp_path / "blob"
    file.write_bytes(b"bytes")
    with Stubber(store._client) as stubbed:
        for key in ("pack", "blob"):
            stubbed.add_response("put_object", {}, {"Bucket": "evidence", "Key": key, "Body": ANY, **sent})
        store.put("pack", b"bytes")
        store.put_file("blob", file)
        stubbed.assert_no_pending_responses()
