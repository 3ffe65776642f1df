"""Renews the manual's pictures from a new demo: `uv run --with pillow python -m tests.manual.screenshots`."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.manual.pages import CHECKOUT
from tests.server.test_demo import demo
from tests.services.browser import browsing, log_in

IMAGES = CHECKOUT / "docs/images"
WIDTH = 1200


def take(page, name, last_part):
    """Saves the page from its top to the end of the last element that matches `last_part`."""
    page.wait_for_load_state("networkidle")
    box = page.locator(last_part).last.bounding_box()
    picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture = picture.crop((0, 0, WIDTH, min(picture.height, box["y"] + box["height"] + 14)))
    # A palette makes the file about a third as large.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(IMAGES / name, optimize=True)


def take_all(url, password):
    with browsing(url, viewport={"width": WIDTH, "height": 1000}) as page:
        log_in(page, "demo", password)
        page.locator(".js-plotly-plot").first.wait_for()
        take(page, "board.png", "[data-team]")

        page.goto("/teams/pricing/runs/")
        page.get_by_role("link", name="Q3 revenue is 48,310.00").click()
        take(page, "run.png", ".lineage")

        page.goto("/teams/agents/sessions/")
        page.get_by_role("link", name="Make the rounding test pass").click()
        take(page, "session.png", "main")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, demo(Path(folder), until="The month is complete") as (caller, secret):
        take_all(caller.server.url, secret)
