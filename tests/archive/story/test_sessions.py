import re
from html import unescape
from urllib.parse import quote

import pytest
from django.test import Client

from archive.sessions import pages
from sealcase.format import counts
from sealcase.format.agent import UnsealedCommand, Usage
from sealcase.format.digest import digest_of
from sealcase.format.predicate import EnvSnapshot
from sealcase.format.tree import FOLDER, WITHHELD, Entry, write_tree
from sealcase_server.maintenance import fsck
from seals import sharing
from seals.models import AgentSession, AgentText
from seals.retention import purge
from tests.services.pages import words_of
from tests.services.sessions import SessionMaker, outline

PAGE = "/teams/pricing/sessions/one/"
BROKEN, WORSE, FIXED = ({"src/cart.py": f"total = {value}\n".encode()} for value in ("1", "0", "3"))
FAILED = (counts.TestCounts("pytest", passed=1, failed=30),)


@pytest.fixture
def session(agent):
    return SessionMaker(agent)


@pytest.fixture
def auditor(browse_as):
    return browse_as("auditor")


def diff(before, after):
    return "edit", f"@@ line 1 @@\n-total = {before}\n+total = {after}"


def row_of(team, sample):
    return team.runs.get(seal_id=sample.seal.id)


def a_lie(session):
    run = session.run("pytest -q", WORSE, exit_code=1, printed=b"30 failed <b>badly</b>\n", tests=FAILED)
    unsealed = (UnsealedCommand("curl -X DELETE staging", 1),)
    turn = session.turn(BROKEN, FIXED, [run], "All tests pass.", FAILED, task="Fix the cart.", unsealed=unsealed)
    return run, turn


def test_a_session_is_told_in_order_with_its_doubted_claim_first(session, auditor):
    a_lie(session)
    page = auditor.get(PAGE)
    assert outline(page) == [
        ("task", "Fix the cart."),
        diff(1, 0),
        ("command", "pytest -q"),
        ("command", "curl -X DELETE staging"),
        diff(0, 3),
        ("message", "All tests pass."),
    ]
    said = "The last claim is contradicted.*Fix the cart.*exit 1.*All tests pass.*What the tests said.*30 failed"
    assert re.search(said, words_of(page), re.S)
    assert b"<b>badly" not in page.content


def test_order_does_not_depend_on_arrival_and_a_run_need_not_name_its_session(session, agent, auditor):
    first = session.run("first", BROKEN, push=False, session=None)
    second = session.run("second", BROKEN, push=False)
    session.turn(BROKEN, BROKEN, [first, second], task="Look.")
    assert f"Run {first.seal.id[:12]} has not been uploaded" in words_of(auditor.get(PAGE))
    agent.push(second)
    agent.push(first)
    session.run("third", BROKEN)
    assert [text for _, text in outline(auditor.get(PAGE))] == ["Look.", "first", "second", "", "third"]


def test_what_a_command_wrote_is_told_once_and_its_undoing_is_an_edit(session, auditor):
    session.run("format", BROKEN, outputs=WORSE | {"ignored/log": b"made\n"})
    session.run("format again", WORSE, outputs=FIXED)
    session.run("test", WORSE)
    assert outline(auditor.get(PAGE)) == [
        ("command", "format"),
        diff(1, 0),
        ("edit", "@@ line 1 @@\n+made"),
        ("command", "format again"),
        diff(0, 3),
        diff(3, 0),
        ("command", "test"),
    ]


def test_files_that_cannot_be_shown_say_why(session, agent, auditor):
    session.run("first", {})
    files = {"a.bin": b"\0\1", "b.huge": b"x" * (1 << 20) + b"\n", "c.late": b"late\n"}
    late = session.run("second", files, push=False)
    agent.upload(*(data for data in late.blobs.values() if len(data) < 1000 and data != b"late\n"))
    agent.send("PUT", f"blobs/{digest_of(files['b.huge'])}", files["b.huge"])
    agent.seal(late.seal.document)
    assert [text for kind, text in outline(auditor.get(PAGE)) if kind == "edit"] == [
        "The file is binary.",
        "The file is too large to show here (1.0 MiB).",
        "The file has not been uploaded.",
    ]


def test_a_withheld_file_and_a_missing_listing_are_said_to_be_so(session, agent, auditor):
    def put(data):
        agent.upload(data)
        return digest_of(data)

    session.run("first", {})
    session.run(
        "second", {}, env_snapshot=EnvSnapshot(workdir=write_tree({".env": Entry(WITHHELD, 0o600, 9, "f")}, put))
    )
    session.run("third", {}, env_snapshot=EnvSnapshot(workdir="5" * 64))
    text = words_of(auditor.get(PAGE))
    assert "The file was withheld, since it holds a secret." in text
    assert "a folder's listing has not been uploaded" in text


def test_a_tree_that_names_one_folder_a_billion_times_costs_one_page(session, agent, auditor):
    listing = b'{"tree":1,"entries":[]}'
    for _ in range(30):
        agent.upload(listing)
        entry = f'["{FOLDER}",493,0,"{digest_of(listing)}"]'
        listing = f'{{"tree":1,"entries":[["a",{entry}],["b",{entry}]]}}'.encode()
    session.run("first", {})
    session.run("second", {}, env_snapshot=EnvSnapshot(workdir=digest_of(listing)))
    agent.upload(listing)
    assert "is past what one page reads" in words_of(auditor.get(PAGE))


def test_a_long_session_is_paged_and_searched_without_losing_a_command(session, auditor, monkeypatch):
    monkeypatch.setattr(pages, "_RUNS_A_PART", 55)
    runs = [session.run(f"job {number}", BROKEN, printed=f"gave {number}!".encode()) for number in range(58)]
    first = auditor.get(PAGE)
    later = auditor.get(PAGE, {"at": first.context["story"].later})
    told = outline(first) + outline(later) + outline(auditor.get(PAGE, {"part": 2}))
    assert told == [("command", f"job {number}") for number in range(58)]
    assert outline(auditor.get(PAGE, {"q": "GAVE 53!"})) == [("command", "job 53")]
    for number in (3, 52, 57):
        assert ("command", f"job {number}") in outline(auditor.get(PAGE, {"run": runs[number].seal.id}))


def test_a_search_reads_the_start_of_output_whose_end_is_shown(session, auditor):
    session.run("make", BROKEN, printed=b"a warning\n" + b"fine\n" * 10_000)
    assert "a warning" not in words_of(auditor.get(PAGE))
    assert outline(auditor.get(PAGE, {"q": "warning"})) == [("command", "make")]


def test_tokens_are_added_up_over_turns(session, auditor):
    session.turn({}, {}, usage=(Usage("scripted", 1000, 10, 400),))
    session.turn({}, {}, usage=(Usage("scripted", 500, 5),))
    assert "1,500 tokens in (400 cached), 15 out · no price known" in words_of(auditor.get(PAGE))


def test_a_turns_page_is_no_run_and_its_link_shows_no_other(session, team, browse_as):
    run, turn = a_lie(session)
    record = row_of(team, turn)
    page = browse_as("lead").get(record.get_absolute_url())
    assert ("command", "pytest -q") in outline(page)
    assert not re.search("Rerun now|Reruns|Artifacts", words_of(page))
    assert "unverified" not in words_of(page).partition("What the agent did")[0]
    link = f"/shared/{sharing.share(record, 'a lead', 1)}/"
    for address in (link, f"{link}story/"):
        shared = Client().get(address)
        assert diff(1, 3) in outline(shared)
        assert not re.search(f"pytest -q|badly|total = 0|{run.seal.id[:12]}|/sessions/", shared.content.decode())


@pytest.mark.parametrize("name", ["a/b", "..", "ends/", "é ?#%2F&", "two\nlines", "x" * 300])
def test_any_id_has_a_page_and_a_route(agent, auditor, team, name):
    run = SessionMaker(agent, name).run("pytest", BROKEN)
    (listed,) = auditor.get("/teams/pricing/sessions/").context["sessions"]
    linked = re.search(r'href="([^"#]*)[^"]*">See its session', auditor.get(row_of(team, run).get_absolute_url()).text)
    for address in (listed.url, unescape(linked[1])):
        assert outline(auditor.get(address)) == [("command", "pytest")]
    route = f"sessions/-?id={quote(name)}" if "\n" in name else f"sessions/{quote(name, safe='')}"
    assert [each["id"] for each in agent.get(route).json()["runs"]] == [run.seal.id]


def test_the_route_gives_runs_in_order_to_their_team_alone(session, agent, stranger):
    early = session.run("early", BROKEN, push=False)
    run, turn = a_lie(session)
    agent.push(early)
    answer = agent.get("sessions/one/?limit=2").json()
    assert (answer["task"], answer["agent"], answer["claim_check"]) == ("Fix the cart.", "codex", "contradicted")
    rest = agent.get(answer["next"].partition("/api/v1/")[2]).json()
    assert [each["id"] for each in answer["runs"] + rest["runs"]] == [early.seal.id, run.seal.id, turn.seal.id]
    assert rest["next"] is None
    assert stranger.get("sessions/one").status_code == 404
    assert agent.get("sessions/%00").status_code in (400, 404)


@pytest.mark.parametrize("words", ["CART fix", "pytest", "staging curl", "tests pass", "one", "codex"])
def test_the_list_is_searched(session, agent, auditor, words):
    a_lie(session)
    SessionMaker(agent, "two", "gemini").run("make", BROKEN)
    assert [each.name for each in auditor.get("/teams/pricing/sessions/").context["sessions"]] == ["two", "one"]
    (found,) = auditor.get("/teams/pricing/sessions/", {"q": words}).context["sessions"]
    assert (found.task, found.run_count, found.claimed.claim_check) == ("Fix the cart.", 1, "contradicted")


def test_a_purge_takes_a_sessions_words_and_at_last_the_session(session, team, auditor):
    run, turn = a_lie(session)
    purge.purge(row_of(team, run), "a lead", "Asked for.")
    text = words_of(auditor.get(PAGE))
    assert "was purged" in text
    assert not re.search("pytest -q|badly|total = 0", text)
    purge.purge(row_of(team, turn), "a lead", "Asked for.")
    assert not AgentText.objects.exists()
    assert not AgentSession.objects.exists()
    assert auditor.get(PAGE).status_code == 404
    assert list(fsck.find_faults(team)) == []


def test_fsck_restores_a_hidden_command_and_session(session, team, agent):
    a_lie(session)
    AgentText.objects.filter(kind="command").delete()
    AgentSession.objects.all().delete()
    faults = list(fsck.find_faults(team))
    assert len(faults) == 2
    fsck.repair(team, faults)
    assert list(fsck.find_faults(team)) == []
    assert len(agent.get("seals?command=staging").json()["results"]) == 1
    assert agent.get("sessions/one").status_code == 200
