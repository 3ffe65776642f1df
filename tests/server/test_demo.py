import json
import re
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from sealcase.format.digest import digest_of
from tests.services.browser import another_visitor, browsing, log_in, serious_findings
from tests.services.deployment import PROGRAMS, Caller, Deployment, need_sandbox
from tests.services.processes import clean_environment, free_ports, wait_for

PRICING = {
    "Q3 revenue is 48,310.00": "verified",
    "Q2 revenue is 39,905.50": "verified",
    "The audit sample is representative": "needs_reverification",
    "Q2 revenue is 36,713.06 in euros": "needs_reverification",
    "Q3 revenue is 44,445.20 in euros": "needs_reverification",
    "Q3 is within its budget in euros": "verified",
}
Q3_IN_EUROS = b"region,euros\r\nnorth,19320.00\r\nsouth,6725.43\r\nwest,18399.77\r\n"


@contextmanager
def demo(folder, *options, until="Ctrl-C", **variables):
    """Yield what the demo printed: a caller with its token, and its password."""
    (port,) = free_ports(1)
    variables = clean_environment(folder / "home", SEALCASE_WEB_WORKERS="1", **variables)
    server, log = Deployment(f"http://127.0.0.1:{port}", folder, variables, PROGRAMS), folder / "demo.log"
    with server.process("demo", "--port", port, *options, ready=lambda: "Ctrl-C" in log.read_text()):
        wait_for(lambda: until in log.read_text(), "the demo to fill", seconds=1200)
        token, password = (re.search(rf"{name}(\w+)", log.read_text())[1] for name in ("TOKEN=", "Password: "))
        yield Caller(server, "pricing", token), password


def conclusions(caller):
    return {run["claim"]: run["conclusion"] for run in caller.get("seals")["results"]}


def sealcase(server, *words):
    """The client, on a machine that has no seal, and a token that is of no use here."""
    variables = server.variables | {"SEALCASE_TOKEN": "for-another-server"}
    done = subprocess.run([PROGRAMS / "sealcase", *words], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def an_auditor_goes_from_a_hash_to_a_bundle_that_verifies(page, folder, server):
    page.goto("/teams/pricing/settings/members/")
    page.get_by_label("Name").fill("audit")
    page.get_by_label("Password").fill("a long phrase")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_role("status")).to_have_text("audit is now auditor.")
    with another_visitor(page, server.url) as page:
        log_in(page, "audit", "a long phrase")
        page.goto("/teams/pricing/")
        page.get_by_label("Search the runs").fill(digest_of(Q3_IN_EUROS))
        page.keyboard.press("Enter")
        expect(page.locator("td .status.busy")).to_have_text(["read this file", "made this file"])
        assert serious_findings(page) == []
        page.get_by_role("link", name="Q3 is within").click()
        expect(page.locator(".answer")).to_contain_text("It used a doubtful artifact")
        expect(page.locator(".ink-green").first).to_have_text("holds")
        assert serious_findings(page) == []
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the bundle").click()
        download.value.save_as(folder / "run.sealcase")
        log_key = page.locator("#proof pre").first.text_content().split()[-1]
    checked = sealcase(server, "verify", folder / "run.sealcase", "--log-key", log_key)
    assert {"signature", "files", "log", "reruns"} <= set(re.findall(r"(\w+) +proven", checked))


def a_share_link_reruns_elsewhere(page, server):
    page.goto("/teams/agents/runs/")
    page.get_by_role("link", name="The agent removed").click()
    page.get_by_text("Share with a link").click()
    page.get_by_role("button", name="Make the link").click()
    link = page.locator(".secret").text_content()
    with another_visitor(page, server.url) as guest:
        guest.goto(link)
        guest.get_by_role("link", name="step by step").click()
        expect(guest.locator("#step-2")).to_contain_text("delete_file")
        expect(guest.locator("main")).not_to_contain_text("Fork of")
    assert json.loads(sealcase(server, "rerun", link, "--json"))["verdict"] == "reproduced"


@pytest.mark.needs("chromium")
def test_the_demo_shows_real_runs_to_leads_auditors_and_guests(tmp_path):
    need_sandbox()
    with demo(tmp_path, "--brief") as (caller, password), browsing(caller.server.url) as page:
        assert conclusions(caller) == PRICING
        log_in(page, "demo", password)
        pricing = page.locator("[data-team=pricing]")
        expect(pricing.locator(".figure")).to_have_text(["50.0%", "50.0%", "100%", "0%"])
        page.get_by_role("link", name="EUR_RATE changed 2 results").click()
        page.get_by_role("link", name="Q3 revenue is 44,445.20").click()
        expect(page.locator(".lineage")).to_contain_text(re.compile("made by Q3 revenue.*read by Q3 is within", re.S))
        page.get_by_role("button", name="Rerun now").click()
        expect(page.locator("h1")).to_contain_text("changed")
        expect(page.locator(".diff")).to_contain_text("19320.00 -> 19950.00")
        an_auditor_goes_from_a_hash_to_a_bundle_that_verifies(page, tmp_path, caller.server)
        a_share_link_reruns_elsewhere(page, caller.server)
        page.goto("/teams/checkout/")
        expect(page.get_by_role("row", name="Rounding is fixed")).to_contain_text(re.compile(r"verified\s+exit 1"))
        page.goto("/teams/agents/runs/")
        page.get_by_role("link", name="The agent removed").click()
        expect(page.locator("main")).to_contain_text(
            re.compile(r"reproduced.*app/auth\.py\s+deleted\s+step 2", re.DOTALL)
        )
        page.goto(f"{page.url}recording/")
        expect(page.locator(".notice")).to_contain_text("is scripted")
        page.get_by_role("link", name="Fork of").click()
        expect(page.locator("#parent-step-2")).to_contain_text('delete_file({"path":"auth.py"})')
        expect(page.locator("#step-2")).to_contain_text('delete_file({"path":"auth.py.bak"})')


@pytest.mark.needs("chromium")
def test_the_demo_fills_a_month_and_two_sessions_that_fsck_finds_sound(tmp_path):
    need_sandbox()
    with demo(tmp_path, until="The month is complete") as (caller, password):
        runs = caller.get("seals")["results"]
        by_age = caller.get("teams/pricing/metrics?days=30")["by_age"]
        with browsing(caller.server.url) as page:
            log_in(page, "demo", password)
            expect(page.locator(".demo-banner")).to_contain_text("spread over 30 days")
            page.goto("/teams/agents/runs/?model=scripted-hasty")
            expect(page.get_by_role("link", name="python -m unittest")).to_have_count(2)
            page.goto("/teams/agents/sessions/")
            expect(page.get_by_role("row", name="Half a cent")).to_contain_text("supported")
            page.get_by_role("link", name="Make the rounding test pass").click()
            expect(page.locator(".doubted-claim")).to_contain_text("contradicted")
            expect(page.locator(".diff")).to_contain_text("+    return round(sum(prices) * (1 - discount), 1)")
            assert serious_findings(page) == []
    assert len({run["day"] for run in runs}) == 14
    assert {run["source"]["branch"] for run in runs} == {"main", "euros"}
    rates = [(age["days"], age["replay_success_rate"]) for age in by_age]
    assert [(days, rate["numerator"], rate["denominator"]) for days, rate in rates] == [
        (0, 10, 14),
        (1, 10, 14),
        (14, 5, 8),
    ]
    variables = caller.server.variables
    variables |= {"SEALCASE_DATA_DIR": str(next(tmp_path.rglob("is-demo")).parent)}
    checked = subprocess.run([PROGRAMS / "sealcase-server", "fsck"], env=variables, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_without_a_sandbox_the_demo_reruns_its_own_examples_and_nothing_else(tmp_path):
    refusing = tmp_path / "bin" / "bwrap"
    refusing.parent.mkdir()
    refusing.write_text("#!/bin/sh\necho 'No permissions to create a new namespace' >&2\nexit 1\n")
    refusing.chmod(0o755)
    of_a_real_server = {"SEALCASE_S3_BUCKET": "evidence", "SEALCASE_S3_ENCRYPTION": "AES256"}
    with demo(tmp_path, "--brief", PATH=f"{refusing.parent}:/usr/bin:/bin", **of_a_real_server) as (caller, _):
        assert conclusions(caller) == PRICING
        seal_id = caller.post_job(f"touch {tmp_path}/ran; echo out > out.txt")
        caller.latest_rerun(seal_id, "queued")
        caller.call("POST", f"seals/{seal_id}/reruns")
        asked = caller.latest_rerun(seal_id)
        assert (asked["verdict"], asked["causes"][0]["subject"]) == ("error", "sandbox")
        assert [report["state"] for report in caller.get(f"seals/{seal_id}/reruns")["results"]] == ["done", "queued"]
    assert not (tmp_path / "ran").exists()
