"""Lets a command make a sandbox of its own inside ours, without a way round our limits.

In a user namespace of its own, a command may mount. The kernel locks our mounts there, read-only flags and all, and our
seccomp filter and process limit are inherited. That leaves control groups, and file systems in memory.
"""

import errno
import os
from pathlib import Path

from sealcase.format.report import Cause
from sealcase.format.seal import Seal
from sealcase.host.ptrace.seccomp import ERRNO, Condition, Rule
from sealcase.host.ptrace.syscalls import native_architecture
from sealcase.rerun.blocked import Blocked
from sealcase.rerun.options import RerunOptions

_CLONE_NEWCGROUP = 0x02000000
_NEW_CGROUP = Condition(0, _CLONE_NEWCGROUP, _CLONE_NEWCGROUP)

NO_SUCH_CALL = ERRNO + errno.ENOSYS
# With a cgroup namespace, it could mount the control group that we are in too, and freeze us or lift its limits.
NESTING_RULES = [
    Rule("clone", ERRNO + errno.EPERM, _NEW_CGROUP),
    Rule("unshare", ERRNO + errno.EPERM, _NEW_CGROUP),
    # A filter can't read this call's flags. C libraries fall back on `clone`.
    Rule("clone3", NO_SUCH_CALL),
]


def require_nesting_allowed(seal: Seal, options: RerunOptions) -> None:
    """Raises `Blocked` if the run made a user namespace, and this machine's sandbox may not."""
    if not (seal.predicate.made_user_namespace and options.sandbox):
        return
    if not options.allows_nesting:
        message = (
            "The run made a sandbox of its own, and this worker allows none inside a rerun's. "
            "Rerun it on your own machine, or ask the server's operator for this setting."
        )
        raise Blocked(Cause("environment", "sandbox", message, "SEALCASE_RERUN_NESTED_SANDBOXES=1"))
    if native_architecture() is None:
        message = "The run made a sandbox of its own, which a rerun allows only on x86-64 and arm64."
        raise Blocked(Cause("environment", "sandbox", message))


def require_proc_was_mounted(stderr: bytes) -> None:
    """Raises `Blocked` if an attempt that differs was refused a new /proc, which is no fault of the run's.

    Our sandbox covers the parts of /proc that root could write to, and the kernel lets no new mount uncover them.
    """
    if os.geteuid() == 0 and b"bwrap: Can't mount proc" in stderr:
        message = "The run's sandbox mounts /proc, which the kernel refuses in root's rerun. Rerun as another user."
        raise Blocked(Cause("environment", "sandbox", message))


def kernel_held_bytes() -> int:
    """Returns the memory that this whole machine has in tmpfs, ramfs and the kernel's own objects.

    A command can hide its mounts from us, so we can't add up only those.
    """
    fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
    return sum(int(fields.get(name, 0)) for name in ("Shmem:", "Unevictable:", "SUnreclaim:")) * 1024
