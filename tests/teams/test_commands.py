import io

import pytest
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command

from teams import tokens
from teams.models import Membership, Team


@pytest.fixture
def command(db, monkeypatch):
    def run(*words, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8"))
        out = io.StringIO()
        call_command(*words, stdout=out)
        return out.getvalue()

    return run


def test_create_token_makes_the_team_and_prints_only_the_token(command):
    (line,) = command("create_token", "--team", "new-team", "--role", "auditor").splitlines()
    token = tokens.find(line)
    assert (token.team.slug, token.role) == ("new-team", "auditor")


def test_a_revoked_token_stops_working(command, agent):
    command("revoke_token", stdin=agent.token + "\n")
    assert agent.get("seals").status_code == 401


@pytest.mark.parametrize("typed", ["pass word", "pass word\n", "\ufeffpass word\r\n"])
def test_create_user_takes_the_password_without_its_line_ending(command, typed):
    command("create_user", "reader", "--team", "a", "--role", "auditor", "--password-stdin", stdin=typed)
    assert authenticate(username="reader", password="pass word")


def test_a_typed_password_is_asked_for_twice(db, monkeypatch):
    typed = iter(["a long phrase", "a lnog phrase", "a long phrase", "a long phrase"])
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("teams.management.commands.create_user.getpass", lambda *_: next(typed))
    words = ("create_user", "reader", "--team", "a", "--role", "auditor")
    with pytest.raises(CommandError, match="The two passwords differ"):
        call_command(*words)
    call_command(*words)
    assert authenticate(username="reader", password="a long phrase")


def test_adding_a_person_to_a_second_team_keeps_the_password(command):
    command("create_user", "reader", "--team", "a", "--role", "auditor", "--password-stdin", stdin="first")
    command("create_user", "reader", "--team", "b", "--role", "lead")
    assert authenticate(username="reader", password="first")
    assert set(Membership.objects.values_list("team__slug", "role")) == {("a", "auditor"), ("b", "lead")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["create_token", "--team", "a/b", "--role", "agent"], "can't name a team"),
        (["create_user", "reader", "--team", "a", "--role", "lead", "--password-stdin"], "password is empty"),
        (["create_user", "reader", "--team", "a", "--role", "lead"], "--password-stdin"),
    ],
)
def test_a_refused_command_makes_nothing(command, words, message):
    with pytest.raises(CommandError, match=message):
        command(*words)
    assert not Team.objects.exists()
