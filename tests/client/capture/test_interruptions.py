"""A run that was cut short from outside says so, and its rerun is no false alarm."""

import signal
import subprocess

from tests.client.desk import SEALCASE, causes_of, gaps_of

RUN = " ".join([*SEALCASE, "run", "--"])


def test_a_reader_that_leaves_early_is_a_gap(desk):
    desk.write(count_py="for number in range(500_000):\n    print(number)\n")
    assert desk.sh(f"{RUN} python count.py | head -n 1") == "0\n"
    seal = desk.last()
    assert gaps_of(seal) == [("interrupted", "stdout")]
    report = desk.rerun(seal)
    assert report.verdict == "blocked"
    assert "Seal the whole pipeline" in causes_of(report)["environment", "stdout"]
    assert desk.rerun(seal, reproduced_before=True).verdict == "failed"


def test_what_was_written_before_the_reader_left_is_all_sealed(desk):
    # The pipe is enlarged, so that it holds more than one piece of ours.
    desk.write(
        once_py="import fcntl, os\nfcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 18)\nos.write(1, b'x' * 200_000)\n",
    )
    process = desk.start("run", "--", "python", "once.py", stderr=subprocess.DEVNULL)
    process.stdout.close()
    assert process.wait() == 0
    seal = desk.last()
    assert desk.read(seal.predicate.streams.stdout) == b"x" * 200_000
    assert desk.rerun(seal).verdict == "reproduced"


def test_a_signal_from_outside_is_a_gap(desk):
    script = "trap 'echo stopped; exit 0' TERM; echo ready; for n in $(seq $WAIT); do sleep 0.1; done"
    process = desk.start("run", "--", "sh", "-c", script, env={"WAIT": "0000300"})
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(signal.SIGTERM)
    assert process.communicate()[0] == b"stopped\n"
    seal = desk.last()
    assert gaps_of(seal) == [("interrupted", "SIGTERM")]
    assert desk.rerun(seal).verdict == "blocked"


def test_a_signal_that_the_run_sends_to_its_own_group_is_none(desk):
    process = desk.start("run", "--", "sh", "-c", "trap '' TERM; kill 0; sleep 0.5", start_new_session=True)
    process.communicate()
    assert process.returncode == 0
    assert gaps_of(desk.last()) == []


def test_a_command_that_the_signal_kills_has_the_gap_too(desk):
    process = desk.start("run", "--", "sh", "-c", "echo ready; exec sleep 30")
    process.stdout.readline()
    process.terminate()
    process.communicate()
    assert gaps_of(desk.last()) == [("interrupted", "SIGTERM")]
