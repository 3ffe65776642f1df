"""The short way to S3 for a small object. `test_encryption.py` takes it with each kind of encryption."""

import io
import os

import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from seals.storage.s3 import S3Store
from tests.services import backends
from tests.services.processes import free_ports


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    with backends.s3_server(tmp_path_factory.mktemp("seaweedfs")) as variables:
        yield variables


@pytest.fixture
def store(variables, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path), **variables})
    store = S3Store(variables["SEALCASE_S3_BUCKET"], variables["SEALCASE_S3_ENDPOINT"], "", "")
    store.prepare()
    store.put("team/first", b"This one shows the address.")
    return store


def calls_of_the_client(store):
    calls = []
    store._client.meta.events.register("before-call.s3.PutObject", lambda **_: calls.append(1))
    return calls


@pytest.mark.parametrize("key", ["team/packs/plain", "team/a b+c%20é"])
@pytest.mark.parametrize(("size", "calls_made"), [(0, 0), (4000, 0), (300_000, 1)])
def test_only_a_large_object_needs_the_client(store, key, size, calls_made):
    calls = calls_of_the_client(store)
    data = os.urandom(size)
    store.put(key, data)
    assert b"".join(store.stream(key)) == data
    assert len(calls) == calls_made


def test_a_refusal_is_not_taken_for_stored_and_the_client_words_it(store):
    store._direct._credentials.secret_key = "not-the-key"
    with pytest.raises(OSError, match="SignatureDoesNotMatch"):
        store.put("team/refused", b"evidence")


def test_a_store_that_does_not_answer_has_not_taken_it(store):
    (port,) = free_ports(1)
    store._direct._bucket_url = f"http://127.0.0.1:{port}/evidence/"
    assert not store._direct.put("team/unheard", b"evidence")


@pytest.mark.parametrize(
    ("bucket", "url"),
    [
        ("evidence", "https://evidence.s3.eu-west-1.amazonaws.com/"),
        ("evidence.example", "https://s3.eu-west-1.amazonaws.com/evidence.example/"),
    ],
)
def test_the_address_at_aws_is_the_clients_own(store, monkeypatch, bucket, url):
    sent = []

    def answer_in_its_place(request):
        sent.append(request.url)
        return AWSResponse(request.url, 200, {}, HTTPResponse(io.BytesIO(), preload_content=False))

    os.environ["AWS_DEFAULT_REGION"] = "eu-west-1"
    at_aws = S3Store(bucket, "", "", "")
    monkeypatch.setattr(at_aws._client._endpoint.http_session, "send", answer_in_its_place)
    calls = calls_of_the_client(at_aws)
    for key in ("team/first", "team/second"):
        at_aws.put(key, b"evidence")
    assert (sent, len(calls)) == ([url + "team/first", url + "team/second"], 1)
