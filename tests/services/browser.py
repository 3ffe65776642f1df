"""Chromium, watching for what no page may do: log an error, or ask another host for anything."""

from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.services.programs import need

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

# A busy machine takes longer than the default five seconds to load Plotly.
expect.set_options(timeout=60_000)


@contextmanager
def browsing(url, **context):
    """Yield a page whose addresses are relative to `url`. `context` goes to Playwright's `new_context`.

    With `refusals`, a page may come with a status of 4xx, which Chromium logs as an error. `also` is one more
    address that may be asked.
    """
    chromium = need("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=_QUIET) as browser,
        _watched(browser, url, **context) as page,
    ):
        yield page


def another_visitor(page, url):
    """A page in the same browser, with no cookies."""
    return _watched(page.context.browser, url)


@contextmanager
def _watched(browser, url, refusals=False, also=None, **context):
    faults = []
    page = browser.new_context(base_url=url, **context).new_page()
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on(
        "request",
        lambda request: request.url.startswith((url, also or url)) or faults.append(f"asked for {request.url}"),
    )
    yield page
    assert [fault for fault in faults if not (refusals and "responded with a status of 4" in fault)] == []


def serious_findings(page):
    """What axe-core rates serious or critical."""
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    return [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]


def log_in(page, name, password):
    page.goto("/")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("heading", name="Board").wait_for()
