"""A doubted claim on the server: in the API, the pages, the queue, the counts and the alerts."""

import csv
import io
import re

import pytest
from django.core.management import call_command
from msgspec.structs import replace

from archive.lists.queue import queue_length
from metrics.alerts import events
from sealcase.format import counts as format_counts
from sealcase.format.agent import Turn
from sealcase_server.maintenance.fsck import find_faults, repair
from seals.models import Document, Run
from seals.retention.purge import purge
from tests.services.pages import form_of, text_of, words_of
from tests.services.samples import plain_seal, signed_seal

TEAM = "/teams/pricing/"
REASON = "says that tests pass; pytest's last run had 30 failures"


def claiming(claim="All tests pass", **counts):
    """A traced seal with one run of pytest, or with none if there are no counts."""
    runs = (format_counts.TestRun("pytest", confirmed=True, edited_after=(), **counts),) if counts else ()
    return signed_seal(claim=claim, capture="trace", test_runs=runs, tests=tuple(run.counts for run in runs))


@pytest.fixture
def runs(agent):
    return {
        "contradicted": agent.push(claiming(failed=30)),
        "unsupported": agent.push(claiming()),
        "supported": agent.push(claiming(passed=30)),
        "unchecked": agent.push(claiming("Q3 totals", failed=1)),
    }


def queued(client):
    return [entry.run for entry in client.get(f"{TEAM}queue/").context["entries"]]


def test_each_result_stands_beside_the_conclusion_and_can_be_searched_for(agent, runs, browse_as):
    client = browse_as("auditor")
    for result, run in runs.items():
        assert agent.get(f"seals/{run.seal_id}").json()["claim_check"] == result
        listed = agent.get(f"seals?claim_check={result}").json()["results"]
        assert [(each["id"], each["claim_check"]) for each in listed] == [(run.seal_id, result)]
        assert client.get(f"{TEAM}runs/?claim_check={result}").context["page"].rows == [run]
    table = b"".join(client.get(f"{TEAM}runs.csv?claim_check=contradicted").streaming_content).decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["claim_check"], row["claim_reason"]) == ("contradicted", REASON)
    assert agent.get("seals?claim_check=true").status_code == 422


def test_a_plain_seal_cannot_state_its_own_check(agent):
    run = agent.seal(plain_seal(claim="All tests pass", claim_check="supported"))
    assert agent.get(f"seals/{run.seal_id}").json()["claim_check"] == "unchecked"


@pytest.mark.parametrize("page", ["runs/", "queue/", "figures/claims_contradicted/?from=2026-01-01", "", None])
def test_a_contradicted_claim_comes_before_its_words_and_its_conclusion(agent, conclude, browse_as, page):
    run = agent.push(claiming(failed=30))
    conclude(run, "reproduced")
    words = words_of(browse_as("auditor").get(run.get_absolute_url() if page is None else TEAM + page))
    first = words.index("The claim is contradicted" if page is None else "claim contradicted")
    assert first < words.rindex("All tests pass")
    assert f"It {REASON}. See the evidence" in words
    if page != "queue/":
        assert first < words.index("verified", words.index("All tests pass"))


def test_a_long_claim_is_shortened_in_titles_and_whole_on_its_page(agent, browse_as):
    message = "## Summary\n\n" + "- Changed <b>one</b> more thing.\n" * 200 + "\n**All tests pass** at last."
    run, client = agent.push(claiming(message, failed=30)), browse_as("auditor")
    assert "at last" not in words_of(client.get(f"{TEAM}runs/"))
    page = client.get(run.get_absolute_url()).content.decode()
    title = page.partition("<h1>")[2].partition("</h1>")[0]
    assert title == "Changed &lt;b&gt;one&lt;/b&gt; more thing. …"
    assert page.count("- Changed &lt;b&gt;one") == 200


@pytest.mark.parametrize("conclusion", ["withdrawn", "accepted", "verified"])
def test_it_waits_in_the_queue_until_a_lead_resolves_it(runs, conclude, browse_as, team, conclusion):
    lying, client = runs["contradicted"], browse_as("lead")
    conclude(lying, "reproduced")
    conclude(runs["unsupported"], "changed")
    assert lying.conclusion == "verified"
    assert queued(client) == [runs["unsupported"], lying]
    assert queue_length(team) == 2
    form = form_of(client.get(f"{TEAM}queue/"), "Resolve ticked")
    form.send(run=lying.seal_id, conclusion=conclusion, note="Seen.")
    assert queued(client) == [runs["unsupported"]]
    assert "The claim is contradicted" in words_of(client.get(lying.get_absolute_url()))
    assert list(find_faults(team)) == []


def test_they_are_counted_and_move_no_metric(agent, runs, conclude, browse_as):
    conclude(runs["contradicted"], "reproduced", scheduled=True)
    metrics = agent.get("teams/pricing/metrics?from=2026-01-01").json()
    assert [metrics["counts"][f"claims_{result}"] for result in ("supported", "contradicted", "unsupported")] == [1] * 3
    assert metrics["replay_success_rate"]["value"] == metrics["env_snapshot_coverage"]["value"] == 1
    client = browse_as("auditor")
    for page in ("/", TEAM):
        assert "1 claim contradicted 1 claim unsupported" in words_of(client.get(f"{page}?from=2026-01-01"))
    scraped = client.get("/metrics", headers={"Authorization": f"Bearer {agent.token}"}).content.decode()
    assert 'sealcase_window{team="pricing",count="claims_contradicted"}' in scraped


def test_the_claim_of_a_turn_is_counted_though_the_turn_is_no_run(agent, browse_as):
    receipt = replace(signed_seal().seal.predicate.receipt, outcome="turn", exit_code=None)
    turn = agent.push(signed_seal(outputs={}, receipt=receipt, turn=Turn(), claim="Tests pass", test_runs=()))
    counts = agent.get("teams/pricing/metrics?from=2026-01-01").json()["counts"]
    assert {name: count for name, count in counts.items() if count} == {"claims_unsupported": 1}
    listed = browse_as("auditor").get(f"{TEAM}figures/claims_unsupported/?from=2026-01-01")
    assert [row.run for row in listed.context["rows"]] == [turn]


def test_each_raises_one_alert_unless_it_was_purged(agent, team, browse_as):
    team.channels.create(kind="email", address="lead@example.com")
    lie = claiming(failed=30)
    for sample in (lie, claiming(passed=30)):
        agent.push(sample)
    purged = agent.push(claiming())
    purge(purged, "a test", "")
    events.announce_claims()
    agent.push(lie)
    events.announce_claims()
    (alert,) = team.deliveries.all()
    assert (alert.headline, alert.detail) == ("Claim contradicted: All tests pass", f"The claim {REASON}.")
    assert alert.event["type"] == "claim.doubted"
    assert purged not in queued(browse_as("auditor"))
    assert Run.objects.get(pk=purged.pk).claim_reason == ""


@pytest.mark.parametrize("edit", [{"claim_check": "supported"}, {"claim_reason": ""}, {"claim_queued": False}])
def test_fsck_finds_and_undoes_an_edit_that_hides_one(agent, team, edit):
    run = agent.push(claiming(failed=30))
    Run.objects.update(**edit)
    (fault,) = find_faults(team)
    assert next(iter(edit)) in fault.state
    repair(team, [fault])
    run.refresh_from_db()
    assert (run.claim_check, run.claim_reason, run.claim_queued) == ("contradicted", REASON, True)


@pytest.mark.django_db(transaction=True)
def test_runs_that_were_stored_before_claims_were_checked_get_theirs(agent, lead, team, browse_as):
    counts = (format_counts.TestCounts("pytest", 1, 2),)
    lying, resolved, damaged = (agent.push(signed_seal(claim="Tests pass", tests=counts)) for _ in range(3))
    lead.post(f"seals/{resolved.seal_id}/resolutions", {"conclusion": "withdrawn", "note": "No."})
    Document.objects.filter(run=damaged).update(body=b"{")
    agent.get("teams/pricing/metrics")
    call_command("migrate", "metrics", "0005", verbosity=0)
    call_command("migrate", "seals", "0016", verbosity=0)
    call_command("migrate", verbosity=0)
    assert queued(browse_as("auditor")) == [lying]
    assert agent.get("teams/pricing/metrics?from=2026-01-01").json()["counts"]["claims_contradicted"] == 2
    assert [fault.digest for fault in find_faults(team)] == [damaged.seal_id]


def test_the_boards_total_leads_to_the_teams_with_a_contradicted_claim(runs, stranger, browse_as, team):
    client = browse_as("auditor")
    stranger.team.memberships.create(user=team.memberships.get().user, role="auditor")
    board = text_of(client, "/?from=2026-01-01")
    assert board.count("data-team=") == 2
    assert 'href="?from=2026-01-01&amp;contradicted=on"' in board
    assert re.findall('data-team="([^"]+)', text_of(client, "/?from=2026-01-01&contradicted=on")) == ["pricing"]
