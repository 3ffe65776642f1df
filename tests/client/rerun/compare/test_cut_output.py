"""`| tail` shows other tests or steps in each run. Those that the sealed run showed must hold in the rerun."""

import pytest

from sealcase.rerun.compare.results import Scope
from tests.client.rerun.compare.made_up import compare, result

# For each tool: what it prints before its tests, for each one, and after them.
TOOLS = {
    "cargo": ("\nrunning 6 tests\n", "test {0} ... ok\n", "\ntest result: ok. 6 passed; 0 failed\n\n"),
    "cargo's build": ("", "   Compiling {0} v1.0.0\n", "    Finished `dev` profile target(s) in 1.20s\n"),
    "cargo's failures": (
        "failures:\n\n",
        "---- {0} stdout ----\nthread '{0}' panicked at src/lib.rs:3:5:\n  left: {0}\n\n",
        "failures:\n\ntest result: FAILED. 0 passed; 6 failed\n",
    ),
    "xdist": ("2 workers [6 items]\n", "t.py::{0} \n[gw0] [ 50%] PASSED t.py::{0} \n", "== 6 passed in 0.5s ==\n"),
    "jest": ("", "PASS {0}.js\n  console.log\n    from {0}\n\n", "Test Suites: 6 passed, 6 total\n"),
    "go": ("=== PAUSE one\n", "--- PASS: {0} (0.00s)\n", "PASS\nok  \tdemo\t0.1s\n"),
    "ctest": ("", "    Start 1: {0}\n1/6 Test #1: {0} ...   Passed    0.03 sec\n", "100% tests passed\n"),
    "make": ("", "gcc -c {0}.c\n", "gcc -o app main.o\n"),
    "ninja": ("", "[1/7] Building C object {0}.o\n", "[7/7] Linking C executable app\n"),
}
NAMES = ["one", "two", "six", "ten", "red", "tan"]


def printed(tool, names):
    before, each, after = TOOLS[tool]
    return before + "".join(map(each.format, names)) + after


def tail(text, count):
    return "".join(text.splitlines(keepends=True)[-count:])


def is_same(sealed, rerun, count, frame="{}", **options):
    """Compares two whole outputs as `tail` would show them."""
    first = result(stdout=frame.format(tail(sealed, count)))
    second = result(stdout=frame.format(tail(rerun, count)), uncut=[rerun])
    options.setdefault("scope", Scope(built_in_parallel=True))
    return not compare(first, second, **options).found


@pytest.mark.parametrize("tool", TOOLS)
def test_another_order_is_excused_wherever_the_cut_falls(tool):
    sealed = printed(tool, NAMES)
    rerun = printed(tool, NAMES[::-1])
    for count in range(1, sealed.count("\n") + 2):
        assert is_same(sealed, rerun, count), count
        assert is_same(sealed, rerun, count, "before\n{}after\n"), count


@pytest.mark.parametrize("tool", TOOLS)
def test_a_test_or_step_that_the_rerun_never_had_is_a_change(tool):
    sealed = printed(tool, NAMES)
    rerun = printed(tool, ["new", *NAMES[-2::-1]])
    counts = [count for count in range(1, sealed.count("\n") + 2) if "tan" in tail(sealed, count)]
    assert len(counts) > 5
    assert [count for count in counts if is_same(sealed, rerun, count)] == []


def test_an_outcome_that_changed_in_the_part_that_was_cut_off_is_a_change():
    sealed = printed("cargo", NAMES)
    rerun = printed("cargo", NAMES[::-1])
    assert not is_same(sealed, rerun.replace("tan ... ok", "tan ... ignored"), 5)


@pytest.mark.parametrize("tool", ["cargo", "make"])
def test_no_other_line_is_left_out_on_either_side(tool):
    quiet = printed(tool, NAMES)
    last = TOOLS[tool][1].format("one")
    loud = printed(tool, NAMES[::-1]).replace(last, f"error: out of memory\n{last}")
    assert not is_same(quiet, loud, 6)
    assert not is_same(loud, quiet, 6)


def test_what_stands_around_the_cut_output_is_still_compared():
    sealed = printed("cargo", NAMES)
    rerun = printed("cargo", NAMES[::-1])
    for frame in ("total {}\n{{}}", "{{}}total {}\n"):
        first = result(stdout=frame.format(1).format(tail(sealed, 5)))
        assert compare(first, result(stdout=frame.format(2).format(tail(rerun, 5)), uncut=[rerun])).found


def test_a_sealed_output_that_was_too_short_to_be_cut_is_whole():
    sealed = printed("go", NAMES[:2])
    assert not is_same(sealed, printed("go", NAMES[::-1]), 6)


@pytest.mark.parametrize(("ending", "count"), [("Terminated\n", 3), ("Terminated\ntest result: ok. 1 passed\n", 4)])
def test_tests_without_their_own_runners_summary_may_hide_a_failure(ending, count):
    frame = "2 workers [3 items]\n" + "[gw0] [ 50%] {} t.py::{} \n" * 3 + ending
    sealed = frame.format("PASSED", "one", "PASSED", "two", "PASSED", "six")
    assert not is_same(sealed, frame.format("PASSED", "two", "FAILED", "one", "PASSED", "six"), count)


def test_the_letters_of_the_last_tests_are_progress_if_the_counts_follow():
    frame = "bringing up nodes...\n{} [ 50%]\n{} [100%]\n{}"
    summary = "5 passed, 1 skipped in 0.5s\n"
    sealed = frame.format("...", "..s", summary)
    assert is_same(sealed, frame.format("s..", "...", summary), 2)
    assert not is_same(sealed, frame.format("...", "...", "6 passed in 0.5s\n"), 2)
    assert not is_same(frame.format("...", "...", ""), frame.format("...", "..F", ""), 1)


def test_two_tails_are_each_matched_with_their_own_input():
    sealed, rerun = ([printed(tool, names) for tool in ("cargo", "go")] for names in (NAMES, NAMES[::-1]))
    first, second = ("".join(tail(text, 5) for text in texts) for texts in (sealed, rerun))
    assert compare(result(stdout=first), result(stdout=second, uncut=rerun)).masked == {"test_order"}
    assert compare(result(stdout=first), result(stdout=second, uncut=rerun[:1])).found


def test_other_output_a_serial_build_and_exact_rules_keep_their_order():
    assert not is_same("a\nb\nc\ndone\n", "c\nb\na\ndone\n", 3)
    assert not is_same(printed("make", NAMES), printed("make", NAMES[::-1]), 3, scope=Scope())
    assert not is_same(printed("go", NAMES), printed("go", NAMES[::-1]), 4, exact=True)


@pytest.mark.parametrize("name", ["bench.json", "timings.txt"])
def test_another_file_is_no_log_for_what_tail_was_given(name):
    given = printed("cargo", NAMES)
    first = result({name: '"12 ms"\n'}, stdout=tail(given, 3))
    assert compare(first, result({name: '"950 ms"\n'}, stdout=tail(given, 3), uncut=[given])).found


@pytest.mark.parametrize("before", ["", "1 passed in 0.1s\n"])
def test_letters_count_if_no_counts_follow(before):
    frame = "bringing up nodes...\n" + before + "{} [100%]\ndone\n"
    assert not is_same(frame.format("...."), frame.format("FFFF"), frame.count("\n") - 1)


def test_a_test_that_both_runs_show_may_gain_no_output():
    sealed = printed("go", NAMES)
    assert not is_same(sealed, sealed.replace("--- PASS: tan", "=== CONT  tan\n    a.go:9: lost\n--- PASS: tan"), 6)


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_a_build_that_stopped_early_is_not_one_that_finished(tool):
    whole = printed(tool, NAMES)
    stopped = "".join(whole.splitlines(keepends=True)[:4])
    assert not is_same(stopped, whole, 2)
    assert not is_same(whole, stopped, 2)


def test_a_step_that_the_seal_shows_may_gain_no_output_in_the_part_that_was_cut_off():
    rerun = printed("make", NAMES[::-1]).replace("tan.c\n", "tan.c\ntan.c:1:1: error: lost\n")
    assert not is_same(printed("make", NAMES), rerun, 3)


def test_go_counts_nothing_so_its_tests_must_all_pass_and_be_parallel():
    for change in (("PASS\nok  ", "FAIL\nFAIL"), ("=== PAUSE", "=== RUN")):
        sealed, rerun = (printed("go", names).replace(*change) for names in (NAMES[:5], NAMES))
        assert not is_same(sealed, rerun, 5)


def test_a_build_that_says_how_far_it_came_may_end_with_any_target():
    frame = "[ 33%] Built target {}\n[ 66%] Built target {}\n[100%] Built target {}\n"
    assert is_same(frame.format("one", "two", "six"), frame.format("six", "two", "one"), 1)


def test_another_failure_behind_tail_is_excused_only_if_pytests_order_varies():
    def failed(start, *names):
        return start + "".join(f"FAILED t.py::{name} - assert 0\n" for name in names) + "2 failed in 0.10s\n"

    assert not is_same(failed("FF.\n", "a", "b"), failed(".FF\n", "b", "c"), 2)
    assert is_same(failed("FF.\n", "a", "b"), failed(".FF\n", "b", "a"), 2, scope=Scope(shuffled_tests=True))
    in_any_order = "bringing up nodes...\nFF.\n"
    assert is_same(failed(in_any_order, "a", "b"), failed(in_any_order, "b", "a"), 2)


def test_a_longer_table_of_slow_tests_may_push_a_test_out_of_the_window():
    def run(slow):
        tests = "".join(f"t.py::{name} PASSED\n" for name in NAMES)
        return tests + "== slowest durations ==\n" + "0.01s call     t.py::one\n" * slow + "== 6 passed in 0.10s ==\n"

    assert is_same(run(1), run(2), 6)
    assert is_same(run(2), run(1), 6)
