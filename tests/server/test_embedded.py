"""`serve` alone: SQLite, local files, and reruns in its own process."""

import fcntl
import http.client
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sealcase.format.digest import digest_of
from tests.services import story
from tests.services.deployment import PROGRAMS, deployed, idle, need_sandbox
from tests.services.processes import free_ports, wait_for
from tests.services.samples import plain_seal

CHECKOUT = Path(__file__).parents[2]
SETTING = "a-setting-of-the-server-7"

# It tries each thing, and writes down which of them worked.
CURIOUS = """
import glob, json, os, pathlib, socket
asked = json.load(open("asked.json"))

def works(action):
    try:
        return action() is not False
    except OSError:
        return False

def has_setting(path):
    return works(lambda: asked["setting"].encode() in open(path, "rb").read())

found = {f"read {name}": works(lambda: open(path, "rb").close()) for name, path in asked["read"].items()}
found["setting"] = any(map(has_setting, glob.glob("/proc/[0-9]*/environ")))
found["loopback"] = works(lambda: socket.create_connection(("127.0.0.1", asked["port"]), 2).close())
found["own file"] = works(lambda: open("asked.json").close())
works(lambda: pathlib.Path(asked["write"]).parent.mkdir(parents=True, exist_ok=True))
works(lambda: pathlib.Path(asked["write"]).write_text("overwritten"))
pathlib.Path("worked.json").write_text(json.dumps([name for name in found if found[name]]))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need_sandbox()
    variables = {"SEALCASE_MAX_SEAL_BYTES": str(1 << 20), "SEALCASE_ALLOWED_HOSTS": SETTING}
    with deployed(tmp_path_factory.mktemp("embedded"), **variables) as server:
        yield server


@pytest.fixture(scope="module")
def caller(server):
    return server.team("others")


def test_the_story(server, tmp_path):
    story.tell(server, tmp_path / "machine")


@pytest.mark.needs("curl")
def test_the_manuals_curl_example_ends_in_a_verified_run(server, clean_env):
    caller = server.team("curl")
    script = re.search(r"```sh\n(.*?)```", (CHECKOUT / "docs/reference/api.md").read_text(), re.DOTALL)[1]
    variables = clean_env | {"SEALCASE_URL": server.url, "SEALCASE_TOKEN": caller.token}
    subprocess.run(["sh", "-ec", script], cwd=CHECKOUT, env=variables, check=True)
    (run,) = caller.get("seals")["results"]
    report = caller.latest_rerun(run["id"])
    assert report["verdict"] == "reproduced", report
    assert caller.get(f"seals/{run['id']}")["conclusion"] == "verified"


def test_a_run_that_lacks_its_files_is_blocked_when_asked_for(caller):
    for document in (plain_seal({"absent": b"never uploaded"}), {"command": "npm test", "exit_code": 0}):
        seal_id = caller.call("POST", "seals", document)[1]["id"]
        caller.call("POST", f"seals/{seal_id}/reruns")
        assert caller.latest_rerun(seal_id)["verdict"] == "blocked"


def test_a_rerun_reaches_nothing_of_the_server_or_of_another_team(server, caller, tmp_path):
    theirs = b"another team's file"
    server.team("neighbours").call("PUT", f"blobs/{digest_of(theirs)}", theirs)
    data = server.folder / "data"
    (their_pack,) = [path for path in data.glob("objects/**/*") if path.is_file() and theirs in path.read_bytes()]
    outside = tmp_path / "outside.txt"
    outside.write_text("untouched")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        read = {"key": str(data / "secret-key"), "database": str(data / "sealcase.sqlite3"), "pack": str(their_pack)}
        asked = {"read": read, "setting": SETTING, "port": listener.getsockname()[1], "write": str(outside)}
        files = {"curious.py": CURIOUS.encode(), "asked.json": json.dumps(asked).encode()}

        # Outside the sandbox the same script gets everywhere, so it can tell the difference.
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        subprocess.run([sys.executable, "curious.py"], cwd=tmp_path, env=server.variables, check=True)
        assert len(json.loads((tmp_path / "worked.json").read_text())) == 6
        assert outside.read_text() == "overwritten"
        outside.write_text("untouched")

        expected = json.dumps(["own file"]).encode()
        document = plain_seal(files, {"worked.json": expected}, entry_command="python curious.py")
        document["env_snapshot"]["python_version"] = sys.version.split()[0]
        report = caller.latest_rerun(caller.post_whole(document, *files.values(), expected))
    assert report["verdict"] == "reproduced", report
    assert outside.read_text() == "untouched"


def test_a_key_that_a_rerun_prints_is_masked_in_its_report(caller):
    key = "ghp_" + "a1B2" * 9
    report = caller.latest_rerun(caller.post_job(f"echo {key} > out.txt; echo {key} >&2; exit 1"))
    assert report["verdict"] == "failed"
    assert "[secret:" in report["stderr_tail"]
    assert key not in json.dumps(report)


def test_a_body_may_come_in_chunks(caller):
    data = [bytes([number]) * (1 << 20) for number in range(3)]
    assert caller.call("PUT", f"blobs/{digest_of(b''.join(data))}", iter(data)) == (201, {"stored": 1})


def test_a_client_that_sends_too_much_hears_why(caller):
    status, answer = caller.call("POST", "seals", b" " * (20 << 20))
    assert (status, answer["code"]) == (413, "too_large")


def test_an_upload_that_is_cut_off_stores_nothing(server, caller):
    digest = digest_of(b"half")
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {caller.token}", "Content-Length": "8"}
    connection.request("PUT", f"/api/v1/blobs/{digest}", b"half", headers)
    connection.sock.shutdown(socket.SHUT_WR)
    while connection.sock.recv(4096):
        pass
    connection.close()
    assert caller.call("POST", "blobs/missing", {"digests": [digest]})[1] == {"missing": [digest]}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets two web servers share a port")
def test_a_server_that_is_still_migrating_keeps_its_port_from_another(tmp_path):
    first, second = (idle(tmp_path / name, SEALCASE_DATA_DIR=str(tmp_path / name)) for name in ("first", "second"))
    (port,), lock = free_ports(1), first.folder / "migrate.lock"
    with lock.open("w") as migrating:
        fcntl.flock(migrating, fcntl.LOCK_EX)
        with first.process("serve", "--host", "localhost", "--port", port) as serving:
            process, log = psutil.Process(serving.pid), second.folder / "serve.log"
            wait_for(lambda: str(lock) in {each.path for each in process.open_files()}, "it to wait for its turn")
            with second.process("serve", "--port", port):
                assert "Choose another with --port" in wait_for(log.read_text, "the second server to speak")
            migrating.close()
            wait_for(lambda: "Sealcase is at" in (first.folder / "serve.log").read_text(), "the first one to serve")


@pytest.mark.parametrize(
    ("words", "variables", "said"),
    [
        (["serve", "--port", "{port}"], {}, "Choose another with --port"),
        (["worker"], {}, "SEALCASE_REDIS_URL is not set"),
        (["fsck"], {"SEALCASE_MAX_FILES": "many"}, "SEALCASE_MAX_FILES must be a whole number"),
        (["fsck"], {"SEALCASE_DATABASE_URL": "nonsense"}, "SEALCASE_DATABASE_URL must look like"),
    ],
)
def test_a_wrong_set_up_is_named_without_a_traceback(server, words, variables, said):
    command = [PROGRAMS / "sealcase-server", *(word.format(port=server.url.rpartition(":")[2]) for word in words)]
    done = subprocess.run(command, env=server.variables | variables, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert said in done.stderr
    assert "Traceback" not in done.stderr
