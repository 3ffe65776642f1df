"""Carries out the calls on files that `plan.json` lists, and prints what each one answered. It is run, and sealed."""

import contextlib
import ctypes
import errno
import json
import os
import shutil
import stat

AT_FDCWD = -100
RENAME_EXCHANGE = 2
SET_UP_BEFORE = 1.5e9


def opened(path, flags, act):
    descriptor = os.open(path, flags, 0o644)
    try:
        return act(descriptor)
    finally:
        os.close(descriptor)


def reading(flags):
    return lambda path, _: opened(path, flags, lambda descriptor: os.read(descriptor, 999))


def writing(flags):
    return lambda path, _: opened(path, os.O_WRONLY | flags, lambda descriptor: os.write(descriptor, b"new"))


def describe(status):
    size = None if stat.S_ISDIR(status.st_mode) else status.st_size
    return oct(status.st_mode), size


def old_time(path, _):
    seconds = os.lstat(path).st_mtime
    return seconds if seconds < SET_UP_BEFORE else None


def exchange(first, second):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.renameat2(AT_FDCWD, os.fsencode(first), AT_FDCWD, os.fsencode(second), RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), "")


def read_from_within(folder, path):
    with contextlib.chdir(folder):
        return reading(os.O_RDONLY)(f"../{os.path.basename(path)}", None)


CALLS = {
    "read": reading(os.O_RDONLY),
    "read without following": reading(os.O_RDONLY | os.O_NOFOLLOW),
    "read or make": reading(os.O_RDWR | os.O_CREAT),
    "read from within": read_from_within,
    "write": writing(os.O_CREAT | os.O_TRUNC),
    "write again": writing(os.O_TRUNC),
    "write over": writing(0),
    "write anew": writing(os.O_CREAT | os.O_EXCL),
    "append": writing(os.O_CREAT | os.O_APPEND),
    "truncate": lambda path, _: os.truncate(path, 3),
    "stat": lambda path, _: describe(os.stat(path)),
    "lstat": lambda path, _: describe(os.lstat(path)),
    "time": old_time,
    "readlink": lambda path, _: os.readlink(path),
    "list": lambda path, _: sorted(os.listdir(path)),
    "walk": lambda path, _: sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk(path)),
    "unlink": lambda path, _: os.unlink(path),
    "mkdir": lambda path, _: os.mkdir(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "remove all": lambda path, _: shutil.rmtree(path),
    "chmod": lambda path, _: os.chmod(path, 0o750),
    "touch": lambda path, _: os.utime(path),
    "rename": os.rename,
    "exchange": exchange,
    "link": lambda source, target: os.link(source, target, follow_symlinks=False),
    "symlink": os.symlink,
    "copy": shutil.copy,
}

if __name__ == "__main__":
    with open("plan.json") as plan:
        for name, first, second in json.load(plan):
            try:
                answer = CALLS[name](first, second)
            except OSError as error:
                answer = errno.errorcode.get(error.errno)
            print(name, first, second, answer)
