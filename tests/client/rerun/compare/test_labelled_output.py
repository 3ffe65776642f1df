"""pnpm, Turborepo and concurrently run tasks side by side, and put a task's name before each of its lines."""

import pytest

from sealcase.format.counts import TestCounts as Counts
from sealcase.format.test_counts import count_tests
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
    lines = [first, *map(announcement.format, ("api", "web")), *(labelled.format(*each) for each in printed), "end"]
    return "\n".join(lines) + "\n"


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
