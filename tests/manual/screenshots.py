"""Renews the manual's pictures from a new demo: `python -m tests.manual.screenshots`."""

import tempfile
from pathlib import Path

from tests.manual.pages import CHECKOUT
from tests.server.test_demo import demo
from tests.services.browser import browsing, log_in

IMAGES = CHECKOUT / "docs/images"
WIDTH = 1200


def take(page, name, height):
    page.wait_for_load_state("networkidle")
    page.screenshot(path=IMAGES / name, full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def take_all(url, password):
    with browsing(url, viewport={"width": WIDTH, "height": 1000}) as page:
        log_in(page, "demo", password)
        page.locator(".js-plotly-plot").first.wait_for()
        take(page, "board.png", 900)

        page.goto("/teams/pricing/runs/")
        page.get_by_role("link", name="Q3 revenue is 48,310.00").click()
        take(page, "run.png", 760)

        page.goto("/teams/agents/sessions/")
        page.get_by_role("link", name="Make the rounding test pass").click()
        take(page, "session.png", 900)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, demo(Path(folder), until="The month is complete") as (caller, secret):
        take_all(caller.server.url, secret)
