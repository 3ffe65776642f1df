"""Being traced changes what the kernel does with an ignored signal, and what it says in /proc."""

import platform
import shlex

import pytest

from tests.client.desk import SEALCASE

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only there are calls carried on")

# The reader waits until the writer is blocked, and signals it before each read.
WRITES = """
import hashlib, os, signal, time

{prepare}
give_up = time.monotonic() + 1
data = os.urandom(1 << 20)
source, sink = os.pipe()
writer = os.getpid()
if not os.fork():
    os.close(sink)
    received = b""
    for _ in range(5):
        while "pipe_write" not in open(f"/proc/{{writer}}/wchan").read() and time.monotonic() < give_up:
            time.sleep(0.01)
        os.kill(writer, signal.{name})
        time.sleep(0.02)
        received += os.read(source, 70_000)
    received += open(source, "rb").read()
    print(received == data[: len(received)], len(received) == len(data), flush=True)
    os._exit(0)
written = os.write(sink, data)
os.close(sink)
os.wait()
print(written == len(data))
"""
RECEIVES = """
import ctypes, errno, os, socket, struct, time

ours, theirs = socket.socketpair()
ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("qq", 0, 600_000))
if not os.fork():
    time.sleep(0.2)
    os._exit(0)
# Python's own `recv` would try again.
ctypes.CDLL(None, use_errno=True).recv(ours.fileno(), ctypes.create_string_buffer(1), 1, 0)
print(errno.errorcode[ctypes.get_errno()])
"""
# One child ends while it waits, and a second one later gives it what it waits for.
WAITS = """
import ctypes, errno, os, select, signal, struct, time

libc = ctypes.CDLL(None, use_errno=True)
room = ctypes.create_string_buffer(256)
source, sink = os.pipe()
events = select.epoll()
events.register(source)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
usr1 = struct.pack("16Q", 1 << signal.SIGUSR1 - 1, *[0] * 15)
semaphore = libc.semget(0, 1, 0o600)
{prepare}
waiter = os.getpid()
if not os.fork():
    time.sleep(0.2)
    os._exit(0)
if not os.fork():
    time.sleep(1)
    os.write(sink, b"x")
    os.kill(waiter, signal.SIGUSR1)
    libc.semop(semaphore, struct.pack("Hhh", 0, 1, 0), 1)
    os._exit(0)
print("done" if libc.{call} >= 0 else errno.errorcode[ctypes.get_errno()])
os.wait(), os.wait()
libc.semctl(semaphore, 0, 0)
"""


def said_in_a_run_and_its_rerun(desk, code):
    desk.write(main_py=code)
    # A rerun is traced where it must list a folder in the sealed order.
    seal = desk.seal("ls -l > /dev/null; python main.py")
    assert desk.rerun(seal).verdict == "reproduced"
    return desk.read(seal.predicate.streams.stdout).decode().split()


@on_x86_64
@pytest.mark.parametrize(
    ("name", "prepare", "is_whole"),
    [
        ("SIGCHLD", "", True),
        ("SIGHUP", "signal.signal(signal.SIGHUP, signal.SIG_IGN)", True),
        ("SIGCHLD", "signal.signal(signal.SIGCHLD, lambda *_: None)", False),
    ],
    ids=["ignored by default", "ignored", "handled"],
)
def test_only_a_signal_with_a_handler_cuts_a_write_short(desk, name, prepare, is_whole):
    said = said_in_a_run_and_its_rerun(desk, WRITES.format(name=name, prepare=prepare))
    assert said == ["True", str(is_whole), str(is_whole)]
    assert desk.sh("python main.py").split() == said


@on_x86_64
def test_nor_is_it_cut_in_a_nested_run(desk):
    desk.write(main_py=WRITES.format(name="SIGCHLD", prepare=""))
    seal = desk.seal(shlex.join([*SEALCASE, "run", "--", "python", "main.py"]))
    assert desk.read(seal.predicate.streams.stdout).split() == [b"True"] * 3


@on_x86_64
def test_a_childs_end_does_not_interrupt_a_socket_with_a_timeout(desk):
    assert said_in_a_run_and_its_rerun(desk, RECEIVES) == ["EAGAIN"]


@on_x86_64
@pytest.mark.parametrize(
    "call",
    [
        "epoll_wait(events.fileno(), room, 1, -1)",
        "epoll_pwait(events.fileno(), room, 1, -1, usr1)",
        "epoll_pwait2(events.fileno(), room, 1, None, None)",
        "sigwaitinfo(usr1, room)",
        "semop(semaphore, struct.pack('Hhh', 0, -1, 0), 1)",
    ],
)
def test_nor_a_wait_without_end(desk, call):
    assert said_in_a_run_and_its_rerun(desk, WAITS.format(call=call, prepare="")) == ["done"]


def test_a_childs_end_interrupts_a_wait_if_it_is_handled(desk):
    handle = "signal.signal(signal.SIGCHLD, lambda *_: None)"
    code = WAITS.format(call="epoll_wait(events.fileno(), room, 1, -1)", prepare=handle)
    assert said_in_a_run_and_its_rerun(desk, code) == ["EINTR"]


def test_a_write_whose_reader_leaves_still_ends(desk):
    seal = desk.seal("python -c 'import os; os.write(1, bytes(1 << 20))' | head -c 1 > /dev/null")
    assert seal.predicate.receipt.exit_code == 0


@pytest.mark.parametrize("before", ["", shlex.join([*SEALCASE, "run", "--"])], ids=["alone", "nested"])
def test_a_program_finds_no_tracer_in_its_status(desk, before):
    seal = desk.seal(f"{before} grep -A 1 TracerPid /proc/self/status")
    assert desk.read(seal.predicate.streams.stdout).split()[:3] == [b"TracerPid:", b"0", b"Uid:"]


def test_a_reader_of_its_status_may_seek_back(desk):
    script = "bash -c 'exec 3< /proc/self/status; read -u 3 first; read -u 3 second; echo $second'"
    assert desk.read(desk.seal(script).predicate.streams.stdout).decode() == desk.sh(script)
