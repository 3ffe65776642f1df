"""Encryption at rest, on a SeaweedFS with its own key for SSE-S3 and its in-memory KMS."""

import json
import os
import random

import pytest

from sealcase.format.digest import digest_of
from seals.models import Blob
from seals.storage import objects
from tests.services import backends

KMS = {"kms": {"default_provider": "local", "providers": {"local": {"type": "local", "enableOnDemandCreate": True}}}}


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seaweedfs")
    (folder / "s3.json").write_text(json.dumps(KMS))
    with backends.s3_server(folder, f"-s3.config={folder}/s3.json") as variables:
        yield folder, variables


@pytest.mark.parametrize(("encryption", "key"), [("", ""), ("AES256", ""), ("aws:kms", "evidence")])
def test_files_read_back_and_lie_in_plain_only_without_encryption(
    seaweed, agent, settings, monkeypatch, encryption, key
):
    folder, variables = seaweed
    monkeypatch.setattr(os, "environ", {"HOME": str(folder), **variables})
    settings.S3_BUCKET, settings.S3_ENDPOINT = variables["SEALCASE_S3_BUCKET"], variables["SEALCASE_S3_ENDPOINT"]
    settings.S3_ENCRYPTION, settings.S3_KMS_KEY = encryption, key
    objects._open.cache_clear()
    objects.object_store().prepare()
    # Random bytes don't compress. The pack is longer than a chunk of the store, and the last file goes in two parts.
    draw = random.Random(encryption)
    *packed, single, parted = [draw.randbytes(size) for size in (99, *[999_999] * 9, 2 << 20, 9 << 20)]
    agent.upload(*packed)
    for data in (single, parted):
        assert agent.send("PUT", f"blobs/{digest_of(data)}", data).status_code == 201
    # A small object after the first goes past boto3's client.
    small = draw.randbytes(99)
    agent.upload(draw.randbytes(99))
    agent.upload(small)
    volumes = b"".join(path.read_bytes() for path in folder.glob("*.dat"))
    for data in (*packed, single, parted, small):
        assert digest_of(agent.get(f"blobs/{digest_of(data)}").getvalue()) == digest_of(data)
    looked_for = (packed[0], packed[-1], single, parted, small)
    found = [piece in volumes for data in looked_for for piece in (data[:32], data[-32:])]
    assert found == [not encryption] * 10
    client = objects.object_store()._client
    for name in set(Blob.objects.values_list("key", flat=True)):
        said = client.head_object(Bucket=settings.S3_BUCKET, Key=name)
        assert (said.get("ServerSideEncryption", ""), said.get("SSEKMSKeyId", "")) == (encryption, key)
