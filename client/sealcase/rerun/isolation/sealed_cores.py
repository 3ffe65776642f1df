"""Shows a command the sealed machine's cores, in the files of `/sys` and `/proc` where programs count them."""

import re
from itertools import cycle, islice
from pathlib import Path

from sealcase.format.predicate import Context
from sealcase.host.cores import PROCESSORS, Cores, count_cores

# Each takes a few files.
_MOST_CORES = 1024


def other_cores(context: Context) -> Cores | None:
    """Returns the sealed machine's cores, if the seal states them and they are not this machine's."""
    if not (context.cores and context.usable_cores and context.physical_cores):
        return None
    sealed = Cores(context.cores, context.usable_cores, context.physical_cores)
    if sealed == count_cores() or max(sealed) > _MOST_CORES:
        return None
    return sealed


def fewer_cores(context: Context) -> Cores | None:
    """Does as `other_cores`, unless they are more than this machine has.

    Sixteen workers on two real cores may run out of memory or time, so more are only shown when all else has failed.
    """
    sealed = other_cores(context)
    here = count_cores()
    if sealed and sealed.online <= here.online and sealed.usable <= here.usable:
        return sealed
    return None


def write_processor_files(cores: Cores, folder: Path) -> dict[str, Path]:
    """Fills `folder`, and returns what to mount at each path."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    stat = Path("/proc/stat").read_text()
    files = {
        "cpuinfo": _with_processors(cpuinfo, r"^(processor\s*: )\d+(\n(?:.+\n)*\n?)", cores.online),
        "stat": _with_processors(stat, r"^(cpu)\d+( .*\n)", cores.online),
        "cpu/online": _first(cores.online),
        "cpu/present": _first(cores.online),
        # Allocators keep a table of this length, and look into it by the core on which they really run.
        "cpu/possible": _first(max(cores.online, count_cores().online)),
    }
    for number in range(cores.online):
        core = number % cores.physical
        threads = ",".join(map(str, range(core, cores.online, cores.physical)))
        topology = {"core_id": core, "core_cpus_list": threads, "thread_siblings_list": threads}
        files |= {f"cpu/cpu{number}/topology/{name}": f"{value}\n" for name, value in topology.items()}
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {PROCESSORS: folder / "cpu", "/proc/cpuinfo": folder / "cpuinfo", "/proc/stat": folder / "stat"}


def _first(count: int) -> str:
    """Lists so many cores, in the kernel's way."""
    return f"0-{count - 1}\n" if count > 1 else "0\n"


def _with_processors(text: str, entry: str, count: int) -> str:
    """Repeats or cuts a text's entries until there are `count`. The groups of `entry` lie around its number."""
    found = list(re.finditer(entry, text, re.MULTILINE))
    if not found:
        return text
    entries = (f"{match[1]}{number}{match[2]}" for number, match in enumerate(islice(cycle(found), count)))
    return text[: found[0].start()] + "".join(entries) + text[found[-1].end() :]
