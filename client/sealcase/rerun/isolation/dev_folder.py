"""Gives a sandbox its `/dev`. bubblewrap's own is a tmpfs, which stays read-only since no limit would cover it."""

from sealcase.rerun.restore.tree_writer import TreeWriter

_DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))
_BUBBLEWRAPS = "/dev/.sealcase"
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/pts": f"{_BUBBLEWRAPS}/pts",
    "/dev/ptmx": f"{_BUBBLEWRAPS}/pts/ptmx",
}


def prepare_writable_dev(writer: TreeWriter) -> None:
    """Makes `/dev` a folder of the copy like any other, with places to mount the devices on."""
    writer.make_folder(_BUBBLEWRAPS)
    for path in _DEVICES:
        writer.write_file(path, ())
    for path, target in _LINKS.items():
        writer.make_link(path, target)


def dev_options(writer: TreeWriter, inside: dict[str, str], *, is_writable: bool) -> list[str]:
    """Returns bubblewrap's options. `inside` holds further paths in `/dev`, each with the folder to show there."""
    words = []
    if is_writable:
        for path in _DEVICES:
            words += ["--dev-bind", path, path]
        words += ["--dev", _BUBBLEWRAPS]
    else:
        words += ["--dev", "/dev", "--bind", writer.real_path("/dev/shm"), "/dev/shm"]
    for path, source in inside.items():
        words += ["--ro-bind", source, path]
    return [*words, "--remount-ro", _BUBBLEWRAPS if is_writable else "/dev"]
