"""A seal names the session and the agent that ran it."""

import json

import pytest

from sealcase.config import current_session
from sealcase.format.documents.parse import parse_seal
from sealcase.format.predicate import Session


@pytest.mark.parametrize(
    ("environ", "session"),
    [
        ({}, None),
        ({"SEALCASE_SESSION": " ", "CLAUDECODE": ""}, None),
        ({"SEALCASE_SESSION": "s1", "SEALCASE_AGENT": "mine"}, Session("s1", "mine")),
        ({"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "c1"}, Session("c1", "claude")),
        ({"CODEX_SESSION_ID": "x1", "SEALCASE_SESSION": "s1"}, Session("s1", "codex")),
        ({"GEMINI_CLI": "1"}, Session(None, "gemini")),
        ({"CURSOR_AGENT": "1", "CLAUDECODE": "1"}, Session(None, "cursor")),
    ],
)
def test_our_variables_come_before_the_agents(environ, session):
    assert current_session(environ) == session


def test_a_seal_and_the_list_name_the_session(desk):
    seal = desk.seal("true", env={"CODEX_SESSION_ID": "019a-77"})
    assert seal.predicate.session == Session("019a-77", "codex")
    desk.seal("true")
    assert [row["session"] for row in desk.json("list")] == [None, {"id": "019a-77", "agent": "codex"}]


def test_a_secret_is_no_sessions_name(desk):
    secret = "h7Gk2mQp9xWv4ZtLr8Bn"
    seal = desk.seal("true", env={"SEALCASE_SESSION": secret, "SHOP_TOKEN": secret})
    assert secret not in seal.predicate.session.id


@pytest.mark.parametrize("key", ["command", "entry_command"])
@pytest.mark.parametrize(
    ("given", "session"),
    [
        ({"id": "s1", "agent": "mine", "more": 1}, Session("s1", "mine")),
        ({"id": 7}, Session("7")),
        ("s1", Session("s1")),
        ({"id": [], "agent": True}, None),
        ([1], None),
    ],
)
def test_plain_documents_may_name_a_session(key, given, session):
    seal = parse_seal(json.dumps({key: "make", "session": given}).encode())
    assert seal.predicate.session == session
