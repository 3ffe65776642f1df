"""What recording costs: 200 calls of OpenAI's own client, whose history grows by about 2 kB a turn.

    python -m benchmarks.recording [--calls N] [--rounds N]

The provider is a stand-in that answers at once, which is the worst case for a ratio. It, the agent and the proxy are
three processes, as in real use. Each round runs every contender once, in a new order, and is compared with its own bare
run. A time covers the calls and all that the recorder does before and after them, but not starting Python.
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
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import openai
import vcr
import zstandard

from sealcase.recording import files
from sealcase.recording.plan import Replay
from sealcase.recording.proxy import Proxy
from tests.client.recording.standin import KEY, Say, StandIn

STORAGE_TARGET, TIME_TARGET = 1.5, 1.25
_PROSE = " ".join(" ".join(topics.values()).split())


def prose(turn: int, start: int, end: int) -> str:
    """Real text that doesn't repeat within 200 turns: Python's own manual."""
    offset = turn * 2000 % (len(_PROSE) - 2000)
    return _PROSE[offset + start : offset + end]


def serve(pipe: Connection) -> None:
    def script(seen: Any) -> Say:
        provider.calls.clear()
        return Say(prose(seen.content.count(b'"role"') // 2, 1500, 2000))

    with StandIn(script) as provider:
        pipe.send(provider.url)
        pipe.recv()


def agent(base_url: str, calls: int, cassette: Path | None = None) -> tuple[float, bytes]:
    """The seconds that the conversation took, and the conversation."""
    messages: list[Any] = []
    with openai.OpenAI(base_url=base_url, api_key=KEY) as client:
        create = client.chat.completions.create
        began = time.perf_counter()
        with vcr.use_cassette(str(cassette), record_mode="once") if cassette else nullcontext():
            for turn in range(calls):
                messages.append({"role": "user", "content": prose(turn, 0, 1500)})
                reply = create(model="m", messages=messages).choices[0].message
                messages.append({"role": "assistant", "content": reply.content})
        return time.perf_counter() - began, json.dumps(messages).encode()


def through_proxy(talk: Callable[[str], float], environ: Mapping[str, str], file: Path) -> float:
    """Record to `file`, or replay it if it exists."""
    began = time.perf_counter()
    replay = Replay(recording=files.read(file)) if file.exists() else None
    with Proxy(environ, replay=replay) as proxy:
        base_url = proxy.environment(proxy.listen())["OPENAI_BASE_URL"]
        before = time.perf_counter() - began
        talking = talk(base_url)
        began = time.perf_counter()
        if replay is None:
            files.write(file, proxy.recording())
        elif not proxy.findings().faithful:
            sys.exit(f"the replay missed: {proxy.findings().causes}")
    return before + talking + time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    spawn.Process(target=serve, args=(theirs,), daemon=True).start()
    environ = {"OPENAI_BASE_URL": f"{ours.recv()}/v1", "OPENAI_API_KEY": KEY}
    with tempfile.TemporaryDirectory() as folder, spawn.Pool(1) as pool:
        file, cassette = Path(folder, "calls.sealrec"), Path(folder, "calls.yaml")
        conversation = pool.apply(agent, (environ["OPENAI_BASE_URL"], options.calls))[1]

        def talk(base_url: str = environ["OPENAI_BASE_URL"], cassette: Path | None = None) -> float:
            seconds, said = pool.apply(agent, (base_url, options.calls, cassette))
            if said != conversation:
                sys.exit("a contender changed the conversation")
            return seconds

        contenders: dict[str, Callable[[], dict[str, float]]] = {
            "bare": lambda: {"bare": talk()},
            "sealcase": lambda: {f"sealcase {way}": through_proxy(talk, environ, file) for way in ("record", "replay")},
            "vcrpy": lambda: {f"vcrpy {way}": talk(cassette=cassette) for way in ("record", "replay")},
        }
        rounds = []
        for _ in range(options.rounds):
            file.unlink(missing_ok=True)
            cassette.unlink(missing_ok=True)
            order = random.sample(list(contenders.values()), len(contenders))
            rounds.append({name: seconds for contender in order for name, seconds in contender().items()})
        sizes = {"sealcase": file.stat().st_size, "vcrpy": cassette.stat().st_size}
    return report(rounds, sizes, len(zstandard.compress(conversation, 3)))


def report(rounds: list[dict[str, float]], sizes: dict[str, int], once: int) -> int:
    print(f"bare client: {statistics.median(each['bare'] for each in rounds):.2f} s; one zstd copy: {once:,} bytes")
    met = sizes["sealcase"] <= STORAGE_TARGET * once
    for name, size in sizes.items():
        print(f"{name:<9} stores {size:>11,} bytes  {size / once:7.2f}x")
        for way in ("record", "replay"):
            ratios = sorted(each[f"{name} {way}"] / each["bare"] for each in rounds)
            print(f"{name:<9} {way:<25} {statistics.median(ratios):7.2f}x  ({ratios[0]:.2f} to {ratios[-1]:.2f})")
            met &= name != "sealcase" or statistics.median(ratios) <= TIME_TARGET
    print(f"targets ({STORAGE_TARGET}x stored, {TIME_TARGET}x time): {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
