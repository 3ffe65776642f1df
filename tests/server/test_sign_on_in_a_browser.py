"""From an empty server to a team whose lead signs in with SSO, and then to passwords switched off."""

import pytest
from playwright.sync_api import expect

from tests.services import oidc
from tests.services.browser import browsing, log_in, serious_findings
from tests.services.deployment import Deployment, idle
from tests.services.processes import free_ports


def sign_in(page, subject):
    page.get_by_role("link", name="Sign in with SSO").click()
    page.get_by_label("Person").fill(subject)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Log out").wait_for()


@pytest.mark.needs("chromium")
def test_an_admin_makes_a_team_whose_leads_sign_in_with_sso(tmp_path):
    url = f"http://127.0.0.1:{free_ports(1)[0]}"
    (tmp_path / "provider").mkdir()
    with oidc.provider(tmp_path / "provider", url) as provider, browsing(url, also=provider.issuer) as page:
        provider.knows(s1={"preferred_username": "ana", "groups": ["pricing-leads"]})
        settings = {"SEALCASE_OIDC_ISSUER": f"{provider.issuer}/", "SEALCASE_OIDC_CLIENT_ID": "sealcase"}
        assert "also needs SEALCASE_OIDC_CLIENT_SECRET" in idle(tmp_path, **settings)._run(["check"], "").stderr
        settings |= {"SEALCASE_OIDC_CLIENT_SECRET": "a secret of no value", "SEALCASE_WEB_WORKERS": "1"}
        offline = idle(tmp_path, **settings)
        server = Deployment(url, tmp_path, offline.variables, offline.programs)
        server.manage("create_user", "root", "--admin", "--password-stdin", stdin="a long phrase")
        with server.serve():
            log_in(page, "root", "a long phrase")
            page.get_by_role("link", name="make a team").click()
            assert serious_findings(page) == []
            page.get_by_label("Short name").fill("pricing")
            page.get_by_label("Leads' group").fill("pricing-leads")
            page.get_by_role("button", name="Make the team").click()
            expect(page.get_by_role("row", name="pricing")).to_contain_text("group pricing-leads")

        server.variables["SEALCASE_SSO_ONLY"] = "1"
        with server.serve():
            page.goto("/teams/pricing/settings/members/")
            expect(page.get_by_role("heading", name="Log in")).to_be_visible()
            expect(page.get_by_label("Password")).to_have_count(0)
            assert serious_findings(page) == []
            token = next(cookie["value"] for cookie in page.context.cookies() if cookie["name"] == "sealcase_csrf")
            form = {"username": "root", "password": "a long phrase", "csrfmiddlewaretoken": token}
            assert "Passwords are switched off" in page.request.post("/login/", form=form).text()
            sign_in(page, "s1")
            expect(page.get_by_role("row", name="ana")).to_contain_text("through the group pricing-leads")

            provider.knows(s1={"groups": []})
            page.get_by_role("button", name="Log out").click()
            page.get_by_role("link", name="Sign in with SSO").click()
            expect(page.locator("main")).to_contain_text("You are in no team")
