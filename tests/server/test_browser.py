import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from sealcase.format.report import Cause, Output
from teams.models import Team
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


@pytest.mark.needs("chromium")
def test_a_person_in_many_teams_switches_by_typing_and_sees_which_agent_holds(live_server, agent, conclude):
    user = User.objects.create_user("lead", password="a phrase")
    for team in (agent.team, *(Team.objects.create(slug=f"t{number}", name=f"Shop {number}") for number in range(30))):
        team.memberships.create(user=user, role="lead")
    for name, verdict in (("codex", "reproduced"), ("gemini", "changed")):
        conclude(agent.whole_run(session={"agent": name}), verdict, scheduled=True)
    with browsing(live_server.url) as page:
        log_in(page, "lead", "a phrase")
        page.locator(".switcher summary").click()
        expect(page.locator(".switcher li")).to_have_count(31)
        assert findings(page, "dark", 375) == []
        page.keyboard.type("PRIC")
        expect(page.locator(".switcher li")).to_have_text(["pricing"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("[data-breakdown=agent] tbody tr").first).to_contain_text("codex")
        assert findings(page, "light", 375) == []
        page.get_by_role("link", name="gemini").click()
        expect(page.locator("[data-metric=replay_success_rate] .figure")).to_have_text("0%")
        page.get_by_role("link", name="agent gemini").click()
        expect(page.locator("[data-metric=replay_success_rate] .figure")).to_have_text("50.0%")


@pytest.fixture
def lead_page(live_server, agent):
    agent.team.memberships.create(user=User.objects.create_user("lead", password="a phrase"), role="lead")
    with pytest.MonkeyPatch.context() as patch, browsing(live_server.url, refusals=True) as page:
        # Playwright keeps an event loop running in this thread, which Django would take for an async view.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        log_in(page, "lead", "a phrase")
        yield page


@pytest.mark.needs("chromium")
def test_enter_in_the_switcher_opens_the_only_team_that_matches(lead_page):
    lead_page.locator(".switcher summary").click()
    lead_page.get_by_label("Find a team").fill("pric")
    with lead_page.expect_navigation():
        lead_page.keyboard.press("Enter")
    assert lead_page.url.endswith("/teams/pricing/")


@pytest.mark.needs("chromium")
def test_pages_update_by_themselves_but_never_under_a_leads_hands(lead_page, agent, conclude):
    page = lead_page
    page.goto("/teams/pricing/")
    expect(page.get_by_role("heading", name="Seal the first run")).to_be_visible()
    run = agent.whole_run(claim="Q3 totals")
    page.get_by_role("link", name="Q3 totals").click()
    expect(page.locator(".answer")).to_contain_text("It has not been rerun yet")
    conclude(run, "reproduced")
    expect(page.locator(".answer")).to_contain_text("It reruns the same way")
    page.get_by_role("link", name="Queue").click()
    conclude(run, "changed", outputs=(DIFFERENCE,))
    expect(page.get_by_role("link", name="Queue 1")).to_be_visible()
    page.get_by_label("All on this page").check()
    page.get_by_label("Note").fill("Only rounding.")
    conclude(run, "failed", exit_code=3)
    expect(page.get_by_text("This page has changed")).to_be_visible()
    expect(page.locator("article")).not_to_contain_text("Exit 3")
    page.get_by_role("button", name="Resolve ticked").click()
    expect(page.locator("#refusal")).to_contain_text("Q3 totals: This run was rerun or resolved after you read it")
    expect(page.locator("article")).to_contain_text("Exit 3; 0 was sealed")
    expect(page.get_by_label("Note")).to_have_value("Only rounding.")
    assert page.url.endswith("/teams/pricing/queue/")
    assert findings(page, "dark", 375) == []
    page.get_by_role("button", name="Resolve ticked").click()
    expect(page.get_by_role("status")).to_have_text("1 run is now accepted.")


@pytest.mark.needs("chromium")
def test_a_token_is_made_once_and_a_removed_lead_cannot_go_back(lead_page, agent):
    page, team = lead_page, agent.team
    run = agent.whole_run(claim="A confidential claim")
    page.goto("/teams/pricing/settings/tokens/")
    page.get_by_label("Name").fill("ci")
    page.get_by_role("button", name="Make it").dblclick()
    expect(page.locator(".secret")).to_contain_text("sealcase_")
    page.reload()
    page.get_by_role("row", name="ci").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("heading", name="Revoke the agent token ci?")).to_be_visible()
    assert findings(page, "light", 1280) == []
    page.get_by_role("link", name="Cancel").click()
    assert [token.state for token in team.tokens.filter(name="ci")] == ["active"]
    page.goto(run.get_absolute_url())
    page.get_by_role("link", name="Board").click()
    page.get_by_role("heading", name="Board").wait_for()
    team.memberships.all().delete()
    page.go_back()
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    assert "confidential" not in page.content()
