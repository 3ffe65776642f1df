"""Signing in through a real OpenID Connect provider. `tests/server/test_sign_on_in_a_browser.py` does it by hand."""

from urllib.parse import parse_qs, urlsplit

import pytest
from django.contrib.auth.models import User
from django.test import Client

from teams import tokens
from teams.models import AuditEvent, Identity
from tests.services import oidc
from tests.services.pages import confirm, form_of, text_of, words_of
from tests.services.processes import free_ports

GROUPS, MEMBERS = "/teams/pricing/settings/groups/", "/teams/pricing/settings/members/"
PASSWORD = "a long phrase"


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory):
    with oidc.provider(tmp_path_factory.mktemp("provider"), "http://testserver") as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings, team):
    settings.OIDC_ISSUER = running_provider.issuer
    settings.OIDC_CLIENT_ID = "sealcase"
    settings.OIDC_CLIENT_SECRET = "a secret of no value"
    settings.AUTHENTICATION_BACKENDS = [*settings.AUTHENTICATION_BACKENDS, settings.SIGN_ON_BACKEND]
    team.group_roles.create(group="staff", role="auditor")
    team.group_roles.create(group="pricing-leads", role="lead")
    return running_provider


def sign_in(provider, subject="s1", client=None, start="/login/sso/", **claims):
    provider.knows(**{subject: claims})
    client = client or Client()
    return client.get(provider.answer(client.get(start).url, subject))


def roles(team):
    return dict(team.memberships.values_list("user__username", "role"))


def trail(team):
    return list(AuditEvent.objects.filter(team=team).order_by("pk").values_list("detail", flat=True))


def test_groups_give_roles_and_leaving_one_ends_them_with_what_a_lead_handed_out(provider, team):
    first = sign_in(provider, start="/login/sso/?next=/teams/pricing/", preferred_username="ana", groups=["staff"])
    assert first.url == "/teams/pricing/"
    assert roles(team) == {"ana": "auditor"}
    sign_in(provider, preferred_username="renamed", groups=["staff", "pricing-leads", "others"])
    assert roles(team) == {"ana": "lead"}
    tokens.issue(team, "lead", "mine")
    team.tokens.update(made_by="ana")
    sign_in(provider, groups="others")
    assert roles(team) == {}
    assert team.tokens.get().state == "revoked"
    assert first.client.get("/teams/pricing/").status_code == 404
    assert [line for line in trail(team) if line.startswith("ana")] == [
        "ana is now auditor, through the group staff.",
        "ana is now lead, through the group pricing-leads.",
        "ana has left the team, as the group pricing-leads no longer gives them a role.",
    ]
    assert AuditEvent.objects.filter(team=None, actor="ana", action="signed_in").count() == 3


def test_a_role_that_a_lead_gave_outlasts_the_group(provider, team):
    sign_in(provider, preferred_username="ana")
    team.memberships.create(user=User.objects.get(), role="auditor")
    sign_in(provider, groups=["pricing-leads"])
    assert roles(team) == {"ana": "lead"}
    sign_in(provider, groups=[])
    assert roles(team) == {"ana": "auditor"}


def test_using_the_pages_does_not_put_the_next_sign_in_off(provider, clock):
    client = sign_in(provider, groups=["pricing-leads"]).client
    clock.advance(hours=11)
    # A message changes the session, which would renew a span.
    form_of(client.get(GROUPS), "Add").send(group="more", role="auditor", follow=True)
    client.get("/login/sso/")
    assert client.get("/").status_code == 200
    clock.advance(hours=2)
    assert client.get("/").url == "/login/?next=/"


@pytest.mark.parametrize("verified", [True, False])
def test_no_name_or_address_takes_over_an_account(provider, team, verified):
    for name in ("Ana", "ana@example.com"):
        team.memberships.create(user=User.objects.create_user(name, "ana@example.com", PASSWORD), role="lead")
    email = {"email": "ana@example.com", "email_verified": verified}
    for subject, wished in (("s1", "ana"), ("s2", "ana@example.com"), ("s3", None), ("s4", "<b> 🎉")):
        client = sign_in(provider, subject, preferred_username=wished, **email).client
        assert client.get("/teams/pricing/").status_code == 404
    made = Identity.objects.order_by("pk")
    assert [each.user.username for each in made] == ["ana-2", "ana@example.com-2", "ana-3", "b"]
    assert made[0].email == ("ana@example.com" if verified else "")


def test_an_account_is_connected_only_with_its_password(provider, team):
    ana = User.objects.create_user("ana", password=PASSWORD)
    team.memberships.create(user=ana, role="lead")
    client = Client()
    client.force_login(ana)
    assert "not your password" in words_of(client.post("/login/sso/connect/", {"password": "wrong"}))
    sign_in(provider, client=client, preferred_username="ana", groups=["staff"])
    assert roles(team) == {"ana": "lead", "ana-2": "auditor"}

    client.force_login(ana)
    assert "Sign in with SSO" in words_of(client.post("/login/sso/connect/", {"password": PASSWORD}, follow=True))
    sign_in(provider, client=client, groups=["staff"])
    assert roles(team) == {"ana": "lead"}
    assert sign_in(provider).client.get(GROUPS).status_code == 200
    assert not Client().login(username="ana", password=PASSWORD)
    assert "connected their account to SSO, which ended its password" in trail(team)


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider):
    provider.knows(s1={})
    asking = Client()
    address = asking.get("/login/sso/?next=//example.com").url
    assert parse_qs(urlsplit(address).query)["code_challenge_method"] == ["S256"]
    back = provider.answer(address, "s1")
    assert "began in another browser" in words_of(Client().get(back))
    assert asking.get(back).url == "/"
    assert asking.get(back).status_code == 400


def test_each_failure_names_its_cause_and_makes_no_account(provider, settings):
    said = words_of(sign_in(provider, "nobody"))
    assert "The sign-in failed The sign-in was refused: access_denied Go to the login" in said
    settings.OIDC_CLIENT_SECRET = "another"
    assert "invalid_client" in words_of(sign_in(provider))
    settings.OIDC_ISSUER = provider.issuer.replace("localhost", "127.0.0.1")
    assert "mismatching_issuer" in words_of(Client().get("/login/sso/"))
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_ports(1)[0]}"
    assert "gave no usable answer" in words_of(Client().get("/login/sso/"))
    assert not User.objects.exists()


def test_the_groups_may_be_in_another_claim(provider, team, settings):
    settings.OIDC_GROUPS_CLAIM = "roles"
    sign_in(provider, preferred_username="ana", groups=["pricing-leads"], roles=["staff"])
    assert roles(team) == {"ana": "auditor"}


def test_a_leads_change_of_the_groups_applies_at_once(provider, team):
    lead = sign_in(provider, preferred_username="ana", groups=["pricing-leads"]).client
    sign_in(provider, "s2", preferred_username="ben", groups=["<finance>"])
    form_of(lead.get(GROUPS), "Add").send(group=" <finance> ", role="auditor")
    assert roles(team) == {"ana": "lead", "ben": "auditor"}
    assert "through the group &lt;finance&gt;" in text_of(lead, MEMBERS)
    assert "would be again at their next sign-in" in words_of(form_of(lead.get(MEMBERS), "Remove", 1).send())
    assert "A team needs a lead" in words_of(confirm(form_of(lead.get(GROUPS), "Remove", 1).send()))
    question = form_of(lead.get(GROUPS), "Remove").send()
    assert "ends at once for: ben" in words_of(question)
    confirm(question)
    assert roles(team) == {"ana": "lead"}
    assert team.group_roles.count() == 2
