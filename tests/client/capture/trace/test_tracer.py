"""The tracer leaves the command as it is, and says so when it can't."""

import os
import shlex
import signal
import struct
import subprocess
import time

import psutil
import pytest

from tests.client.desk import SEALCASE, gaps_of

ATTACHES = "import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0)"
REFUSES = """
import errno, os, sys
from sealcase.host.ptrace import seccomp, syscalls
machine = syscalls.native_architecture()
seccomp.install_filter(machine, seccomp.build_filter(machine, [seccomp.Rule(sys.argv[1], seccomp.ERRNO + errno.EPERM)]))
os.execv(sys.argv[2], sys.argv[2:])
"""
# For each processor's 32-bit forerunner: ELF's `e_machine` and `e_flags`, and the code of `exit(0)`.
EXITS_IN_32_BITS = {
    "x86_64": (3, 0, bytes.fromhex("b801000000 31db cd80")),
    "aarch64": (40, 0x05000000, bytes.fromhex("0170a0e3 0000a0e3 000000ef")),
}


def wait_until(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def tracer_of(pid):
    with open(f"/proc/{pid}/status") as status:
        return psutil.Process(next(int(line.split()[1]) for line in status if line.startswith("TracerPid")))


def test_the_command_finds_its_signals_and_descriptors_as_without_us(desk):
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    traced = desk.sealcase("run", "--", "sh", "-c", script).stdout
    assert desk.last().predicate.capture == "trace"
    assert traced == desk.sh(f"sh -c {shlex.quote(script)}")


def test_a_stopped_job_stays_stopped_until_it_is_continued(desk):
    process = desk.start("run", "--", "sh", "-c", "echo $$; kill -STOP $$; touch went-on; exit 7")
    shell = psutil.Process(int(process.stdout.readline()))
    wait_until(lambda: shell.status() == psutil.STATUS_TRACING_STOP)
    time.sleep(0.2)
    assert not (desk.project / "went-on").exists()
    shell.resume()
    process.communicate()
    assert process.returncode == 7


def test_no_call_fails_for_a_storm_of_signals(desk):
    script = "trap : USR1; (while kill -USR1 $$; do :; done) 2>&- & "
    script += "for i in $(seq 300); do [ -f /bin/sh ] || exit 1; done; kill $!"
    desk.seal(script)


def test_a_daemon_keeps_its_tracer_which_holds_nothing_of_the_callers(desk):
    os.mkfifo(desk.folder / "go")
    (desk.home / "state").write_text("copied")
    daemon = "(read _ < ../go; cat ~/state > ../after) >/dev/null 2>&1 &"
    said = desk.sealcase("run", "--", "sh", "-c", f"echo more >> ~/state; {daemon} echo $!").stdout
    tracer = tracer_of(int(said))
    held = {os.readlink(entry) for entry in os.scandir(f"/proc/{tracer.pid}/fd")}
    assert {name for name in held if not name.startswith(("/proc/", "/dev/null"))} == set()
    assert gaps_of(desk.last()) == [("background_process", "sh")]
    (desk.folder / "go").write_text("\n")
    wait_until(lambda: not tracer.is_running() or tracer.status() == psutil.STATUS_ZOMBIE)
    assert (desk.folder / "after").read_text() == "copiedmore\n"


def test_a_killed_tracer_is_said_loudly_and_the_command_is_scanned_from_then_on(desk):
    command = ("run", "--", "sh", "-c", "echo $$; cat")
    process = desk.start(*command, stdin=subprocess.PIPE)
    tracer_of(int(process.stdout.readline())).kill()
    _, said = process.communicate()
    assert b"NOT SEALED: the tracer was killed" in said
    assert process.returncode == -signal.SIGKILL
    assert "not traced, since tracing it failed before" in desk.sealcase(*command).stderr
    assert desk.seal("true").predicate.capture == "trace"


def test_a_child_that_needs_ptrace_is_said_loudly_and_scanned_from_then_on(desk):
    said = desk.sealcase("run", "--", "python", "-c", ATTACHES).stderr
    assert "NOT SEALED" in said
    assert "python needed ptrace" in said
    desk.sealcase("run", "--", "python", "-c", ATTACHES)
    assert desk.last().predicate.capture == "scan"


@pytest.mark.parametrize("call", ["ptrace", "seccomp"])
def test_where_a_container_refuses_a_call_the_run_is_scanned(desk, call):
    said = desk.sh(shlex.join([SEALCASE[0], "-c", REFUSES, call, *SEALCASE, "run", "--", "true"]) + " 2>&1")
    assert "this machine refuses ptrace or seccomp" in said
    assert desk.last().predicate.capture == "scan"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch users")
def test_switching_to_another_user_is_a_gap_that_blocks_a_rerun(desk):
    assert gaps_of(desk.seal("python -c 'import os; os.setuid(0); os.setresgid(-1, 0, -1)'")) == []
    seal = desk.seal("python -c 'import os; os.setresuid(100, 100, 100); print(os.getuid())'")
    assert gaps_of(seal) == [("other_user", "uid 100")]
    assert desk.rerun(seal).verdict == "blocked"


@pytest.mark.needs("gcc")
@pytest.mark.parametrize(("request_", "is_gap"), [("IORING_OP_NOP", False), ("IORING_OP_OPENAT", True)])
def test_io_uring_is_a_gap_if_it_is_used_on_paths(desk, request_, is_gap):
    desk.put(
        "ring.c",
        """
        #include <linux/io_uring.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(void) {
            struct io_uring_params p = {0};
            int fd = syscall(SYS_io_uring_setup, 1, &p);
            if (fd < 0) return 77;
            char *ring = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
            struct io_uring_sqe *entry = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
            *entry = (struct io_uring_sqe){.opcode = REQUEST, .addr = (long)"/"};
            *(unsigned *)(ring + p.sq_off.tail) = 1;
            return syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) != 1;
        }
        """,
    )
    if desk.sh(f"gcc -DREQUEST={request_} ring.c -o ring; ./ring || echo refused"):
        pytest.skip("this machine refuses io_uring")
    assert [kind for kind, _ in gaps_of(desk.seal("./ring"))] == ["unobserved"] * is_gap


@pytest.mark.needs("gcc")
@pytest.mark.skipif(os.uname().machine != "aarch64", reason="only arm64 takes such pointers")
def test_files_that_are_named_through_tagged_pointers_are_sealed(desk):
    desk.put(
        "copy.c",
        """
        #include <fcntl.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        #define TAGGED(pointer) ((char *)((unsigned long)(pointer) | 0xF4UL << 56))
        int main(void) {
            char text[4];
            if (prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0)) return 77;
            int from = open(TAGGED("../home/in"), O_RDONLY);
            int to = open(TAGGED("../home/out"), O_WRONLY | O_CREAT, 0644);
            return write(to, text, read(from, text, sizeof text)) != sizeof text;
        }
        """,
    )
    desk.sh("gcc copy.c -o copy; echo abc > ~/in")
    seal = desk.seal("./copy")
    assert [each.path for each in seal.predicate.artifact_seal] == [f"{desk.home}/out"]
    assert desk.rerun(seal).verdict == "reproduced"


def program_of_32_bits():
    """An ELF file that only exits. It is put together here, since arm64's gcc makes no 32-bit code."""
    machine, flags, code = EXITS_IN_32_BITS[os.uname().machine]
    header, segment = struct.Struct("<16sHHIIIIIHHH6x"), struct.Struct("<8I")
    base = 0x100000
    code_offset = header.size + segment.size
    size = code_offset + len(code)
    identity = b"\x7fELF\1\1\1"
    fields = (identity, 2, machine, 1, base + code_offset, header.size, 0, flags, header.size, segment.size, 1)
    # Its one segment loads the whole file, to be read and run.
    return header.pack(*fields) + segment.pack(1, 0, base, base, size, size, 5, 0x1000) + code


def test_a_32_bit_program_runs_and_is_a_gap(desk):
    desk.put("old", program_of_32_bits()).chmod(0o755)
    if desk.sh("./old || echo refused"):
        pytest.skip("this machine runs no 32-bit programs")
    assert gaps_of(desk.seal("./old")) == [("unobserved", f"{desk.project}/./old")]
