import html
import re

from tests.services.pages import text_of


def by_age(agent, query=""):
    entries = agent.get(f"teams/pricing/metrics?{query}").json()["by_age"]
    names = ("replay_success_rate", "rerun_delta_rate")
    return {each["days"]: [(each[name]["numerator"], each[name]["denominator"]) for name in names] for each in entries}


def test_each_day_of_the_schedule_has_its_own_rates(agent, clock, conclude, browse_as):
    assert by_age(agent) == {days: [(0, 0), (0, 0)] for days in (0, 1, 14)}
    runs = [agent.whole_run(source={"branch": branch}) for branch in "aabb"]
    for wait, verdicts in (
        (0, ["reproduced"] * 4),
        (1, ["reproduced", "reproduced", "reproduced", "blocked"]),
        (15, ["reproduced", "changed", "failed", "blocked"]),
    ):
        clock.advance(days=wait)
        for run, verdict in zip(runs, verdicts, strict=True):
            conclude(run, verdict, scheduled=True)
    conclude(runs[0], "changed")

    assert by_age(agent) == {0: [(4, 4), (0, 4)], 1: [(3, 4), (0, 3)], 14: [(1, 4), (1, 2)]}
    assert by_age(agent, "branch=a&days=7") == {0: [(0, 0), (0, 0)], 1: [(0, 0), (0, 0)], 14: [(1, 2), (1, 2)]}
    assert not any(each["cause"].startswith("age") for each in agent.get("teams/pricing/metrics").json()["causes"])
    client = browse_as("auditor")
    board = text_of(client, "/")
    assert "after 14 days: <b>25.0%</b> of 4" in board
    assert re.findall(r">(\d+ (?:differed|blocked))<", board) == ["2 differed", "2 blocked"]
    page = text_of(client, "/teams/pricing/")
    points = re.findall("<circle[^>]*><title>([^<]+)", page)
    assert points == [
        "100% on arrival",
        "75.0% after 1 day",
        "25.0% after 14 days",
    ]
    link = re.search(r'href="([^"]*is=age%3A14.0%3Ablocked)"', page)[1]
    listed = text_of(client, html.unescape(link))
    assert "Reruns that were blocked after 14 days: 1" in listed
    assert listed.count("/reruns/") == 1


def test_a_rerun_that_was_queued_late_counts_at_the_age_that_it_had_reached(agent, clock, conclude):
    run = agent.whole_run()
    clock.advance(days=3)
    conclude(run, "reproduced", scheduled=True)
    assert by_age(agent) == {0: [(0, 0), (0, 0)], 1: [(1, 1), (0, 1)], 14: [(0, 0), (0, 0)]}
