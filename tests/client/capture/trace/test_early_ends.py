"""A parent that hears of its child's end through a pidfd can reap it at once, as Tokio takes for granted."""

import pytest

# The kernel tells a tracer of its newest tracees first. So the waiting thread is the newest, and another keeps it busy.
REAPS = """
import os, select, threading

def reap(child, go):
    pidfd = os.pidfd_open(child)
    noise = os.fork()
    while not noise:
        os.stat(".")
    os.write(go, b"!")
    select.select([pidfd], [], [])
    if not {wait}:
        print("missed")
    os.kill(noise, 9)

for _ in range(50):
    waits, go = os.pipe()
    child = os.fork()
    if not child:
        os.read(waits, 1)
        os._exit(0)
    thread = threading.Thread(target=reap, args=(child, go))
    thread.start()
    thread.join()
print("done")
"""


@pytest.mark.parametrize(
    "wait", ["os.waitpid(child, os.WNOHANG)[0]", "os.waitid(os.P_PIDFD, pidfd, os.WEXITED | os.WNOHANG)"]
)
def test_a_wait_that_does_not_block_finds_the_child_in_a_run_and_in_its_rerun(desk, wait):
    desk.write(reap_py=REAPS.format(wait=wait))
    # A rerun is traced where it must list a folder in the sealed order.
    seal = desk.seal("ls -l > /dev/null; python reap.py")
    assert desk.read(seal.predicate.streams.stdout) == b"done\n"
    assert desk.rerun(seal).verdict == "reproduced"
