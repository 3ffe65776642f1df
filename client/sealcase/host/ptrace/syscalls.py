"""The numbers of the system calls that we filter, on each processor that we support."""

import os
import sys
from typing import NamedTuple

# Each call's number on x86-64 and on arm64, which lacks the calls that have a newer form.
_NUMBERS = {
    "accept": (43, 202),
    "accept4": (288, 242),
    "access": (21, None),
    "arch_prctl": (158, None),
    "bind": (49, 200),
    "chdir": (80, 49),
    "chmod": (90, None),
    "chown": (92, None),
    "chroot": (161, 51),
    "clock_gettime": (228, 113),
    "clock_nanosleep": (230, 115),
    "clone": (56, 220),
    "clone3": (435, 435),
    "close": (3, 57),
    "connect": (42, 203),
    "creat": (85, None),
    "dup2": (33, None),
    "dup3": (292, 24),
    "execve": (59, 221),
    "execveat": (322, 281),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "fchdir": (81, 50),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fstat": (5, 80),
    "ftruncate": (77, 46),
    "futex": (202, 98),
    "futimesat": (261, None),
    "getdents": (78, None),
    "getdents64": (217, 61),
    "getgroups": (115, 158),
    "getpeername": (52, 205),
    "getsockname": (51, 204),
    "getsockopt": (55, 209),
    "gettimeofday": (96, 169),
    "getxattr": (191, 8),
    "inotify_add_watch": (254, 27),
    "io_uring_enter": (426, 426),
    "io_uring_setup": (425, 425),
    "lchown": (94, None),
    "lgetxattr": (192, 9),
    "link": (86, None),
    "linkat": (265, 37),
    "listen": (50, 201),
    "listxattr": (194, 11),
    "llistxattr": (195, 12),
    "lremovexattr": (198, 15),
    "lseek": (8, 62),
    "lsetxattr": (189, 6),
    "lstat": (6, None),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "mount": (165, 40),
    "move_mount": (429, 429),
    "name_to_handle_at": (303, 264),
    "newfstatat": (262, 79),
    "open": (2, None),
    "open_by_handle_at": (304, 265),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_getfd": (438, 438),
    "pidfd_open": (434, 434),
    "pipe": (22, None),
    "pipe2": (293, 59),
    "pivot_root": (155, 41),
    "prctl": (157, 167),
    "ptrace": (101, 117),
    "read": (0, 63),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "readv": (19, 65),
    "recvfrom": (45, 207),
    "recvmmsg": (299, 243),
    "recvmsg": (47, 212),
    "removexattr": (197, 14),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "rmdir": (84, None),
    "sched_getaffinity": (204, 123),
    "seccomp": (317, 277),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setfsgid": (123, 152),
    "setfsuid": (122, 151),
    "setgid": (106, 144),
    "setgroups": (116, 159),
    "setns": (308, 268),
    "setregid": (114, 143),
    "setresgid": (119, 149),
    "setresuid": (117, 147),
    "setreuid": (113, 145),
    "setsockopt": (54, 208),
    "setuid": (105, 146),
    "setxattr": (188, 5),
    "shutdown": (48, 210),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "stat": (4, None),
    "statfs": (137, 43),
    "statx": (332, 291),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "sysinfo": (99, 179),
    "time": (201, None),
    "timer_settime": (223, 110),
    "timerfd_settime": (286, 86),
    "truncate": (76, 45),
    "umount2": (166, 39),
    "uname": (63, 160),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "unshare": (272, 97),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
    "wait4": (61, 260),
    "waitid": (247, 95),
    "write": (1, 64),
    "writev": (20, 66),
}


class Architecture(NamedTuple):
    name: str
    """As `uname -m` prints it."""
    audit_code: int
    """How seccomp and ptrace name it: `AUDIT_ARCH_*` in `linux/audit.h`."""
    numbers: dict[str, int]


X86_64 = Architecture("x86_64", 0xC000003E, {name: number for name, (number, _) in _NUMBERS.items()})
ARM64 = Architecture("aarch64", 0xC00000B7, {name: number for name, (_, number) in _NUMBERS.items() if number})

X32_BIT = 0x40000000
"""Set in the number of each call of x32, another ABI that shares x86-64's audit code."""


def native_architecture() -> Architecture | None:
    """Returns this machine's architecture, or None if we have no table for it."""
    if sys.platform != "linux" or sys.maxsize < 1 << 32:
        return None
    return {X86_64.name: X86_64, ARM64.name: ARM64}.get(os.uname().machine)
