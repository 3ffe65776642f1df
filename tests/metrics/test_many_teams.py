import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext

from metrics import tallies
from metrics.definitions import COUNTS
from metrics.models import ALL_BLOCKS, Detail, Tally
from seals.models import Damage
from teams.models import Team
from tests.services.pages import bytes_of, table_of, text_of, words_of


def join(count, name="team"):
    user = User.objects.get()
    for number in range(count):
        team = Team.objects.create(slug=f"{name}-{number:03}", name=f"Équipe {name} {number:03}")
        team.memberships.create(user=user, role="auditor")


def teams_on(client, url):
    return re.findall('data-team="([^"]+)', text_of(client, url))


@pytest.fixture
def client(agent, stranger, api_as, browse_as):
    """A person in 25 teams, of which the last misses a target. Another team is not theirs."""
    client = browse_as("auditor")
    join(24)
    agent.whole_run()
    stranger.whole_run()
    api_as("agent", "team-023").whole_run(env_snapshot={})
    return client


def test_the_board_has_pages_with_the_worst_of_all_teams_first(client):
    pages = [teams_on(client, f"/?page={number}") for number in (1, 2, 3, 4)]
    assert [len(page) for page in pages] == [8, 8, 8, 1]
    assert pages[0][:2] == ["team-023", "pricing"]
    assert len({team for page in pages for team in page}) == 25


def test_the_board_filters_teams_and_its_total_is_of_all_that_are_ones_own(client):
    assert teams_on(client, "/?missing=on") == ["team-023"]
    assert teams_on(client, "/?teams=équipe+02") == ["team-023", "team-002", "team-020", "team-021", "team-022"]
    said = words_of(client.get("/?teams=nobody"))
    assert "1 of 25 teams misses a target" in said
    assert "All 25 teams 2 runs" in said
    assert "50.0% 1 of 2 runs" in said
    assert "None of your teams matches" in said
    assert [row["team"] for row in table_of(bytes_of(client, "/?csv=1"))] == ["team-023", "pricing"]


def test_a_filter_that_hides_a_teams_faults_does_not_say_that_there_are_none(client):
    assert "What to fix first, in these teams" in words_of(client.get("/?teams=pricing"))
    assert "no snapshot lacked anything" not in words_of(client.get("/?teams=nobody"))


def test_damage_is_shown_whichever_page_its_team_is_on(client, clock):
    Damage.objects.create(team=Team.objects.get(slug="team-022"), kind="log", state="broken", seen_at=clock.now)
    page = text_of(client, "/")
    assert 'data-team="team-022"' not in page
    assert "team-022: the log is broken" in page


def test_more_teams_take_no_more_queries(client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            text_of(client, "/")
        return len(captured)

    queries()
    few = queries()
    join(100, "more")
    assert queries() == few


def test_the_switcher_finds_only_ones_own_teams(client):
    def found(typed):
        return re.findall('<li><a href="/teams/([^/]+)/', text_of(client, f"/teams/?q={typed}&go="))

    assert len(found("")) == 25
    assert found("ÉQUIPE 01") == ["team-001", *(f"team-{number:03}" for number in range(10, 20))]
    assert found("search") == []
    assert client.get("/teams/?q=pric&go=").url == "/teams/pricing/"
    assert "team-001" not in text_of(client, "/teams/pricing/")


def test_many_teams_are_counted_in_as_many_queries_as_one(client, api_as):
    def queries_after_runs_of(*teams):
        for team in teams:
            api_as("agent", team).whole_run()
        with CaptureQueriesContext(connection) as captured:
            tallies.refresh()
        return len(captured)

    tallies.refresh()
    assert queries_after_runs_of("team-000") == queries_after_runs_of("team-001", "team-002", "team-003", "team-003")
    sums = Tally.objects.filter(block=ALL_BLOCKS, label="", detail=Detail.NONE, team__slug__startswith="team-00")
    assert dict(sums.values_list("team__slug", "runs")) == {
        "team-000": 1,
        "team-001": 1,
        "team-002": 1,
        "team-003": 2,
    }


def test_the_boards_index_holds_every_count():
    (index,) = [index for index in Tally._meta.indexes if index.name == "tally_on_board"]
    assert set(COUNTS) <= set(index.fields)
