"""Changes the date between a seal and its rerun without touching this machine's clock, or preloading anything."""

import subprocess
import time
from pathlib import Path

from benchmarks.roots import SYSTEM_PATH

_DAY = 24 * 3600


def write_zone(path: Path, midnight: int) -> None:
    """Write a time zone in which a day ends at `midnight`, in seconds since 1970.

    That changes the local date for every program, but not the date in UTC, and little time passes.
    """
    # Java takes offsets of at most 18 hours, so stay within 12.
    offset = (_DAY // 2 - midnight) % _DAY - _DAY // 2
    sign = "-" if offset < 0 else ""
    rule = f"Zone {path.name} {sign}{time.strftime('%H:%M:%S', time.gmtime(abs(offset)))} - %z\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    command = ["zic", "-b", "fat", "-d", str(path.parent), "-"]
    subprocess.run(command, input=rule, text=True, check=True, env={"PATH": SYSTEM_PATH})


def whole_minute_after(seconds: float) -> int:
    """A time at least that far ahead. Java and JavaScript drop the seconds of a zone's offset."""
    return (int(time.time() + seconds) // 60 + 1) * 60
