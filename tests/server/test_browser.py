import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from sealcase.format.report import Cause, Output
from tests.services.browser import browsing, log_in, serious_findings

PANDAS = Cause("environment", "pandas", "2.2.3 was sealed, 2.3.0 ran")
DIFFERENCE = Output("out.txt", "changed", "a" * 64, "b" * 64, "@@ -1 +1 @@\n-total,10\n+total,11\n")


def findings(page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    return serious_findings(page)


@pytest.mark.needs("chromium")
def test_a_lead_goes_from_a_falling_figure_to_a_resolution(live_server, agent, conclude, clock, monkeypatch):
    agent.team.memberships.create(user=User.objects.create_user("lead", password="a phrase"), role="lead")
    agent.team.rerun_days = [0]
    agent.team.save()
    today = clock.now
    for days_ago, verdict in ((40, "reproduced"), (2, "reproduced"), (1, "changed"), (0, "changed")):
        clock.now = today
        clock.advance(days=-days_ago)
        found = {"causes": (PANDAS,), "outputs": (DIFFERENCE,)} if verdict == "changed" else {}
        conclude(agent.whole_run(claim=f"The totals of day {days_ago}"), verdict, scheduled=True, **found)
    monkeypatch.undo()
    with browsing(live_server.url) as page:
        log_in(page, "lead", "a phrase")
        falling = page.locator("[data-metric=replay_success_rate]")
        expect(falling).to_contain_text("▼ 66.7 pts")
        expect(falling.locator(".trend .point")).to_have_count(3)
        assert findings(page, "light", 1280) == []
        falling.get_by_role("link", name="33.3%").click()
        page.get_by_role("link", name="pandas 2.3.0 changed 2 results").click()
        expect(page.locator("main .notice")).to_contain_text("Another version was sealed")
        assert findings(page, "dark", 375) == []
        page.get_by_role("link", name="The totals of day 1").click()
        expect(page.locator(".diff .added")).to_have_text("+total,11")
        assert findings(page, "dark", 375) == []
        page.get_by_label("Note").fill("pandas rounds halves to even now.")
        page.get_by_role("button", name="Resolve").click()
        expect(page.get_by_role("status")).to_have_text("The run is now accepted.")
        page.get_by_role("link", name="Queue 1").click()
        assert findings(page, "light", 1280) == []
        page.get_by_label("All on this page").check()
        page.get_by_label("Note").fill("The same.")
        page.get_by_role("button", name="Resolve ticked").click()
        expect(page.locator(".empty")).to_contain_text("Nothing waits for a lead")
