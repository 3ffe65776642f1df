"""Time contenders side by side, and print each row as a ratio with its spread."""

import os
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the largest single process."""


# A process's peak memory starts at its parent's, so a small parent stands between us and the command.
_PARENT = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cost_of(command: Sequence[str | Path], cwd: Path, environ: Mapping[str, str]) -> Cost:
    parent = [sys.executable, "-I", "-S", "-c", _PARENT, *command]
    done = subprocess.run(parent, cwd=cwd, env=environ, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode or b"NOT S" in done.stderr:
        raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr.decode(errors='replace')}")
    seconds, peak = done.stdout.split()
    return Cost(float(seconds), int(peak))


def peak_of(process: psutil.Process) -> int:
    """The most memory that a running process has had."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def side_by_side(contenders: Mapping[str, Callable[[], float]], rounds: int) -> list[dict[str, float]]:
    """Each round runs every contender once, in a new order, so that a busy moment hits them alike."""
    order = random.Random(0)
    return [
        {name: contenders[name]() for name in order.sample(list(contenders), len(contenders))} for _ in range(rounds)
    ]


def row(
    work: str, figures: Sequence[float], unit: str, target: float, *, at_least: bool = False, note: str = ""
) -> None:
    """Print one line of the table in `docs/performance.md`: the median, and the lowest and highest round."""
    median = statistics.median(figures)
    spread = f" ({min(figures):.3g} to {max(figures):.3g})" if len(figures) > 1 else ""
    holds = median >= target if at_least else median <= target
    bound = f"at {'least' if at_least else 'most'} {target:g}{unit}"
    print(f"| {work} | {median:.3g}{unit}{spread} | {bound} | {'yes' if holds else 'NO'} | {note} |", flush=True)


def median_of(rounds: Sequence[Mapping[str, float]], name: str) -> float:
    return statistics.median(each[name] for each in rounds)


def fill(folder: Path, files: int, total_bytes: int) -> None:
    """A git repository of text files in folders of 100. Sizes are skewed, as in real projects."""
    draw = random.Random(files)
    words = [draw.randbytes(draw.randint(1, 5)).hex() for _ in range(5000)]
    text = " ".join(draw.choices(words, k=1_500_000)).encode()
    weights = [draw.lognormvariate(0, 1.2) for _ in range(files)]
    scale = total_bytes / sum(weights)
    for number, weight in enumerate(weights):
        path = folder / f"part{number // 1000}/folder{number // 100 % 10}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        size = min(int(weight * scale), len(text) // 2)
        start = draw.randrange(len(text) - size)
        path.write_bytes(b"%d\n" % number + text[start : start + size])
    git = "git -c user.name=agent -c user.email=agent@example.com -c core.compression=0 -c gc.auto=0"
    # Git distrusts files as young as its index, and would read them all again on every run.
    script = f"{git} init -q && {git} add -A && {git} commit -qm first && sleep 1.1 && {git} status -s"
    subprocess.run(["sh", "-c", script], cwd=folder, env={"PATH": os.defpath}, check=True)
