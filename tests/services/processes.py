"""Start real processes for a test: in a cleared environment, on loopback, and stopped when it ends."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_INDEX_SETTINGS = ("SSL_CERT_", "PIP_", "UV_", "REQUESTS_CA_BUNDLE", "HTTPS_PROXY", "https_proxy")


def clean_environment(home, **variables):
    """Only what reaches this Python and the package index, so that nothing of the developer's is sealed or used."""
    Path(home).mkdir(parents=True, exist_ok=True)
    index = {name: value for name, value in os.environ.items() if name.startswith(_INDEX_SETTINGS)}
    path = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
    return {**index, "PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **variables}


def free_ports(count):
    """Ports that refuse connections until a server takes them by number, and that nothing else is given meanwhile.

    Each stays bound, without listening, as long as this process lives. Linux then gives it to no socket that asks for
    any port, but lets a server bind it with SO_REUSEADDR, as servers do. Other systems let no server bind it.
    """
    holders = [socket.socket() for _ in range(count)]
    for holder in holders:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
    ports = [holder.getsockname()[1] for holder in holders]
    for holder in holders:
        if sys.platform == "linux":
            holder.detach()
        holder.close()
    return ports


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def wait_for(condition, what, seconds=240):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@contextmanager
def running(command, log, ready=lambda: True, stop=signal.SIGTERM, **options):
    """Run a server in a process group of its own. Its output goes to the file `log`."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )

    def has_started():
        assert process.poll() is None, f"{command[0]} exited:\n{Path(log).read_text(errors='replace')[-4000:]}"
        return ready()

    try:
        wait_for(has_started, f"{command[0]} to start (see {log})")
        yield process
    finally:
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
