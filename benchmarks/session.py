"""What an agent waits for under `sealcase session`.

    python -m benchmarks.session [--rounds N]

Each shell line is started with the variables that a running session gave its agent, and beside that without them.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.measuring import cost_of, fill, median_of, row, side_by_side

PROGRAMS = Path(sys.executable).parent
LOOKUP = "ls part0 && git log -1 --oneline | head -1 && make --version"
SEALED = "python -c pass"
_WAITING_AGENT = "import json, os; print(json.dumps(dict(os.environ)), flush=True); input()"


@contextmanager
def session(agent: str, project: Path, environ: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yields the variables of an agent, which keeps its session open meanwhile."""
    command = [str(PROGRAMS / "sealcase"), "session", "--agent", agent, "--", sys.executable, "-c", _WAITING_AGENT]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=project, env=environ, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())
        process.communicate(b"\n")


def seconds(shell: str, line: str, project: Path, environ: Mapping[str, str]) -> float:
    return cost_of([shell, "-c", line], project, environ).seconds


def lookups(project: Path, environ: Mapping[str, str], rounds: int) -> None:
    for shell, agent, how in (("bash", "codex", "in bash"), ("sh", "unknown", "through a shim")):
        with session(agent, project, environ) as wrapped:
            line = partial(seconds, shell, LOOKUP, project)
            times = side_by_side({"bare": partial(line, environ), "wrapped": partial(line, wrapped)}, rounds)
        added = [(each["wrapped"] - each["bare"]) * 1000 for each in times]
        note = f"{median_of(times, 'bare') * 1000:.0f} ms without"
        row(f"Time added to a lookup, {how}", added, " ms", 30, note=note)


def after_tool_hook(project: Path, environ: Mapping[str, str], rounds: int) -> None:
    payload = project.parent / "payload.json"
    payload.write_text(json.dumps({"tool_input": {"command": LOOKUP}, "tool_response": "part0"}))
    hook = partial(seconds, "sh", f"sealcase hook tool --agent codex < {payload}", project, environ)
    times = side_by_side({"hook": hook, "python": partial(seconds, "sh", SEALED, project, environ)}, rounds)
    note = f"{median_of(times, 'python') * 1000:.0f} ms of it is Python's start"
    row(
        "The hook after a lookup, where hooks are set up", [each["hook"] * 1000 for each in times], " ms", 30, note=note
    )


def pushing(project: Path, environ: Mapping[str, str], rounds: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = {"SEALCASE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}", "SEALCASE_TOKEN": "fake-0123456789"}
        with session("codex", project, environ) as alone, session("codex", project, {**environ, **server}) as stalled:
            line = partial(seconds, "bash", SEALED, project)
            line(alone)
            times = side_by_side({"alone": partial(line, alone), "stalled": partial(line, stalled)}, rounds)
            silent.close()
    ratios = [each["stalled"] / each["alone"] for each in times]
    note = f"{median_of(times, 'alone') * 1000:.0f} ms with no server"
    row("A sealed command with a server that never answers, against none", ratios, "x", 1.1, note=note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        fill(project, 200, 2_000_000)
        environ = {"HOME": folder, "PATH": f"{PROGRAMS}:{os.defpath}", "LANG": "C.UTF-8"}
        lookups(project, environ, rounds)
        after_tool_hook(project, environ, rounds)
        pushing(project, environ, rounds)


if __name__ == "__main__":
    main()
