import re

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from teams.models import Identity, Team
from tests.services.pages import form_of, text_of, words_of

PASSWORD = "a long phrase"


@pytest.fixture
def admin(team):
    User.objects.create_user("root")
    call_command("create_user", "root", "--admin")
    client = Client()
    client.force_login(User.objects.get())
    return client


def make(admin, **fields):
    return form_of(admin.get("/admin/"), "Make the team").send(follow=True, **fields)


def test_an_admin_makes_a_team_with_its_lead_and_reads_none_of_it(admin, agent):
    run = agent.whole_run(claim="Q3 totals")
    made = make(admin, slug="search", title="<Search>", name="ana", password=PASSWORD)
    assert "ana is now lead of search." in words_of(made)
    assert "&lt;Search&gt;" in made.content.decode()
    lead = Client()
    assert lead.login(username="ana", password=PASSWORD)
    assert "root (admin) changed teams Made the team search." in words_of(lead.get("/teams/search/audit/"))
    for url in ("/teams/search/", run.get_absolute_url(), "/teams/pricing/audit/"):
        assert admin.get(url).status_code == 404
    assert "You are in no team" in text_of(admin, "/")
    said = words_of(admin.get("/admin/audit/"))
    assert "root is now an admin." in said
    assert "Made the team search." in said


def test_an_admin_who_joins_a_team_does_so_in_its_trail(admin):
    form_of(admin.get("/admin/teams/pricing/"), "Add the lead").send(name="root")
    assert "root (admin) changed members root is now lead of pricing." in words_of(admin.get("/teams/pricing/audit/"))


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"slug": "Pricing", "name": "root"}, "There is such a team already"),
        ({"slug": "a/b", "name": "root"}, "Use only the letters a to z"),
        ({"slug": "new", "name": "ana"}, "Nobody has this account"),
        ({"slug": "new", "name": "ana", "password": "short"}, "too short"),
        ({"slug": "new", "name": "root", "password": PASSWORD}, "This name has an account"),
        ({"slug": "new"}, "Name a person or a group"),
    ],
)
def test_a_refused_team_is_not_made(admin, settings, fields, said):
    settings.OIDC_ISSUER = "https://login.example.com"
    answer = make(admin, **fields)
    assert answer.status_code == 422
    assert said in words_of(answer)
    assert Team.objects.count() == 1


def test_nobody_else_is_let_in(admin, browse_as):
    call_command("create_user", "root", "--no-admin")
    for client in (admin, browse_as("lead")):
        for url in ("/admin/", "/admin/teams/pricing/", "/admin/audit/"):
            assert client.get(url).status_code == 403
        assert client.post("/admin/", {"slug": "new", "name": "root"}).status_code == 403


def test_a_password_from_the_operator_takes_an_account_from_sso_and_from_its_groups(team, stranger, monkeypatch):
    ana = User.objects.create_user("ana")
    Identity.objects.create(user=ana, key="0", signed_in_at=timezone.now())
    team.memberships.create(user=ana, role="lead", group="leads", role_by_hand="auditor")
    stranger.team.memberships.create(user=ana, role="lead", group="leads")
    monkeypatch.setattr("teams.management.commands.create_user._password", lambda _: PASSWORD)
    call_command("create_user", "ana", "--no-admin", "--password-stdin")
    assert list(ana.memberships.values_list("team", "role", "group")) == [(team.pk, "auditor", "")]
    assert not Identity.objects.exists()
    with pytest.raises(CommandError, match="both --team and --role"):
        call_command("create_user", "ana", "--team", "pricing")


def test_many_teams_come_in_pages_by_their_names(admin):
    Team.objects.bulk_create(Team(slug=f"t{99 - number}", name=f"Shop {number:02}") for number in range(25))
    first, second = (re.findall(r"Shop (\d+)", text_of(admin, f"/admin/?q=shop&page={page}")) for page in (1, 2))
    assert len(first) == 20
    assert first + second == [f"{number:02}" for number in range(25)]
