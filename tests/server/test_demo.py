import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from sealcase.format.digest import digest_of
from tests.services.browser import browsing, log_in
from tests.services.deployment import PROGRAMS, Caller, Deployment, need_sandbox
from tests.services.processes import clean_environment, free_ports
from tests.services.samples import plain_seal

PRICING = {
    "Q3 revenue is 48,310.00": "verified",
    "Q2 revenue is 39,905.50": "verified",
    "The audit sample is representative": "needs_reverification",
    "No order is listed twice": "verified",
}


@contextmanager
def demo(folder, **variables):
    """Yield what the demo printed: a caller with its token, and its password."""
    (port,) = free_ports(1)
    variables = clean_environment(folder / "home", SEALCASE_WEB_WORKERS="1", **variables)
    server, log = Deployment(f"http://127.0.0.1:{port}", folder, variables, PROGRAMS), folder / "demo.log"
    with server.process("demo", "--port", port, ready=lambda: "Ctrl-C" in log.read_text()):
        token, password = (re.search(rf"{name}(\w+)", log.read_text())[1] for name in ("TOKEN=", "Password: "))
        yield Caller(server, "pricing", token), password


def conclusions(caller):
    return {run["claim"]: run["conclusion"] for run in caller.get("seals")["results"]}


@pytest.mark.needs("chromium")
def test_a_lead_goes_from_the_board_to_a_resolution(tmp_path):
    need_sandbox()
    with demo(tmp_path) as (caller, password), browsing(caller.server.url) as page:
        assert conclusions(caller) == PRICING
        log_in(page, "demo", password)
        pricing = page.locator("[data-team=pricing]")
        expect(pricing.locator(".figure")).to_have_text(["75.0%", "25.0%", "100%", "0%"])
        expect(pricing.locator(".trend .point").first).to_be_visible()
        pricing.get_by_role("link", name="needs re-verification").click()
        page.get_by_role("link", name="The audit sample").click()
        expect(page.locator(".causes")).to_contain_text("nondeterminism")
        page.get_by_role("button", name="Rerun now").click()
        expect(page.locator("h1")).to_contain_text("changed")
        expect(page.locator(".diff")).to_contain_text("lot")
        page.get_by_role("link", name="The audit sample").click()
        page.get_by_label("Conclusion").select_option("accepted")
        page.get_by_label("Note").fill("Any draw will do.")
        page.get_by_role("button", name="Resolve").click()
        expect(page.get_by_role("status")).to_have_text("The run is now accepted.")
        page.goto("/teams/checkout/")
        expect(page.get_by_role("row", name="Rounding is fixed")).to_contain_text(re.compile(r"verified\s+exit 1"))
        page.goto("/teams/agents/runs/")
        page.get_by_role("link", name="The agent removed").click()
        expect(page.locator("main")).to_contain_text(re.compile(r"reproduced.*app/auth\.py\s+deleted", re.DOTALL))
        page.goto(f"{page.url}recording/")
        expect(page.locator(".notice")).to_contain_text("is scripted")
        page.get_by_role("link", name="Fork of").click()
        expect(page.locator("#parent-step-2")).to_contain_text('delete_file({"path":"auth.py"})')
        expect(page.locator("#step-2")).to_contain_text('delete_file({"path":"auth.py.bak"})')


def test_without_a_sandbox_the_demo_reruns_its_own_examples_and_nothing_else(tmp_path):
    refusing = tmp_path / "bin" / "bwrap"
    refusing.parent.mkdir()
    refusing.write_text("#!/bin/sh\necho 'No permissions to create a new namespace' >&2\nexit 1\n")
    refusing.chmod(0o755)
    with demo(tmp_path, PATH=f"{refusing.parent}:/usr/bin:/bin") as (caller, _):
        assert conclusions(caller) == PRICING
        files = {"job.sh": f"touch {tmp_path}/ran; echo out > out.txt".encode()}
        for data in (*files.values(), b"out\n"):
            caller.call("PUT", f"blobs/{digest_of(data)}", data)
        seal_id = caller.call("POST", "seals", plain_seal(files))[1]["id"]
        caller.latest_rerun(seal_id, "queued")
        caller.call("POST", f"seals/{seal_id}/reruns")
        asked = caller.latest_rerun(seal_id)
        assert (asked["verdict"], asked["causes"][0]["subject"]) == ("error", "sandbox")
        assert [report["state"] for report in caller.get(f"seals/{seal_id}/reruns")["results"]] == ["done", "queued"]
    assert not (tmp_path / "ran").exists()
