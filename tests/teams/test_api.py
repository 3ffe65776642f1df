import re
from contextlib import closing

import pytest
from django.db import connection
from django.test import Client

from sealcase.format.digest import digest_of
from sealcase.secrets.scanner import Scanner
from sealcase_server.urls import _API
from seals import keys
from teams.models import Token
from tests.seals.test_chunks import begin, list_of, upload
from tests.services.samples import KEY, pack_of, plain_seal, signed_seal

EVERYONE, WRITERS, LEADS = {"agent", "auditor", "lead"}, {"agent", "lead"}, {"lead"}

# Each route and method: who may use it, a good body, and whether it names something of one team.
ROUTES = {
    ("GET", "seals"): (EVERYONE, b"", False),
    ("POST", "seals"): (WRITERS, plain_seal(), False),
    ("POST", "push"): (WRITERS, pack_of(signed_seal().seal.document), False),
    ("GET", "seals/<id>"): (EVERYONE, b"", True),
    ("GET", "seals/<id>/document"): (EVERYONE, b"", True),
    ("GET", "seals/<id>/resolutions"): (EVERYONE, b"", True),
    ("POST", "seals/<id>/resolutions"): (LEADS, {"conclusion": "withdrawn", "note": "Wrong quarter."}, True),
    ("GET", "seals/<id>/reruns"): (EVERYONE, b"", True),
    ("POST", "seals/<id>/reruns"): (WRITERS, b"", True),
    ("GET", "seals/<id>/evidence"): (EVERYONE, b"", True),
    ("GET", "seals/<id>/bundle"): (EVERYONE, b"", True),
    ("GET", "sessions/<path:id>"): (EVERYONE, b"", True),
    ("GET", "keys"): (EVERYONE, b"", False),
    ("POST", "keys"): (LEADS, {"pem": KEY.public.pem}, False),
    ("GET", "keys/<keyid>"): (EVERYONE, b"", True),
    ("DELETE", "keys/<keyid>"): (LEADS, b"", True),
    ("GET", "log"): (EVERYONE, b"", False),
    ("GET", "log/entries"): (EVERYONE, b"", False),
    ("GET", "log/inclusion"): (EVERYONE, b"", False),
    ("GET", "log/consistency"): (EVERYONE, b"", False),
    ("GET", "seals/<id>/witnesses"): (EVERYONE, b"", True),
    ("POST", "seals/<id>/witnesses"): (LEADS, b"", True),
    ("GET", "reruns/<id>"): (EVERYONE, b"", True),
    ("POST", "recordings"): (WRITERS, {"request": {"messages": []}, "response": {}}, False),
    ("GET", "recordings/patterns"): (EVERYONE, b"", False),
    ("PUT", "recordings/patterns"): (LEADS, {"patterns": []}, False),
    ("POST", "blobs/missing"): (EVERYONE, {"digests": []}, False),
    ("POST", "blobs/batch"): (WRITERS, pack_of(b"x"), False),
    ("POST", "blobs/fetch"): (EVERYONE, {"digests": []}, False),
    ("GET", "blobs/<sha256>"): (EVERYONE, b"", True),
    ("PUT", "blobs/<sha256>"): (WRITERS, b"out\n", False),
    ("GET", "blobs/<sha256>/chunks"): (EVERYONE, b"", True),
    ("POST", "blobs/<sha256>/chunks/fetch"): (EVERYONE, {"digests": []}, True),
    ("POST", "blobs/<sha256>/uploads"): (WRITERS, list_of([b"out\n"]), False),
    ("POST", "uploads/<id>/chunks"): (WRITERS, pack_of(b"chunk"), True),
    ("POST", "uploads/<id>/finish"): (WRITERS, b"", True),
    ("GET", "teams/<team>/metrics"): (EVERYONE, b"", True),
    ("GET", "teams/<team>/schedule"): (EVERYONE, b"", True),
    ("PATCH", "teams/<team>/schedule"): (LEADS, {"daily_budget": 5}, True),
}


def test_the_table_of_routes_is_whole():
    served = {
        (method.upper(), route.removeprefix("api/v1/").replace("str:", ""))
        for route, view in _API.items()
        for method in ("get", "post", "put", "patch", "delete")
        if hasattr(getattr(view, "cls", None), method)
    }
    # These two take other keys than a team's token, and are walked with the pages.
    assert served == {*ROUTES, ("GET", "shared/bundle"), ("GET", "metrics")}


@pytest.mark.parametrize(("method", "route"), ROUTES)
def test_a_route_serves_its_roles_and_its_team_alone(method, route, agent, api_as, stranger, conclude):
    roles, body, is_teams_own = ROUTES[method, route]
    run = agent.push(signed_seal()) if route.endswith("witnesses") else agent.whole_run(session="one")
    named = conclude(run, "reproduced").uid if route.startswith("reruns") else run.seal_id
    content = b"out\n"
    if route.startswith("uploads"):
        named = begin(agent, [b"chunk"])["upload"]
    elif "/chunks" in route:
        (content,) = upload(agent, [b"chunk"])
    path = route.replace("<id>", str(named)).replace("<sha256>", digest_of(content)).replace("<team>", "pricing")
    path = path.replace("<keyid>", keys.register(agent.team, KEY.public.pem, "", "a test")[0].keyid)
    path = path.replace("<path:id>", "one")
    query = "?index=0&old=1" if route.startswith("log/") else ""
    if is_teams_own:
        assert stranger.send(method, path, body).status_code == 404
    assert Client().generic(method, f"/api/v1/{path}").status_code == 401
    for role in EVERYONE:
        for slash in ("", "/"):
            status = api_as(role).send(method, path + slash + query, body).status_code
            assert status in ((200, 201, 202) if role in roles else (403,)), role


def test_a_token_is_kept_only_as_a_hash_and_has_a_known_shape(agent):
    assert re.fullmatch(r"sealcase_[A-Za-z0-9]{40}", agent.token)
    assert Scanner().find(agent.token.encode()) == "a Sealcase token"
    assert agent.token[9:] not in repr(list(Token.objects.values()))


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer sealcase_wrong", "Basic {}", "{}", "Bearer é"])
def test_a_bad_token_gets_a_problem_document(agent, header):
    answer = agent.send("GET", "seals", Authorization=header.format(agent.token))
    assert (answer.status_code, answer["Content-Type"]) == (401, "application/problem+json")
    assert answer.json()["code"] == "unauthenticated"


def test_a_login_is_no_token(browse_as):
    assert browse_as("lead").get("/api/v1/seals").status_code == 401


def test_past_its_limit_a_token_waits_for_the_next_minute(agent, lead, settings, monkeypatch):
    settings.REQUESTS_PER_MINUTE = 3
    monkeypatch.setattr("time.time", lambda: 1_800_000_020.0)
    answers = [agent.get("seals") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert answers[3]["Retry-After"] == "40"
    assert "3 requests a minute" in answers[3].json()["detail"]
    assert lead.get("seals").status_code == 200
    monkeypatch.setattr("time.time", lambda: 1_800_000_060.0)
    assert agent.get("seals").status_code == 200


def test_a_refused_request_counts_and_the_limit_is_checked_before_team_and_role(api_as, settings, monkeypatch):
    settings.REQUESTS_PER_MINUTE = 2
    monkeypatch.setattr("time.time", lambda: 1_800_000_059.0)
    auditor = api_as("auditor")
    answers = [auditor.send("PATCH", f"teams/{slug}/schedule", {}) for slug in ("other", "pricing", "other")]
    assert [(answer.status_code, answer.json()["code"], answer.json()["detail"]) for answer in answers] == [
        (404, "not_found", "This token belongs to no such team."),
        (403, "forbidden", "This needs the role lead, and the token has the role auditor."),
        (429, "rate_limited", "This token is past its limit of 2 requests a minute. Wait 1 s."),
    ]
    assert auditor.send("GET", "seals", Authorization="")["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("method", "route", "status", "code"),
    [
        ("GET", "nothing", 404, "not_found"),
        ("GET", "reruns/not-an-id", 404, "not_found"),
        ("GET", "seals/%00", 404, "not_found"),
        ("GET", "seals?q=%00", 422, "invalid_field"),
        ("GET", "seals?cursor=x", 422, "invalid_field"),
        ("GET", "blobs/abc", 422, "invalid_digest"),
        ("PUT", "seals", 405, "method_not_allowed"),
    ],
)
def test_every_error_is_a_problem_document(agent, method, route, status, code):
    answer = agent.send(method, route)
    assert (answer.status_code, answer["Content-Type"]) == (status, "application/problem+json")
    assert answer.json()["code"] == code


@pytest.mark.django_db(transaction=True)
def test_a_request_outlives_a_kept_connection_that_the_database_closed(agent):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no server that could hang up")
    with closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 5000)", [connection.connection.info.backend_pid])
    assert agent.get("seals").status_code == 200
