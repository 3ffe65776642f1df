"""What a large file costs when a little of it changes, and when its upload is cut.

python -m benchmarks.large_files [--megabytes N]
"""

import argparse
import json
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.measuring import cost_of, peak_of, row
from benchmarks.server_setup import on_services
from tests.services.deployment import PROGRAMS, Machine

_MB = 1_000_000


class _Relay:
    """Passes connections on to the server and counts their bytes. It cuts them once `limit` bytes have gone up."""

    def __init__(self, server_url: str, listener: socket.socket) -> None:
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.limit = float("inf")
        self.carried = {"up": 0, "down": 0}
        self._server = ("127.0.0.1", urlsplit(server_url).port)
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def take(self, way: str) -> int:
        """Returns what has gone one way since the last call."""
        count = self.carried[way]
        self.carried = {"up": 0, "down": 0}
        return count

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                client, server = listener.accept()[0], socket.create_connection(self._server)
                threading.Thread(target=self._carry, args=(client, server, "up"), daemon=True).start()
                threading.Thread(target=self._carry, args=(server, client, "down"), daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, way: str) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 20)) and self.carried["up"] < self.limit:
                self.carried[way] += len(data)
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()


@contextmanager
def _relayed(server_url: str) -> Iterator[_Relay]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield _Relay(server_url, listener)


def measure(top: Path, megabytes: int) -> None:
    """The file is random, so nothing is saved by compression. The change is one insertion of 1% of its size."""
    with on_services(top / "server") as server, _relayed(server.url) as relay:
        agent = server.team("large")
        first, second = Machine(top / "first", agent), Machine(top / "second", agent)
        first.variables["SEALCASE_URL"] = second.variables["SEALCASE_URL"] = relay.url
        peaks: dict[str, int] = {}

        def sealcase(machine: Machine, command: str, *words: str) -> None:
            cost = cost_of([PROGRAMS / "sealcase", command, *words], machine.project, machine.variables)
            peaks[command] = max(peaks.get(command, 0), cost.peak_bytes)

        def seal() -> str:
            sealcase(first, "run", "--no-push", "--", "true")
            return str(json.loads(first.sealcase("show", "last", "--json").stdout)["id"])

        # The program and its libraries go up first, so that the rows count only the file.
        seal()
        sealcase(first, "push")
        path = first.project / "large.bin"
        with path.open("wb") as file:
            file.writelines(os.urandom(_MB) for _ in range(megabytes))
        seal_id = seal()
        relay.take("up")
        relay.limit = megabytes * _MB / 2
        assert first.sealcase("push", check=False).returncode
        left = megabytes * _MB - relay.take("up")
        relay.limit = float("inf")
        sealcase(first, "push")
        _row("Sent after an upload was cut half-way, against what was left", relay.take("up"), left)
        sealcase(second, "pull", seal_id)

        changed = megabytes * _MB // 100
        _insert(path, os.urandom(changed), megabytes // 3)
        before = _bytes_below(first.folder / "home")
        seal_id = seal()
        _row(
            "Stored locally after a 1% change, against the change",
            _bytes_below(first.folder / "home") - before,
            changed,
        )
        relay.take("up")
        sealcase(first, "push")
        _row("Sent for that change", relay.take("up"), changed)
        sealcase(second, "pull", seal_id)
        _row("Fetched for it by a machine that has the first version", relay.take("down"), changed)

        second.sealcase("verify", seal_id)
        peaks["fsck"] = cost_of([PROGRAMS / "sealcase-server", "fsck"], server.folder, server.variables).peak_bytes
        assert server.serving
        serving = psutil.Process(server.serving.pid)
        peaks["serve"] = max(map(peak_of, [serving, *serving.children(recursive=True)]))
        note = ", ".join(f"{name} {size / _MB:.0f}" for name, size in peaks.items())
        row("The largest process meanwhile", [max(peaks.values()) / _MB], " MB", 200, note=note)


def _row(work: str, cost: int, least: int) -> None:
    row(work, [cost / least], "x", 1.25, note=f"{cost / _MB:.1f} MB against {least / _MB:.1f}")


def _insert(path: Path, data: bytes, after_megabytes: int) -> None:
    changed = path.with_suffix(".new")
    with path.open("rb") as old, changed.open("wb") as new:
        new.writelines(old.read(_MB) for _ in range(after_megabytes))
        new.write(data)
        new.writelines(iter(lambda: old.read(_MB), b""))
    changed.replace(path)


def _bytes_below(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    megabytes = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        measure(Path(folder).resolve(), megabytes)


if __name__ == "__main__":
    main()
