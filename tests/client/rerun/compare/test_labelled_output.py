"""pnpm, Turborepo and concurrently run tasks side by side, and put a task's name before each of its lines."""

import pytest

from sealcase.format.counts import TestCounts as Counts
from sealcase.format.test_counts import count_tests, summaries_in
from tests.client.rerun.compare.made_up import excused

# What each tool prints first, the line by which a task is known, and any other line of a task.
TOOLS = {
    "pnpm": ("Scope: 2 of 3 workspace projects", "packages/{} test$ vitest run", "packages/{} test: {}"),
    "turbo": (
        "• Running test",
        "@shop/{}:test: cache miss, executing b3f5bcfe76782808",
        "@shop/{}:test: {}",
    ),
    "concurrently": ("> concurrently", "[{}] vitest run exited with code 0", "[{}] {}"),
}
each_tool = pytest.mark.parametrize("tool", TOOLS)


def output(tool, *printed):
    first, announcement, labelled = TOOLS[tool]
    announcements = [announcement.format(name) for name in ("api", "web")]
    lines = [labelled.format(*each) for each in printed]
    of_the_tasks = lines + announcements if tool == "concurrently" else announcements + lines
    return "\n".join([first, *of_the_tasks, "end\n"])


@each_tool
def test_tasks_may_take_turns_in_any_way(tool):
    first = output(tool, ("api", "one"), ("api", "built in 0.5s"), ("web", "two"))
    second = output(tool, ("web", "two"), ("api", "one"), ("api", "built in 0.7s"))
    assert excused(first, second) == "duration test_order"


@each_tool
@pytest.mark.parametrize(
    "other",
    [
        [("api", "two"), ("api", "one"), ("web", "three")],
        [("api", "one"), ("web", "two"), ("web", "three")],
        [("api", "one"), ("api", "two"), ("web", "four")],
        [("api", "one"), ("api", "two")],
    ],
    ids=["its own order", "whose line it is", "a line", "a lost line"],
)
def test_each_tasks_own_output_is_a_result(tool, other):
    assert excused(output(tool, ("api", "one"), ("api", "two"), ("web", "three")), output(tool, *other)) is None


@each_tool
def test_a_label_that_no_task_has_keeps_its_order(tool):
    ranks = [("red", "wins"), ("blue", "wins")]
    assert excused(output(tool, *ranks), output(tool, *reversed(ranks))) is None


@each_tool
def test_a_runners_rules_and_counts_reach_through_the_labels(tool):
    files = [("api", " ✓ a.test.js (1 test) 4ms"), ("api", " ✓ b.test.js (1 test) 9ms")]
    summaries = [
        ("api", " Test Files  2 passed (2)"),
        ("web", "      Tests  1 failed (1)"),
        ("api", "      Tests  2 passed (2)"),
    ]
    first = output(tool, *files, *summaries)
    assert excused(first, output(tool, *reversed(files), *summaries)) == "test_order"
    assert count_tests([first.encode()]) == (Counts("vitest", passed=2, failed=1),)
    assert count_tests([first.encode()], seal_format=1) == ()


@each_tool
def test_the_summaries_of_a_second_round_follow_all_of_the_first(tool):
    one_round = output(tool, ("api", "      Tests  2 passed (2)"), ("web", "      Tests  10 passed (10)"))
    assert [counts.passed for counts in summaries_in([2 * one_round.encode()])] == [2, 10, 2, 10]


def test_tsup_builds_its_formats_side_by_side():
    start = "CLI tsup v8.5.1\nESM Build start\nCJS Build start\n"
    esm, cjs = "ESM dist/index.mjs 309.00 B\n", "CJS dist/index.js 1.27 KB\n"
    assert excused(start + esm + cjs, start + cjs + esm) == "test_order"
    assert excused(start + esm + cjs, start + cjs + esm.replace("309", "310")) is None
    assert excused(start + "EUR 5\nUSD 6\n", start + "USD 6\nEUR 5\n") is None
