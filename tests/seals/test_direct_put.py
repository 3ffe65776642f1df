"""The short way to S3 for a small object. `test_encryption.py` takes it with each kind of encryption."""

import io
import os

import pycurl
import pytest
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from sealcase.format.digest import digest_of
from seals.storage.s3 import S3Store
from tests.client.raw_server import make_tls
from tests.services import backends
from tests.services.processes import free_ports


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    with backends.s3_server(tmp_path_factory.mktemp("seaweedfs")) as variables:
        yield variables


@pytest.fixture
def store(variables, monkeypatch, tmp_path):
    return opened(variables, monkeypatch, tmp_path)


def opened(variables, monkeypatch, home):
    monkeypatch.setattr(os, "environ", {"HOME": str(home), **variables})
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
    store._direct._bucket = store._direct._bucket._replace(url=f"http://127.0.0.1:{port}/evidence/")
    assert not store._direct.put("team/unheard", b"evidence")


def answered_in_its_place(bucket, monkeypatch, **variables):
    """A store at AWS whose client has put one object, without a request leaving this process."""
    os.environ.update(variables)
    store = S3Store(bucket, "", "", "")

    def answer(request):
        return AWSResponse(request.url, 200, {}, HTTPResponse(io.BytesIO(), preload_content=False))

    monkeypatch.setattr(store._client._endpoint.http_session, "send", answer)
    store.put("team/first", b"evidence")
    return store


@pytest.mark.parametrize(
    ("bucket", "region", "expected"),
    [
        ("evidence", "eu-west-1", ("https://evidence.s3.eu-west-1.amazonaws.com/", "eu-west-1")),
        ("evidence.example", "eu-west-1", ("https://s3.eu-west-1.amazonaws.com/evidence.example/", "eu-west-1")),
        ("evidence", "aws-global", ("https://evidence.s3.amazonaws.com/", "us-east-1")),
    ],
)
def test_the_address_at_aws_is_the_clients_own(store, monkeypatch, bucket, region, expected):
    assert answered_in_its_place(bucket, monkeypatch, AWS_DEFAULT_REGION=region)._direct._bucket == expected


def test_behind_a_proxy_everything_goes_by_the_client(store, monkeypatch):
    behind = answered_in_its_place("evidence", monkeypatch, https_proxy="http://127.0.0.1:1")
    assert behind._direct._bucket is None


def test_a_proxy_that_only_libcurl_would_use_is_passed_by(variables, monkeypatch, tmp_path):
    # libcurl reads the process's own variables, so they are set before `os.environ` is replaced.
    monkeypatch.setenv("all_proxy", f"http://127.0.0.1:{free_ports(1)[0]}")
    assert opened(variables, monkeypatch, tmp_path)._direct.put("team/straight", b"evidence")


def test_the_checksums_and_a_temporary_credentials_token_are_sent_and_signed(store):
    store._direct._credentials.token = "of-a-role"
    curl = store._direct._take_handle()
    sent = []
    curl.setopt(pycurl.VERBOSE, True)
    curl.setopt(
        pycurl.DEBUGFUNCTION, lambda kind, data: sent.append(data) if kind == pycurl.INFOTYPE_HEADER_OUT else None
    )
    store._direct._idle.put(curl)
    store._direct.put("team/by-role", b"evidence")
    head = b"".join(sent).decode()
    assert "x-amz-security-token: of-a-role\r\n" in head
    assert "SignedHeaders=content-md5;host;x-amz-content-sha256;x-amz-date;x-amz-security-token," in head
    assert f"x-amz-content-sha256: {digest_of(b'evidence')}\r\n" in head


def test_over_tls_it_trusts_the_clients_authority_and_no_other(monkeypatch, tmp_path):
    (tmp_path / "other").mkdir()
    _, other = make_tls(tmp_path / "other")
    _, certificate = make_tls(tmp_path)
    key = tmp_path / "key.pem"
    with backends.s3_server(tmp_path, f"-s3.cert.file={certificate}", f"-s3.key.file={key}") as variables:
        endpoint = variables["SEALCASE_S3_ENDPOINT"].replace("http:", "https:")
        variables |= {"SEALCASE_S3_ENDPOINT": endpoint, "AWS_CA_BUNDLE": certificate}
        store = opened(variables, monkeypatch, tmp_path)
        assert store._direct.put("team/second", b"evidence")
        assert b"".join(store.stream("team/second")) == b"evidence"

        os.environ["AWS_CA_BUNDLE"] = other
        distrusting = S3Store(variables["SEALCASE_S3_BUCKET"], endpoint, "", "")
        distrusting._direct._bucket = store._direct._bucket
        assert not distrusting._direct.put("team/third", b"evidence")
