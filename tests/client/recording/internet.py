"""A user's machine in a network namespace of its own, where every public host is one stand-in of ours."""

import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from sealcase.recording.proxy.authority import Authority
from sealcase.recording.proxy.relay import tunnel as carry_in_one_thread
from sealcase.recording.proxy.tunnels import carry
from sealcase.recording.storage.files import load_recording
from sealcase.store.local import LocalStore
from tests.agents.network import Network, NoNamespace
from tests.client.desk import SEALCASE, Desk
from tests.client.recording.standin import StandIn
from tests.services.deployment import need_sandbox
from tests.services.programs import need, unavailable

FAR = "192.0.2.1"
"""An address for documentation, which only this namespace's loopback device has."""


class Internet:
    """`secure` answers at port 443 of each host that `add_hosts` names, and `plain` at port 80."""

    def __init__(self, network, folder, stack):
        self.network, self._stack, self._hosts = network, stack, folder / "hosts"
        authority = Authority(time.time())
        self.certificate = folder / "public.pem"
        self.certificate.write_bytes(authority.certificate)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.sni_callback = lambda client, host, _: setattr(
            client, "context", authority.context_for(host or "127.0.0.1", folder)
        )
        self._hosts.write_text("127.0.0.1 localhost\n")
        script = f"ip address add {FAR} dev lo && mount --bind {self._hosts} /etc/hosts"
        subprocess.run(network.inside(["sh", "-c", script], folder), env={"PATH": "/usr/sbin:/usr/bin"}, check=True)
        self.secure = self.serve(443, FAR, self.tls)
        self.plain = self.serve(80, FAR)

    @property
    def trust(self):
        """The variables with which clients trust the stand-in."""
        return dict.fromkeys(["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE"], str(self.certificate))

    def add_hosts(self, *names):
        with self._hosts.open("a") as file:
            file.writelines(f"{FAR} {name}\n" for name in names)

    def serve(self, port=0, host="127.0.0.1", tls=None):
        return self._stack.enter_context(StandIn(tls=tls, listener=self.network.listen(port, host)))

    def company_proxy(self, *, secure=False):
        """Starts a proxy for HTTP and SOCKS that leads every tunnel to `secure`. Returns its port, and what it got."""
        listener = self._stack.enter_context(self.network.listen())
        behind = self._stack.enter_context(StandIn(lambda seen: self.secure.script(seen), self.tls))
        behind.calls = self.secure.calls
        heads = []

        def tunnel(client):
            if secure:
                try:
                    client = self.tls.wrap_socket(client, server_side=True)
                except ssl.SSLError:
                    return
            with client, socket.create_connection(("127.0.0.1", behind.server_port)) as server:
                head = client.recv(4096)
                if head.startswith(b"\x05"):
                    for answer in (b"\x05\x02", b"\x01\x00"):
                        client.sendall(answer)
                        head += client.recv(4096)
                    client.sendall(b"\x05\x00\x00\x01" + bytes(6))
                else:
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                heads.append(head.decode("latin-1"))
                (carry_in_one_thread if secure else carry)(client, server)

        def accept():
            while True:
                try:
                    threading.Thread(target=tunnel, args=listener.accept()[:1], daemon=True).start()
                except OSError:
                    return

        threading.Thread(target=accept, daemon=True).start()
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)
        return listener.getsockname()[1], heads


class OnlineDesk(Desk):
    """A `Desk` whose every command runs in the namespace."""

    def __init__(self, folder, internet):
        super().__init__(folder, sys.prefix, folder / "reruns")
        self.internet = internet
        kept = ("PATH", "HOME", "LANG", "TMPDIR", "SEALCASE_HOME")
        self.variables = {name: self.variables[name] for name in kept} | internet.trust

    def start(self, *words, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = self.internet.network.inside([*SEALCASE, *words], self.project)
        return subprocess.Popen(command, env=self.variables | (env or {}), **options)

    def record(self, script, *options, **more):
        """Seals a shell line with `--record`, and returns how that went."""
        return self.sealcase("run", "--record", *options, "--", "sh", "-c", script, **more)

    def recording(self):
        with LocalStore(self.store) as store:
            return load_recording(self.last(), store)

    def reproduces(self, *options):
        report = self.json("rerun", "last", "--no-diagnose", *options)
        assert report["verdict"] == "reproduced"
        return report


@pytest.fixture
def internet(tmp_path):
    need_sandbox()
    for program in ("unshare", "nsenter", "ip"):
        need(program)
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network())
        except NoNamespace as error:
            unavailable(str(error))
        yield Internet(network, tmp_path, stack)


@pytest.fixture
def online(tmp_path, internet):
    return OnlineDesk(tmp_path / "desk", internet)
