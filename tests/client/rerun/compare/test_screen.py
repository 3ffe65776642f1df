"""On a terminal, what was drawn over is no result, and what was left is."""

import os
import pty

import pytest

from sealcase.format.predicate import Terminal
from sealcase.rerun.compare.results import Scope
from tests.client.rerun.compare.made_up import compare, excused, result

ON_A_TERMINAL = Scope(terminal=Terminal(columns=20, rows=5))
UP = "\x1b[1A"
ERASE = "\x1b[2K"
HOME = "\x1b[H"


def on_a_terminal(first, second, **rules):
    return excused(first, second, scope=ON_A_TERMINAL, **rules)


@pytest.mark.parametrize(
    "frame",
    [
        "file {}\r" + ERASE,
        "file {}" + ERASE + "\x1b[1G",
        "file {}\r\x1b[K",
        "file {}\r      \r",
        "{}\b",
        "one {}\ntwo\n" + (UP + ERASE) * 2,
        "one {}\ntwo\n\x1b[2F\x1b[J",
        "\x1b[?25l\x1b[32m⠋\x1b[0m {}\r" + ERASE + "\x1b[?25h",
        # Each of these takes two rows.
        "a line that is too long {}\n" + (UP + ERASE) * 2,
        "中文中文中文中文中文 {}\n" + (UP + ERASE) * 2,
        "a\tb\tc\td{}\n" + (UP + ERASE) * 2,
    ],
)
def test_frames_are_excused_but_not_the_lines_around_them(frame):
    def printed(before, frames, after):
        return f"{before}\n" + "".join(map(frame.format, range(frames))) + f"{after}\n"

    sealed = printed("loss 0.5", 2, "total 7")
    assert on_a_terminal(sealed, printed("loss 0.5", 9, "total 7")) == "terminal"
    assert on_a_terminal(sealed, printed("loss 0.6", 9, "total 7")) is None
    assert on_a_terminal(sealed, printed("loss 0.5", 9, "total 8")) is None
    assert on_a_terminal(sealed, printed("loss 0.5", 9, "total 7"), exact=True) is None
    assert excused(sealed, printed("loss 0.5", 9, "total 7")) is None


@pytest.mark.parametrize(
    "printed",
    [
        "loss 0.9\rloss 0.{}\n",
        "loss 0.{}\r",
        "total: {}\rok\n",
        "[3/3] loss 1\r[3/3] loss {}\n",
        "[2/2] Generating report\r[2/2] Generating report: {} rows failed\n",
        "[2/2] Linking\r[2/2] Linking records: {}\n",
        # `clear`, a full-screen program, and codes that we don't follow.
        "total {}\n" + HOME + "\x1b[2J\x1b[3Jnext one\r\n",
        "total {}\n" + HOME + "\x1b[Jnext one\n",
        "total {}\n\x1b[1;1Hnext one\r\n",
        "total {}\n\x1b[1L" + UP + ERASE,
        "\x1b7total {}\nmore\n\x1b8\x1b[Jdone\n",
        "total {}\n\x1b[?1049h\x1b[1A\x1b[Jmenu\x1b[?1049l",
        "total {}\f\rnext page\n",
        "total {}\x1bE\rnext page\n",
        # This is meant for a line that the stream didn't print.
        "total {}" + UP + ERASE,
        # It has scrolled out of reach.
        "total {}\n" + "more\n" * 4 + "\x1b[99A\x1b[J",
        # The cursor is in the second row of this line.
        "{} is in a line that is too long\r" + ERASE,
        "a\t{}\r\t\t\n",
    ],
)
def test_what_stays_on_the_screen_is_a_result(printed):
    assert on_a_terminal(printed.format(1), printed.format(2)) is None


def test_a_time_that_the_edge_of_the_screen_cuts_is_still_excused():
    assert on_a_terminal("|\rall the tests took 1.25s\n", "|\r/\rall the tests took 2.5s\n") == "duration terminal"


def test_a_stream_that_was_redirected_keeps_its_frames():
    scope = Scope(terminal=Terminal(80, 24, streams=("stderr",)))
    assert excused("1\rdone\n", "2\rdone\n", scope=scope) is None


def test_beside_the_lines_of_the_other_stream_only_a_live_display_may_erase_a_line():
    def is_same(printed):
        first, second = (result(stdout=printed.format(number), stderr="cleaning up\n") for number in (1, 2))
        return not compare(first, second, scope=ON_A_TERMINAL).found

    assert not is_same("total {}\n" + UP + ERASE + "done\n")
    assert not is_same("total {}\n\x1b[?25l" + UP + ERASE + "done\n")
    assert is_same("\x1b[?25lfile {}\n" + UP + ERASE + "done\n\x1b[?25h")
    assert is_same("\n RUNS  {}.test.js\n" + "\r\x1b[K\r\x1b[1A" * 2)
    assert is_same("file {}\r" + ERASE + "done\n")


def test_a_spinner_is_not_the_last_word_of_a_failure():
    def failed(reason, spinner):
        return result(stderr=f"error: {reason}\n{spinner}\x1b[1G\x1b[0K", exit_code=1)

    assert not compare(failed("no disk", "⠙"), failed("no disk", "⠹"), scope=ON_A_TERMINAL).found
    assert compare(failed("no disk", "⠙"), failed("no net", "⠹"), scope=ON_A_TERMINAL).last_lines == (
        "error: no disk",
        "error: no net",
    )


@pytest.mark.parametrize("step", ["[{}/6] Linking C executable {}", "{}/6 Test #1: {}"])
def test_whichever_step_finished_last_is_excused_once_all_have(step):
    def printed(count, last):
        return f"\r{step.format(1, 'first')}\x1b[K\r{step.format(count, last)}\x1b[K\n"

    scope = Scope(terminal=Terminal(80, 24))
    assert excused(printed(6, "a"), printed(6, "b"), scope=scope) == "terminal"
    assert excused(printed(6, "a"), printed(5, "a"), scope=scope) is None
    assert excused(printed(5, "a"), printed(5, "b"), scope=scope) is None


def test_codes_that_would_fill_the_memory_leave_the_streams_as_they_are():
    flood = "\x1b[999Cx\n" * 70_000
    assert excused(f"1\r0\n{flood}", f"2\r0\n{flood}", scope=Scope(terminal=Terminal(65535, 65535))) is None


def test_a_run_on_a_real_terminal_reproduces_whatever_it_drew_over(desk):
    frames = r"for n in 1 2; do od -An -N8 /dev/urandom; printf '\033[A\033[K'; done"
    for last, verdict in (("echo done", "reproduced"), ("od -An -N8 /dev/urandom", "changed")):
        ours, theirs = pty.openpty()
        desk.start("run", "--", "sh", "-c", f"{frames}; {last}", stdout=theirs).communicate(timeout=300)
        os.close(theirs)
        os.close(ours)
        assert desk.rerun(desk.last()).verdict == verdict
