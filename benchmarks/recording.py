"""What recording costs: 200 calls of OpenAI's own client, whose history grows by about 2 kB a turn.

    python -m benchmarks.recording [--calls N] [--rounds N]

The provider is a stand-in that answers at once, which is the worst case for a ratio. It, the agent and the proxy are
three processes, as in real use. The contenders take turns, five calls at a time, so that a busy machine slows them
alike. A time covers the calls and all that the recorder does before and after them, but not starting Python.

Through TLS, the bare client talks TLS too, and the recorder's time includes making its certificate authority.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any
from unittest.mock import patch

import openai
import vcr
import zstandard

from sealcase.recording.proxy.authority import Authority
from sealcase.recording.proxy.server import Proxy
from sealcase.recording.replay.plan import Replay
from sealcase.recording.scope import Scope
from sealcase.recording.storage import files
from tests.client.recording.standin import KEY, Say, StandIn

STORAGE_TARGET, TIME_TARGET = 1.5, 1.25
_CALLS_A_TURN = 5
_PROSE = " ".join(" ".join(topics.values()).split())


def prose(turn: int, start: int, end: int) -> str:
    """Real text that doesn't repeat within 200 turns: Python's own manual."""
    offset = turn * 2000 % (len(_PROSE) - 2000)
    return _PROSE[offset + start : offset + end]


def serve(pipe: Connection) -> None:
    """Serve with and without TLS. Send both addresses, and the file by which the first is trusted."""

    def script(seen: Any) -> Say:
        provider.calls.clear()
        secure.calls.clear()
        return Say(prose(seen.content.count(b'"role"') // 2, 1500, 2000))

    folder = Path(pipe.recv())
    authority = Authority(time.time())
    (folder / "provider.pem").write_bytes(authority.certificate)
    with StandIn(script) as provider, StandIn(script, authority.context_for("127.0.0.1", folder)) as secure:
        pipe.send((f"{secure.url}/v1", f"{provider.url}/v1", str(folder / "provider.pem")))
        pipe.poll(None)


def agent(pipe: Connection) -> None:
    """Hold each conversation that the pipe names. After every few calls, send the seconds taken and wait for a turn."""
    while order := pipe.recv():
        base_url, calls, cassette, variables = order
        messages: list[Any] = []
        with patch.dict(os.environ, variables), openai.OpenAI(base_url=base_url, api_key=KEY) as client:
            create = client.chat.completions.create
            began = time.perf_counter()
            with vcr.use_cassette(str(cassette), record_mode="once") if cassette else nullcontext():
                for turn in range(calls):
                    messages.append({"role": "user", "content": prose(turn, 0, 1500)})
                    reply = create(model="m", messages=messages).choices[0].message
                    messages.append({"role": "assistant", "content": reply.content})
                    if turn % _CALLS_A_TURN == 0:
                        pipe.send((time.perf_counter() - began, None))
                        pipe.recv()
                        began = time.perf_counter()
            pipe.send((time.perf_counter() - began, json.dumps(messages).encode()))


class Contender:
    """An agent in a process of its own, since vcrpy patches the one that it runs in."""

    def __init__(self, calls: int) -> None:
        self._calls, self._pipe = calls, started(agent)
        self.conversation = b""

    def talk(self, base_url: str, cassette: Path | None = None, **variables: str) -> Iterator[float]:
        self._pipe.send((base_url, self._calls, cassette, variables))
        while True:
            seconds, self.conversation = self._pipe.recv()
            yield seconds
            if self.conversation:
                return
            self._pipe.send(True)

    def talk_through_proxy(self, environ: Mapping[str, str], file: Path) -> Iterator[float]:
        """Record to `file`, or replay it if it exists."""
        began = time.perf_counter()
        replay = Replay(recording=files.read(file)) if file.exists() else None
        with Proxy(environ, replay=replay) as proxy:
            base_url = proxy.environment(proxy.listen())["OPENAI_BASE_URL"]
            yield time.perf_counter() - began
            yield from self.talk(base_url)
            began = time.perf_counter()
            if replay is None:
                files.write(file, proxy.recording())
            elif not proxy.findings().faithful:
                sys.exit(f"the replay missed: {proxy.findings().causes}")
        yield time.perf_counter() - began

    def talk_through_tls_proxy(self, base_url: str, trusted: str, folder: Path) -> Iterator[float]:
        """Record a client that keeps its own address, and has the proxy for its HTTPS_PROXY."""
        began = time.perf_counter()
        with Proxy({"SSL_CERT_FILE": trusted}) as proxy:
            proxy.open_hosts(Scope(named=("127.0.0.1",)), (), folder, diverts=False)
            variables = proxy.environment(proxy.listen()) | proxy.trust_variables(str(folder))
            yield time.perf_counter() - began
            yield from self.talk(base_url, None, **variables)
            began = time.perf_counter()
            recording = proxy.recording()
            files.write(folder / "calls.sealrec", recording)
        yield time.perf_counter() - began
        if len(recording.steps) != self._calls:
            sys.exit("the calls passed the TLS proxy by")

    def stop(self) -> None:
        self._pipe.send(None)


def started(program: Callable[[Connection], None]) -> Connection:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=program, args=(theirs,), daemon=True).start()
    return ours


def in_turns(running: dict[str, Iterator[float]]) -> dict[str, float]:
    totals = dict.fromkeys(running, 0.0)
    while running:
        for name in random.sample(list(running), len(running)):
            if (seconds := next(running[name], None)) is None:
                del running[name]
            else:
                totals[name] += seconds
    return totals


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    provider = started(serve)
    contenders = bare, ours, theirs = [Contender(options.calls) for _ in range(3)]
    scratch = tempfile.TemporaryDirectory()
    provider.send(scratch.name)
    secure_url, url, trusted = provider.recv()
    environ = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": KEY}
    ratios: dict[str, list[float]] = {}
    in_turns({str(place): contender.talk(url) for place, contender in enumerate(contenders)})
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as folder:
            file, cassette = Path(folder, "calls.sealrec"), Path(folder, "calls.yaml")
            for way in ("record", "replay"):
                running = {"sealcase": ours.talk_through_proxy(environ, file), "vcrpy": theirs.talk(url, cassette)}
                seconds = in_turns({"bare": bare.talk(url), **running})
                if not bare.conversation == ours.conversation == theirs.conversation:
                    sys.exit("a contender changed the conversation")
                for name in running:
                    ratios.setdefault(f"{name} {way}", []).append(seconds[name] / seconds["bare"])
            recorded = ours.talk_through_tls_proxy(secure_url, trusted, Path(folder, "tls"))
            seconds = in_turns({"bare": bare.talk(secure_url, SSL_CERT_FILE=trusted), "sealcase": recorded})
            ratios.setdefault("sealcase record through TLS", []).append(seconds["sealcase"] / seconds["bare"])
            sizes = {"sealcase": file.stat().st_size, "vcrpy": cassette.stat().st_size}
    for contender in contenders:
        contender.stop()
    scratch.cleanup()
    return report(ratios, sizes, len(zstandard.compress(bare.conversation, 3)))


def report(measured: dict[str, list[float]], sizes: dict[str, int], once: int) -> int:
    print(f"one zstd copy of the conversation: {once:,} bytes")
    met = sizes["sealcase"] <= STORAGE_TARGET * once
    for name, size in sizes.items():
        print(f"{name:<9} stores {size:>11,} bytes  {size / once:7.2f}x")
        for way in [key.removeprefix(f"{name} ") for key in measured if key.startswith(name)]:
            ratios = sorted(measured[f"{name} {way}"])
            print(f"{name:<9} {way:<25} {statistics.median(ratios):7.2f}x  ({ratios[0]:.2f} to {ratios[-1]:.2f})")
            met &= name != "sealcase" or statistics.median(ratios) <= TIME_TARGET
    print(f"targets ({STORAGE_TARGET}x stored, {TIME_TARGET}x time): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
