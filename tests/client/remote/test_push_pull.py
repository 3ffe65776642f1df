"""The client against a real server."""

import os
import random
import re
import shutil
import socket
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from sealcase.format.digest import digest_of
from sealcase.remote.connection import Server, ServerDown
from sealcase.remote.pull import fetch_blobs
from sealcase.remote.push import push
from sealcase.store.local import LocalStore
from tests.services.deployment import deployed
from tests.services.processes import free_ports


def noise(size):
    """The same bytes each time, since they decide where a file is cut into chunks."""
    return random.Random(size).randbytes(size)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def caller(server, desk):
    caller = server.team("t" + os.urandom(4).hex())
    desk.variables.update(SEALCASE_URL=server.url, SEALCASE_TOKEN=caller.token)
    return caller


@contextmanager
def relay(port, server, budget):
    """Pass connections on to the server, and cut every one once `budget` bytes have gone up."""
    left = [budget]

    def carry(source, sink, counted):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and left[0] > 0:
                left[0] -= len(data) * counted
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept(listener):
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])))
                threading.Thread(target=carry, args=(*ends, True), daemon=True).start()
                threading.Thread(target=carry, args=(*ends[::-1], False), daemon=True).start()

    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield
        listener.shutdown(socket.SHUT_RDWR)


def test_a_seal_that_is_not_held_is_fetched_and_reruns(desk, caller):
    desk.write(a__b__small="1", large=os.urandom(2 << 20))
    seal = desk.seal("cat a/b/small large > out")
    assert desk.json("list")[0]["sent"]
    shutil.rmtree(desk.store)
    assert desk.json("show", seal.id[:8])["id"] == seal.id
    assert desk.json("rerun", seal.id[:8])["verdict"] == "reproduced"
    assert desk.json("push")["pushed"] == []
    assert [run["id"] for run in desk.json("find", "out", "--remote")["runs"]] == [seal.id]
    assert "no seal starts with ffffff" in desk.sealcase("pull", "ffffff", exits=64).stderr


def test_only_missing_bytes_are_sent(desk, caller):
    desk.write(large=os.urandom(2 << 20))
    desk.seal("true")
    desk.write(small="new")
    desk.seal("true", "--no-push")
    (pushed,) = desk.json("push")["pushed"]
    assert 0 < pushed["bytes"] < 5000


def test_a_small_change_goes_up_without_a_word_of_the_other_files(desk, server, caller):
    (port,) = free_ports(1)
    desk.variables["SEALCASE_URL"] = f"http://127.0.0.1:{port}"
    desk.write(**{f"d{number % 40}__f{number}": str(number) for number in range(2000)})
    with relay(port, server, budget=1 << 30):
        desk.seal("cp d1/f1 /dev/null")
    desk.write(d1__f1="edited")
    with relay(port, server, budget=2000 * 32):
        seal = desk.seal("cp d1/f1 out")
    assert desk.json("list")[0]["sent"]
    assert caller.download(f"blobs/{seal.written[0].sha256}") == b"edited"


@pytest.mark.parametrize("change", [b"small", bytes(range(256)) * 5000], ids=["small", "large"])
def test_a_server_that_lacks_the_earlier_seal_still_gets_everything(desk, server, caller, change):
    desk.put("a/" * 12 + "deep", "far down")
    desk.seal("true")
    other = server.team(f"other-{caller.team}")
    desk.write(change=change)
    seal = desk.seal("true", env={"SEALCASE_TOKEN": other.token})
    assert other.call("POST", "seals", seal.document)[1]["missing"] == []
    assert other.download(f"blobs/{digest_of(b'far down')}") == b"far down"


def test_a_damaged_earlier_seal_holds_no_push_up(desk, caller):
    (desk.store / "seals" / f"{desk.seal('true').id}.json").write_text("{")
    assert caller.get(f"seals/{desk.seal('echo').id}")["conclusion"]


def test_seals_wait_while_the_server_is_down_and_a_cut_push_resumes(desk, server, caller):
    (port,) = free_ports(1)
    desk.variables["SEALCASE_URL"] = f"http://127.0.0.1:{port}"
    with relay(port, server, budget=1 << 30):
        # The shell and its libraries go up here, so that the budgets below count only the workspace.
        desk.seal("true")
    desk.write(**{name: os.urandom(2 << 20) for name in "abc"})
    assert "NOT SENT" in desk.sealcase("run", "--", "sh", "-c", "exit 5", exits=5).stderr
    waiting = desk.last()
    with relay(port, server, budget=5 << 20):
        assert [each["id"] for each in desk.json("push", exits=125)["failed"]] == [waiting.id]
    assert caller.call("GET", f"seals/{waiting.id}")[0] == 404
    with relay(port, server, budget=3 << 20):
        desk.seal("true")
    assert [row["sent"] for row in desk.json("list")] == [True, True, True]
    assert caller.get(f"seals/{waiting.id}")["receipt"]["exit_code"] == 5


def test_a_wrong_token_is_named_and_loses_nothing(desk, caller):
    assert "SEALCASE_TOKEN" in desk.sealcase("run", "true", env={"SEALCASE_TOKEN": "wrong-token"}).stderr
    assert len(desk.json("push")["pushed"]) == 1


def test_pull_mends_the_local_store(desk, caller):
    desk.write(large=(content := noise(2 << 20)))
    seal = desk.seal("true")
    (desk.store / "blobs" / digest_of(content)).write_bytes(b"damaged")
    (desk.store / "seals" / f"{seal.id}.json").write_text("{}")
    assert desk.json("pull", "last") == {"id": seal.id, "missing": []}
    desk.sealcase("verify", "last", env={"SEALCASE_URL": ""})


def test_restore_names_a_damaged_file_on_the_server_and_a_push_mends_it(desk, caller, server):
    desk.write(large=(content := noise(5 << 20)))
    seal = desk.seal("true")
    (stored,) = (server.folder / "data").rglob(f"{digest_of(content)}*")
    damaged = bytearray(stored.read_bytes())
    damaged[-100] ^= 1
    stored.write_bytes(damaged)
    elsewhere = {"SEALCASE_HOME": str(desk.folder / "other-store")}
    said = desk.sealcase("restore", seal.id, "../copy", env=elsewhere, exits=125).stderr
    assert f"the server's copy of the file {digest_of(content)} is damaged" in said
    desk.sealcase("push", seal.id)
    desk.sealcase("restore", seal.id, "../copy", env=elsewhere)
    assert (desk.folder / "copy/large").read_bytes() == content


def test_the_api_marks_uncommitted_changes_beside_the_commit(desk, caller):
    desk.write(a="1")
    desk.commit()
    desk.write(a="2")
    seal = desk.seal("true")
    assert caller.get(f"seals/{seal.id}")["receipt"]["dirty"] is True
    assert caller.get("seals")["results"][0]["dirty"] is True


def test_the_address_of_a_page_is_told_from_the_servers_own(desk, caller):
    desk.variables["SEALCASE_URL"] += "/teams/pricing/"
    assert "SEALCASE_URL should be" in desk.sealcase("doctor", exits=1).stdout


def test_a_chunked_file_goes_up_and_down_by_what_changed(desk, caller, server):
    desk.variables["SEALCASE_WHOLE_FILE_BYTES"] = "4M"
    elsewhere = {"SEALCASE_HOME": str(desk.folder / "other-store")}
    desk.write(large=(old := noise(12 << 20)))
    desk.sealcase("pull", desk.seal("true").id, env=elsewhere)
    held = set((desk.folder / "other-store/chunks").iterdir())
    desk.write(large=(new := old[: 5 << 20] + b"inserted" + old[5 << 20 :]))
    seal = desk.seal("cksum large", "--no-push")
    (pushed,) = desk.json("push")["pushed"]
    assert pushed["bytes"] < 4 << 20
    assert caller.download(f"blobs/{digest_of(new)}") == new
    desk.sealcase("restore", seal.id, "../copy", env=elsewhere)
    assert (desk.folder / "copy/large").read_bytes() == new
    (fetched,) = set((desk.folder / "other-store/chunks").iterdir()) - held
    assert fetched.stat().st_size < 4 << 20
    assert caller.latest_rerun(seal.id)["verdict"] == "reproduced"


def test_a_cut_upload_of_a_chunked_file_resumes(desk, server, caller):
    (port,) = free_ports(1)
    desk.variables.update(SEALCASE_URL=f"http://127.0.0.1:{port}", SEALCASE_WHOLE_FILE_BYTES="4M")
    with relay(port, server, budget=1 << 30):
        desk.seal("true")
    desk.write(large=(content := noise(20 << 20)))
    with relay(port, server, budget=19 << 20):
        assert "NOT SENT" in desk.sealcase("run", "--", "sh", "-c", "true").stderr
    with relay(port, server, budget=5 << 20):
        desk.sealcase("push")
    assert caller.download(f"blobs/{digest_of(content)}") == content


def test_a_damaged_chunk_on_the_server_is_named_and_a_push_mends_it(desk, caller, server):
    desk.variables["SEALCASE_WHOLE_FILE_BYTES"] = "4M"
    before = set((server.folder / "data").rglob("chunks/*/*"))
    desk.write(large=(content := noise(5 << 20)))
    seal = desk.seal("true")
    stored = max(set((server.folder / "data").rglob("chunks/*/*")) - before, key=os.path.getsize)
    stored.write_bytes(stored.read_bytes()[:-6] + b"damage")
    elsewhere = {"SEALCASE_HOME": str(desk.folder / "other-store")}
    assert digest_of(content) in desk.sealcase("restore", seal.id, "../copy", env=elsewhere, exits=125).stderr
    (pushed,) = desk.json("push", seal.id)["pushed"]
    assert pushed["bytes"] < 2 << 20
    desk.sealcase("restore", seal.id, "../copy", env=elsewhere)
    assert (desk.folder / "copy/large").read_bytes() == content


def test_a_server_without_the_routes_for_chunks_gets_the_file_whole(desk, caller, server):
    class Earlier(Server):
        def request(self, method, path, *rest):
            return super().request(method, re.sub("/(uploads|chunks)$", "/no-such-route", path), *rest)

    desk.variables["SEALCASE_WHOLE_FILE_BYTES"] = "4M"
    desk.write(large=(content := noise(5 << 20)))
    seal = desk.seal("true", "--no-push")
    with closing(Earlier(server.url, caller.token)) as earlier:
        with LocalStore(desk.store) as store:
            push(seal, store, earlier, lambda _: None)
        with LocalStore(desk.folder / "other-store") as store:
            assert fetch_blobs(seal, store, earlier, lambda _: None) == []
            assert store.read(digest_of(content)) == content
    assert caller.call("GET", f"blobs/{digest_of(content)}/chunks")[0] == 404


def test_a_chunked_file_shows_its_progress_and_a_cut_pull_resumes(desk, caller, server):
    said = []

    def cut_at_the_second_batch(text):
        if re.match("Fetching a large file: [1-9]", text):
            raise ServerDown("cut")

    desk.variables["SEALCASE_WHOLE_FILE_BYTES"] = "4M"
    desk.write(large=(content := noise(12_000_000)))
    seal = desk.seal("true", "--no-push")
    with closing(Server(server.url, caller.token)) as connection:
        with LocalStore(desk.store) as store:
            push(seal, store, connection, said.append)
        assert "Sending a large file: 0 of 12 MB" in said
        assert "The server checks a large file: 12 of 12 MB" in said
        with LocalStore(desk.folder / "other-store") as store:
            with pytest.raises(ServerDown):
                fetch_blobs(seal, store, connection, cut_at_the_second_batch)
            assert store.missing([digest_of(content)])
            assert fetch_blobs(seal, store, connection, said.append) == []
            assert store.read(digest_of(content)) == content
    assert re.search("Fetching a large file: 0 of [78] MB", "\n".join(said))
