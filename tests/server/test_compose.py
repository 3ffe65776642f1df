"""The settings that `docker-compose.yml` passes on, and its bucket, as plain processes."""

import ctypes
import os
import random
import re
from urllib.parse import urlsplit

import pytest

from seals.storage.s3 import S3Store
from tests.services import backends
from tests.services.compose import ROOT, compose_services
from tests.services.processes import free_ports, is_listening, running, wait_for
from tests.services.programs import need

CACHESTAT = 451


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return compose_services(tmp_path_factory.mktemp("compose"))


@pytest.fixture(scope="module")
def seaweed(services, tmp_path_factory):
    """SeaweedFS behind compose's forwarder. Yields its folder and the variables that reach it that way."""
    folder = tmp_path_factory.mktemp("s3")
    [port] = free_ports(1)
    [option] = [word for word in services["seaweedfs"]["command"] if word.startswith("-s3.localSocket=")]
    program, *words = services["s3"]["entrypoint"]
    words = [word.replace("8333", f"{port},bind=127.0.0.1").replace("/seaweedfs", str(folder)) for word in words]
    with (
        backends.s3_server(folder, option.replace("/data", str(folder))) as variables,
        running([need(program), *words], folder / "forwarder.log", lambda: is_listening(port)),
    ):
        wait_for((folder / "s3.sock").exists, "the socket")
        yield folder, variables | {"SEALCASE_S3_ENDPOINT": f"http://127.0.0.1:{port}"}


@pytest.fixture
def open_store(seaweed, monkeypatch):
    folder, variables = seaweed

    def open_store(bucket, **changes):
        monkeypatch.setattr(os, "environ", {"HOME": str(folder), **variables, **changes})
        return S3Store(bucket, variables["SEALCASE_S3_ENDPOINT"], "", "", str(folder))

    return open_store


def pages_not_on_disk(path):
    whole_file = (ctypes.c_uint64 * 2)()
    counts = (ctypes.c_uint64 * 5)()
    with path.open("rb") as file:
        if ctypes.CDLL(None).syscall(CACHESTAT, file.fileno(), whole_file, counts, 0):
            pytest.skip("only Linux 6.5 and later count a file's dirty pages")
    _, dirty, being_written, _, _ = counts
    return dirty + being_written


def test_any_setting_is_passed_on_but_the_worker_gets_no_secret_that_it_does_not_need(tmp_path):
    settings = {"SEALCASE_RERUN_WORKERS": "5", "SEALCASE_ALLOWED_HOSTS": "a.internal", "PIP_INDEX_URL": "http://index"}
    secrets = {"SEALCASE_SECRET_KEY": "a", "SEALCASE_LOG_SECRET": "b", "SEALCASE_SMTP_URL": "smtp://c"}
    services = compose_services(tmp_path, **settings, **secrets)
    for name in ("web", "beat"):
        assert (settings | secrets).items() <= services[name]["environment"].items()
    assert (settings | dict.fromkeys(secrets, "")).items() <= services["worker"]["environment"].items()


def test_the_worker_can_be_given_the_profile_that_allows_user_namespaces(services, tmp_path):
    profile = (ROOT / "deploy/sealcase-worker.apparmor").read_text()
    name = re.search(r"^profile (\S+) .*\{\s+userns,", profile, re.MULTILINE)[1]
    assert f"WORKER_APPARMOR={name} " in (ROOT / "docs/reference/operators.md").read_text()
    assert f"apparmor={name}" in compose_services(tmp_path, WORKER_APPARMOR=name)["worker"]["security_opt"]
    assert "apparmor=unconfined" in services["worker"]["security_opt"]


def test_seaweedfs_is_reached_only_through_the_forwarder_and_only_with_its_key(services, open_store):
    assert services["seaweedfs"]["network_mode"] == "none"
    assert urlsplit(services["web"]["environment"]["SEALCASE_S3_ENDPOINT"]).netloc == "s3:8333"
    open_store("keyed").prepare()
    with pytest.raises(OSError, match="SignatureDoesNotMatch"):
        open_store("keyed", AWS_SECRET_ACCESS_KEY="wrong").put("object", b"data")


def test_a_write_is_on_disk_when_it_returns(services, seaweed, open_store):
    for name in ("web", "worker", "beat"):
        mounted = {volume["target"]: volume["source"] for volume in services[name]["volumes"]}
        assert mounted[services[name]["environment"]["SEALCASE_S3_SYNC_DIR"]] == "seaweedfs"
    folder, _ = seaweed
    store = open_store("durable")
    store.prepare()
    store.put("evidence-of-a-run", random.Random(1).randbytes(100_000))
    # The bytes, their index, and the journal that holds the object's name.
    journals = [path for path in folder.rglob("*.log") if b"evidence-of-a-run" in path.read_bytes()]
    assert journals
    assert sum(map(pages_not_on_disk, [*folder.glob("durable*.dat"), *folder.glob("durable*.idx"), *journals])) == 0


def test_every_upload_has_the_checksum_that_a_bucket_with_object_lock_requires(open_store, tmp_path, monkeypatch):
    store = open_store("locked")
    client = store._client
    client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    client.put_object_lock_configuration(
        Bucket="locked", ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    # SeaweedFS checks a checksum that it is given, but unlike S3 it doesn't insist on one.
    uploads = []
    connections = client._endpoint.http_session
    send = connections.send

    def note(request):
        if request.method == "PUT":
            uploads.append(request.headers)
        return send(request)

    monkeypatch.setattr(connections, "send", note)
    contents = {"bytes": b"evidence", "direct": b"more", "empty": b"", "file": b"file"}
    contents["parts"] = random.Random(2).randbytes(9 << 20)
    for name in ("bytes", "direct"):
        store.put(name, contents[name])
    for name in ("empty", "file", "parts"):
        (tmp_path / name).write_bytes(contents[name])
        store.put_file(name, tmp_path / name)
    # One went by libcurl, whose headers tests/seals/test_direct_put.py reads.
    assert ["Content-MD5" in headers for headers in uploads] == [True] * 5
    assert all(b"".join(store.stream(name)) == data for name, data in contents.items())
