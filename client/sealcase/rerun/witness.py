"""Takes from a run what a witness must not get: its sealed system and machine, and the variables that nobody named."""

from msgspec import structs

from sealcase.format.predicate import System
from sealcase.format.seal import Seal
from sealcase.format.tree import UNREAD
from sealcase.rerun.sealed_run import SealedRun


def seal_to_witness(seal: Seal, toolchain: System | None) -> Seal:
    """Returns the seal with a toolchain's system in place of its own, or with none. It is never stored."""
    predicate = seal.predicate
    snapshot = predicate.env_snapshot
    # The others stay as names, so that a cause can point to one that the result depended on.
    snapshot = structs.replace(
        snapshot,
        env=snapshot.env_listed,
        env_names=(*snapshot.env_names, *snapshot.env_ordinary),
        env_ordinary=(),
        env_order=(),
    )
    # With statuses of its own choosing, a seal could have `find` or `stat` say what the files don't bear out.
    files = structs.replace(predicate.files, system=toolchain, statuses=None, folder_bytes=None)
    # A test may skip itself where it can't write, or finds no repository.
    files = structs.replace(files, refusals=(), mounts=(), git_boundaries=())
    # A test may skip itself on the kernel, the hardware, the network, the groups, the limits or the signals.
    context = predicate.context and structs.replace(
        predicate.context,
        kernel=None,
        usable_cores=None,
        cpu_quota=None,
        cpuid=(),
        memory_bytes=None,
        groups=None,
        soft_limits={},
        ignored_signals=(),
        refused_calls=(),
    )
    predicate = structs.replace(predicate, env_snapshot=snapshot, files=files, context=context, network_cards=())
    # Nor may a seal choose the words of its output that are excused.
    predicate = structs.replace(predicate, process_ids=(), temporary_names=())
    return structs.replace(seal, predicate=predicate)


def guard_toolchain(run: SealedRun) -> SealedRun:
    """Keeps a seal from choosing what a toolchain's programs do. The run's `system` is the toolchain's."""
    # A program that the toolchain's run only listed would be a file of zeros, and a shell runs that with success.
    system = {path: entry for path, entry in run.system.items() if entry.kind != UNREAD or not entry.mode & 0o111}
    entries = {path: entry for path, entry in run.entries.items() if path in run.own or path not in run.system}
    return structs.replace(run, system=system, entries=entries)


def without_paths(run: SealedRun, paths: frozenset[str]) -> SealedRun:
    entries = {path: entry for path, entry in run.entries.items() if path not in paths}
    return structs.replace(run, entries=entries, own=run.own - paths)
