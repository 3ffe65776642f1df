"""Which connections are gaps, and what those call the other end."""

import shlex
import socket
import threading

import pytest

from sealcase.capture.trace.host_names import proxy_target
from sealcase.capture.trace.socket_log import SocketLog
from tests.client.desk import SEALCASE, gaps_of

# It runs in a network of its own, which has no route to anywhere. There it is the name server, and starts the run.
NAME_SERVER = """
import socket, subprocess, sys, threading
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.1", 53))

def serve():
    while True:
        query, client = server.recvfrom(512)
        record = b""
        if b"\\x04data" in query and query.endswith(b"\\0\\1\\0\\1"):
            record = bytes.fromhex("c00c 0001 0001 0000003c 0004 c0000201")
        server.sendto(query[:2] + b"\\x81\\x80\\0\\1" + bool(record).to_bytes(2) + query[8:] + record, client)

threading.Thread(target=serve, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
"""
REACHES = """
import contextlib, socket
for host in ("data.test", "listed.test", "192.0.2.3", "2001:db8::1", "unknown.test"):
    with contextlib.suppress(OSError):
        socket.create_connection((host, 443))
open("/dev/sensor").read()
"""


def answer_once(server, reply):
    def answer():
        with server.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(reply)

    threading.Thread(target=answer, daemon=True).start()


def seal_python(desk, code, **options):
    return desk.seal("python -c " + shlex.quote(f"import socket; {code}"), **options)


@pytest.mark.needs("bwrap")
def test_the_network_is_a_gap_that_names_the_host_and_so_is_a_device(desk):
    desk.write(resolv="nameserver 127.0.0.1\nsearch corp.test\n", hosts="192.0.2.2 listed.test other # note\n")
    walls = "bwrap --unshare-net --uid 0 --unshare-user --cap-add CAP_NET_BIND_SERVICE --dev-bind / / --dev /dev"
    walls += " --dev-bind /dev/null /dev/sensor --bind resolv $(realpath /etc/resolv.conf) --bind hosts /etc/hosts"
    desk.sh(f"{walls} " + shlex.join(["python", "-c", NAME_SERVER, *SEALCASE, "run", "--", "python", "-c", REACHES]))
    hosts = ["data.test:443", "listed.test:443", "192.0.2.3:443", "[2001:db8::1]:443", "unknown.test"]
    assert gaps_of(desk.last()) == [*(("network", host) for host in hosts), ("device", "/dev/sensor")]


def test_a_host_behind_a_proxy_is_named_and_the_proxy_is_not(desk):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        answer_once(proxy, b"HTTP/1.0 200 OK\r\n\r\n")
        variables = {"http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        code = "import urllib.request; urllib.request.urlopen('http://data.test/prices')"
        assert gaps_of(seal_python(desk, code, env=variables)) == [("network", "data.test:80")]


@pytest.mark.parametrize(
    ("request_", "target"),
    [
        (b"CONNECT a.test:443 HTTP/1.1", "a.test:443"),
        (b"GET http://user:word@a.test:81/?key=1 HTTP/1.1", "a.test:81"),
        (b"GET /path HTTP/1.1", None),
    ],
)
def test_only_a_host_and_a_port_are_taken_from_a_request_to_a_proxy(request_, target):
    assert proxy_target(request_) == target


def test_a_name_server_is_named_only_if_nothing_better_is_known():
    assert SocketLog(remote={"127.0.0.53:53": None}).hosts(bool) == ["127.0.0.53:53"]


def test_a_name_that_can_never_be_found_is_no_gap():
    log = SocketLog(remote={"127.0.0.53:53": None}, looked_up=dict.fromkeys(["db.invalid", "db.invalid.corp.example"]))
    assert log.hosts(bool) == []
    log.looked_up["invalid.example"] = None
    assert log.hosts(bool) == ["invalid.example"]


def test_a_service_on_loopback_is_a_gap_that_blocks_a_rerun(desk):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        # The run's own server must not pass for the one that it connects to.
        seal = seal_python(desk, f"own = socket.create_server(('127.0.0.1', 0)); socket.create_connection({address})")
    assert gaps_of(seal) == [("service", "{}:{}".format(*address))]
    assert desk.rerun(seal).verdict == "blocked"


def test_a_service_on_a_unix_socket_is_a_gap(desk, monkeypatch):
    monkeypatch.chdir(desk.home)
    with socket.create_server("s", family=socket.AF_UNIX):
        seal = seal_python(desk, "socket.socket(socket.AF_UNIX).connect('../home/s')")
    assert gaps_of(seal) == [("service", f"{desk.home}/s")]


def test_the_runs_own_servers_and_connections_that_failed_are_no_gap(desk):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = closed.getsockname()
        steps = [
            "own = socket.create_server(('127.0.0.1', 0)); socket.create_connection(own.getsockname())",
            "own = socket.create_server('s', family=socket.AF_UNIX); socket.socket(socket.AF_UNIX).connect('./s')",
            "socket.socket(socket.AF_UNIX).connect_ex('absent')",
            f"socket.socket().connect_ex({address})",
            f"waits = socket.socket(); waits.settimeout(5); waits.connect_ex({address})",
            f"socket.socket(type=socket.SOCK_DGRAM).connect({address})",
        ]
        assert gaps_of(seal_python(desk, "; ".join(steps))) == []
