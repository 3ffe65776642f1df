"""Reads what the kernel says of a thread in `/proc`."""

from collections.abc import Iterator


def labelled_numbers(tid: int, file: str, *labels: bytes) -> Iterator[list[int]]:
    """Yields the numbers on each of the labelled lines in one of a thread's files, such as `status`."""
    with open(f"/proc/{tid}/{file}", "rb", buffering=0) as opened:
        text = b"\n" + opened.read(4096)
    for label in labels:
        line = text.partition(b"\n%s:" % label)[2].partition(b"\n")[0]
        yield [int(word) for word in line.split()]


def signal_set(tid: int, label: bytes) -> set[int]:
    """Returns the signals on one of the lines of a thread's status, such as `SigIgn`."""
    # These lines follow that of the groups, which may be very long.
    with open(f"/proc/{tid}/status", "rb") as status:
        bits = next((int(line.split()[1], 16) for line in status if line.startswith(label + b":")), 0)
    return {bit + 1 for bit in range(bits.bit_length()) if bits >> bit & 1}


def namespace_ids(tid: int) -> list[int]:
    """Returns a thread's id in each process namespace, from ours inwards."""
    return next(labelled_numbers(tid, "status", b"NSpid")) or [tid]


def program_name(tid: int) -> str:
    """Returns the name under which a thread's program was started, cut to 15 bytes."""
    with open(f"/proc/{tid}/comm", errors="replace") as opened:
        return opened.read().removesuffix("\n")
