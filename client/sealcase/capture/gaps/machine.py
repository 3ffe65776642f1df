"""Gaps in what the run took from its machine, or did to it. Only a trace shows these."""

import re
import stat
from collections.abc import Iterator

from sealcase.capture.store.stored_run import StoredRun
from sealcase.format.paths import is_within
from sealcase.format.predicate import Gap
from sealcase.host.files import lstat

_SYSTEM_SCRATCH = r"^/(?:dev|proc|run|var)/|/__pycache__"
_IN_EVERY_SANDBOX = r"/dev/(?:null|zero|full|u?random|tty|ptmx|std\w+|pts(?:/.*)?|fd(?:/.*)?|shm(?:/.*)?)"


def network(run: StoredRun) -> Iterator[Gap]:
    message = "The run reached for the network. A rerun has none, and the replies are not sealed."
    for address in run.observation.remote_addresses:
        yield Gap("network", address, message)


def services(run: StoredRun) -> Iterator[Gap]:
    message = "The run talked to a service that was already running. A rerun lacks it, and its replies are not sealed."
    for address in run.observation.services:
        yield Gap("service", address, message)


def devices_and_system(run: StoredRun) -> Iterator[Gap]:
    written = run.observation.written
    made_in_dev = tuple(f"{path}/" for path in run.observation.made_in_dev)
    for path in sorted(run.observation.read | written):
        if f"{path}/".startswith(made_in_dev) and not _is_device(path):
            # The report of a rerun names it as not compared.
            continue
        if path.startswith("/dev/") and not re.fullmatch(_IN_EVERY_SANDBOX, path):
            yield Gap("device", path, "The run opened a device that a rerun doesn't have.")
        elif path in written and run.snapshot.places.is_system(path) and not re.search(_SYSTEM_SCRATCH, path):
            yield Gap("environment_changed", path, "The run changed the system. That change is no artifact.")
    for path in sorted(run.observation.inherited_pipes):
        yield Gap("device", path, "The run read from a pipe that it was handed. Only standard input is sealed.")


def _is_device(path: str) -> bool:
    status = lstat(path)
    return status is not None and (stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode))


def changed_packages(run: StoredRun) -> Iterator[Gap]:
    changed = [path for path in run.observation.written if "/__pycache__" not in path]
    message = "The run changed its own packages. The seal lists them as they were afterwards."
    for interpreter in run.observation.interpreters:
        if any(is_within(path, site) for path in changed for site in interpreter.sites):
            yield Gap("environment_changed", run.snapshot.places.name(interpreter.prefix), message)
