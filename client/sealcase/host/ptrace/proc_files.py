"""Reads what the kernel says of a thread in `/proc`."""

from collections.abc import Iterator


def labelled_numbers(tid: int, file: str, *labels: bytes) -> Iterator[list[int]]:
    """Yields the numbers on each of the labelled lines in one of a thread's files, such as `status`."""
    with open(f"/proc/{tid}/{file}", "rb", buffering=0) as opened:
        text = b"\n" + opened.read(4096)
    for label in labels:
        line = text.partition(b"\n%s:" % label)[2].partition(b"\n")[0]
        yield [int(word) for word in line.split()]


def namespace_ids(tid: int) -> list[int]:
    """Returns a thread's id in each process namespace, from ours inwards."""
    return next(labelled_numbers(tid, "status", b"NSpid")) or [tid]


def program_name(tid: int) -> str:
    """Returns the name under which a thread's program was started, cut to 15 bytes."""
    with open(f"/proc/{tid}/comm", errors="replace") as opened:
        return opened.read().removesuffix("\n")
