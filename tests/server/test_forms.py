"""Pages read their input with forms, and the API with serializers. Both must take and refuse the same."""

from urllib.parse import urlencode

import pytest
from rest_framework.serializers import CharField

from metrics.api import WindowQuery
from sealcase_web.paging import PageQuery
from seals.search.runs import RunQuery

VALUES = [
    *("", " ", "\0", "0", "7", "1.5", "501", "36501", "signed", "accepted", " sha256:" + "A" * 64),
    *("2026-01-05", " 2026-01-05", "20260105", "01/05/2026", "2026-02-30"),
    *("x" * length for length in (64, 65, 401, 501, 2001)),
]


def refusal_of_page(answer):
    if answer.status_code < 400:
        return None
    problem = answer.context["problem"] if "problem" in answer.context else answer.context["refusal"].problem
    return problem.status, problem.code, problem.field


def refusal_of_api(answer):
    if answer.status_code < 400:
        return None
    problem = answer.json()
    return problem["status"], problem["code"], problem["field"]


@pytest.mark.parametrize(
    ("page", "route", "query"),
    [
        ("/teams/pricing/runs.csv", "seals", RunQuery),
        ("/teams/pricing/runs/", "seals", PageQuery),
        ("/", "teams/pricing/metrics", WindowQuery),
    ],
)
def test_a_page_takes_the_queries_that_the_api_takes(agent, browse_as, page, route, query):
    client = browse_as("auditor")
    for name, field in query().fields.items():
        for value in VALUES:
            asked = urlencode({name: value})
            on_page = refusal_of_page(client.get(f"{page}?{asked}"))
            by_api = refusal_of_api(agent.get(f"{route}?{asked}"))
            if value.isspace() and isinstance(field, CharField):
                # A person's stray space leaves a text filter empty, where a program is told of it.
                assert on_page is None, asked
                assert by_api == (422, "invalid_field", name), asked
            else:
                assert on_page == by_api, asked


@pytest.mark.parametrize(
    "resolution",
    [
        {"conclusion": "withdrawn"},
        {"note": "Why."},
        {"conclusion": "unverified", "note": "Why."},
        *({"conclusion": "withdrawn", "note": note} for note in ("", " ", "\0", "x" * 4000, "x" * 4001)),
    ],
)
def test_a_page_takes_the_resolutions_that_the_api_takes(agent, lead, browse_as, resolution):
    run = agent.whole_run()
    from_page = browse_as("lead").post(f"{run.get_absolute_url()}resolve/", resolution)
    assert refusal_of_page(from_page) == refusal_of_api(lead.post(f"seals/{run.seal_id}/resolutions", resolution))


@pytest.mark.parametrize("days", ["", "14 0 0.5 14", "-1", "3650", "3651", "nan", "inf", "x", "1 " * 20, "1 " * 21])
def test_a_page_takes_the_schedules_that_the_api_takes(lead, browse_as, team, days):
    from_page = browse_as("lead").post("/teams/pricing/settings/schedule/", {"rerun_days": days, "sample": "100"})
    team.refresh_from_db()
    from_api = lead.send("PATCH", "teams/pricing/schedule", {"rerun_days": days.split()})
    assert (from_page.status_code, from_api.status_code) in ((302, 200), (422, 422))
    assert team.rerun_days == lead.get("teams/pricing/schedule").json()["rerun_days"]
