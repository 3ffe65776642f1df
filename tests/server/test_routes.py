"""Every route outside the token API, as each kind of visitor. `tests/teams/test_api.py` walks that one."""

import json
from datetime import UTC, datetime

import pytest
from django.db import transaction
from django.test import Client
from django.test.client import encode_multipart
from django.urls import URLResolver, get_resolver

from metrics.alerts import events
from metrics.models import Channel
from sealcase.format.digest import digest_of
from sealcase.format.predicate import EnvSnapshot, Gap, Receipt, Recording, Session, Source, Streams
from sealcase.format.report import Cause, Output
from sealcase_server.urls import _API
from seals import keys, sharing
from seals.retention import purge as retention
from teams import tokens
from tests.services.pages import forms_of, text_of, words_of
from tests.services.samples import KEY, signed_seal

MARKUP = "<script>alert(1)</script>"
NAME = MARKUP.replace("/", "")
TEAM, RUN, SHARED = "teams/<slug:team>/", "teams/<slug:team>/runs/<id>/", "shared/<secret>/"
TIMES = dict.fromkeys(("started_utc", "finished_utc"), "2026-01-05T10:00:00Z")
RESOLUTION = {"conclusion": "withdrawn", "note": MARKUP}

OF_A_RUN = [
    "",
    "seal/",
    "bundle/",
    "proof/",
    "files/<area>/",
    "reads/",
    "reruns/<uid>/",
    "story/",
    "recording/",
    "recording/<int:number>/",
]
SETTINGS = {
    "members": {"name": "new", "role": "auditor", "password": "a long phrase"},
    "groups": {"group": MARKUP, "role": "auditor"},
    "tokens": {"name": "ci", "role": "agent"},
    "keys": {"revoke": KEY.public.keyid},
    "toolchains": {"revoke": "<id>"},
    "shares": {"revoke": "<share>"},
    "targets": dict.fromkeys(
        ["replay_success_rate", "rerun_delta_rate", "env_snapshot_coverage", "artifact_hash_miss_rate"], "50"
    ),
    "schedule": {"rerun_days": "1", "sample": "50"},
    "alerts": {"test": "<channel>"},
    "masks": {"patterns": "ACME-[0-9]+"},
    "retention": {"keep_days": "30"},
}
READ_BY_MEMBERS = [
    *(TEAM + each for each in ("", "figures/<name>/", "queue/", "runs/", "runs.csv", "runs.zip", "compare/", "audit/")),
    *(f"{TEAM}settings/{name}/" for name in SETTINGS),
    f"{TEAM}by/<slug:origin>/",
    *(f"{TEAM}sessions/", f"{TEAM}sessions/<path:id>/"),
    *(RUN + each for each in OF_A_RUN),
    *(f"{TEAM}files/<sha256>/", "recordings/<id>/", "recordings/<id>/<int:number>/"),
]
POSTED_BY_LEADS = {
    **{f"{TEAM}settings/{name}/": form for name, form in SETTINGS.items()},
    f"{TEAM}queue/act/": RESOLUTION | {"run": "<id>"},
    f"{RUN}resolve/": RESOLUTION,
    f"{RUN}reruns/": {},
    f"{RUN}witnesses/": {},
    f"{RUN}share/": {"days": "1"},
    f"{RUN}hold/": {"reason": "A dispute."},
    f"{RUN}purge/": {"reason": "Asked for.", "confirm": "<start>"},
}
READ_BY_ANY_LOGIN = ["", "password/", "teams/"]
READ_BY_ANYONE = ["login/", "favicon.ico", "healthz", "api/v1/schema", *(SHARED + each for each in OF_A_RUN)]
OTHERWISE = ["logout/", "metrics", "api/v1/shared/bundle", "login/sso/", "login/sso/callback/", "login/sso/connect/"]
READ_BY_ADMINS = ["admin/", "admin/teams/<slug:team>/", "admin/audit/"]


def routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


@pytest.fixture
def filled(agent, team, conclude, clock):
    """Fills a route in for a run in which each text is markup, as is each name in its team."""
    clock.now = datetime(2026, 1, 5, 12, tzinfo=UTC)
    call = {"request": {"model": MARKUP, "messages": []}, "response": {"choices": [{"message": {"content": MARKUP}}]}}
    recording = agent.post("recordings", json.dumps(call).encode()).json()
    agent.upload(MARKUP.encode())
    own = {"files": {NAME: MARKUP.encode()}, "outputs": {NAME: MARKUP.encode()}, "claim": MARKUP}
    workdir = signed_seal(**own).seal.predicate.env_snapshot.workdir
    sample = signed_seal(
        **own,
        labels={MARKUP: MARKUP},
        source=Source(MARKUP, MARKUP, 1),
        session=Session(MARKUP, MARKUP),
        gaps=(Gap(MARKUP, MARKUP, MARKUP),),
        receipt=Receipt(command=MARKUP, hostname=MARKUP, git_head=MARKUP, exit_code=0, outcome="exited", **TIMES),
        env_snapshot=EnvSnapshot(runtime=MARKUP, deps={MARKUP: MARKUP}, workdir=workdir, env={MARKUP: MARKUP}),
        streams=Streams(stdout=digest_of(MARKUP.encode())),
        recording=Recording(recording["sha256"], 1, (MARKUP,)),
    )
    run, other = agent.push(sample), agent.push(signed_seal())
    channel = Channel.objects.create(team=team, kind="email", address=MARKUP)
    found = {
        "outputs": (Output(MARKUP, "changed", MARKUP, MARKUP, MARKUP),),
        "causes": (Cause(MARKUP, MARKUP, MARKUP),),
    }
    found |= {"notes": (MARKUP,), "masked": (MARKUP,), "not_compared": (MARKUP,)}
    rerun = conclude(run, "changed", scheduled=True, stdout=MARKUP, stdout_diff=MARKUP, **found)
    events.announce_conclusions()
    tokens.issue(team, "agent", MARKUP)
    keys.register(team, KEY.public.pem, MARKUP, MARKUP)
    team.toolchains.create(run=run, name=MARKUP, trusted_by=MARKUP)
    retention.set_hold(other, MARKUP, MARKUP)
    values = {
        "<slug:team>": team.slug,
        "<id>": run.seal_id,
        "<path:id>": MARKUP,
        "<start>": run.seal_id[:6],
        "<uid>": rerun.uid,
        "<secret>": sharing.share(run, MARKUP, 1),
        "<share>": run.shares.get().pk,
        "<channel>": channel.pk,
        "<sha256>": digest_of(MARKUP.encode()),
        "<int:number>": 1,
        "<name>": "unreproduced",
        "<slug:origin>": "branch",
        "<area>/": f"artifacts/?path={NAME}",
        "compare/": f"compare/?run={run.seal_id}&run={other.seal_id}",
    }

    def fill(text):
        for name, value in values.items():
            text = text.replace(name, str(value))
        return text

    return fill


@pytest.fixture
def visitors(browse_as, lead, stranger):
    return {
        "lead": browse_as("lead"),
        "auditor": browse_as("auditor"),
        "outsider": browse_as("lead", stranger.team),
        "token": Client(headers={"Authorization": f"Bearer {lead.token}"}),
        "nobody": Client(),
    }


def outcomes(visitors, method, url, form=None):
    """What each visitor gets. Nothing that they do lasts."""
    got = []
    for client in visitors.values():
        with transaction.atomic():
            answer = getattr(client, method)(url, form)
            transaction.set_rollback(True)
        is_sent_to_log_in = answer.get("Location", "").startswith("/login/?next=")
        got.append("login" if is_sent_to_log_in else "ok" if answer.status_code in (200, 302) else answer.status_code)
    return got


def test_no_route_is_unknown():
    known = {*READ_BY_MEMBERS, *POSTED_BY_LEADS, *READ_BY_ANY_LOGIN, *READ_BY_ANYONE, *READ_BY_ADMINS, *OTHERWISE}
    known |= {route for route, view in _API.items() if route.startswith("api/v1/") and hasattr(view, "cls")}
    assert {route[:-1] if route[:-1] in _API else route for route in routes(get_resolver().url_patterns)} == known


def test_each_route_serves_whom_it_should(filled, visitors):
    for listed, wanted in (
        (READ_BY_MEMBERS, ["ok", "ok", 404, "login", "login"]),
        (READ_BY_ANY_LOGIN, ["ok", "ok", "ok", "login", "login"]),
        (READ_BY_ANYONE, ["ok"] * 5),
        (READ_BY_ADMINS, [403, 403, 403, "login", "login"]),
        (["login/sso/", "login/sso/callback/"], [404] * 5),
        (["metrics"], [401, 401, 401, "ok", 401]),
        (["api/v1/shared/bundle"], [404] * 5),
        (["logout/", *(POSTED_BY_LEADS.keys() - READ_BY_MEMBERS)], [405] * 5),
    ):
        for route in listed:
            assert outcomes(visitors, "get", f"/{filled(route)}") == wanted, route
    for route, form in POSTED_BY_LEADS.items():
        form = {name: filled(value) for name, value in form.items()}
        assert outcomes(visitors, "post", f"/{filled(route)}", form) == ["ok", 403, 404, "login", "login"], route
    for route in {*READ_BY_MEMBERS, *(SHARED + each for each in OF_A_RUN)} - POSTED_BY_LEADS.keys():
        assert outcomes(visitors, "post", f"/{filled(route)}") == [405] * 5, route
    assert "pricing" not in text_of(visitors["outsider"], "/")


def test_users_text_stays_text_on_every_page(filled, browse_as):
    client, shown = browse_as("lead"), 0
    more = [f"{TEAM}figures/{name}/" for name in ("runs", "artifacts")] + [f"{RUN}files/workspace/"]
    more += [f"?label={MARKUP}={MARKUP}", f"{TEAM}figures/cause/?is=gap:{MARKUP}", f"{TEAM}runs/?q={MARKUP}"]
    for route in ["", *READ_BY_MEMBERS, *more, *(SHARED + each for each in OF_A_RUN)]:
        answer = client.get(f"/{filled(route)}", follow=True)
        assert answer.status_code == 200, route
        if not answer.get("Content-Disposition", "").startswith("attachment"):
            assert b"<script>" not in answer.content, route
            shown += b"&lt;script&gt;alert(1)" in answer.content
    assert shown > 25


def test_every_page_stays_out_of_caches_and_every_form_is_sent_once(filled, browse_as):
    client, posting = browse_as("lead"), 0
    for route in ["", *READ_BY_MEMBERS, *(SHARED + each for each in OF_A_RUN)]:
        answer = client.get(f"/{filled(route)}", follow=True)
        assert answer["Cache-Control"] == "no-store", route
        if answer["Content-Type"].startswith("text/html"):
            for form in forms_of(answer):
                if form.method == "post" and form.action != "/logout/":
                    assert "once" in form.fields, (route, form.buttons)
                    posting += 1
    assert posting > 20


def test_a_request_cant_name_a_charset_that_gives_half_a_surrogate_pair(filled, browse_as):
    client, half = browse_as("lead"), "+2AA-"
    assert half.encode().decode("utf-7") == "\ud800"
    in_utf7 = "multipart/form-data; boundary=cut; charset=utf-7"
    forms = {"login/": {"username": half, "password": half}, f"{TEAM}settings/tokens/": {"name": half, "role": "agent"}}
    for route, form in forms.items():
        answer = client.generic("POST", f"/{filled(route)}", encode_multipart("cut", form), in_utf7)
        assert half in answer.text, route
    assert half in client.get("/teams/", {"q": half}, CONTENT_TYPE="text/plain; charset=utf-7").text


def test_a_search_of_only_spaces_is_no_search(filled, browse_as):
    client = browse_as("lead")
    filters = {"runs/": "q", "sessions/": "q", "audit/": "subject", "": "branch", "runs/<id>/story/": "q"}
    for route, name in filters.items():
        address = f"/{filled(TEAM + route)}"
        assert words_of(client.get(address, {name: "   "})) == words_of(client.get(address)), route
