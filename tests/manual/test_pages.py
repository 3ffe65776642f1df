"""What can be checked of the manual without running it."""

import ast
import re

import pytest

from tests.manual.pages import CHECKOUT, NOT_RUN, code, first_line_not_printed, steps

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
FOLLOWED = re.findall(
    r'reader\.open\("(.*)"\)',
    (CHECKOUT / "tests/manual/test_tasks.py").read_text() + (CHECKOUT / "tests/agents/test_manual.py").read_text(),
)


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors_of(path)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_page_holds_a_merge_conflict(page):
    assert "<<<<<<<" not in page.read_text()


def test_a_test_follows_every_task_page():
    listed = re.findall(r"^\| \[[^]]*\]\((docs/[\w-]+\.md)\) \|", (CHECKOUT / "README.md").read_text(), re.MULTILINE)
    with_commands = [page for page in ("README.md", *listed) if code(page, "sh")]
    assert sorted(with_commands) == sorted(FOLLOWED)
    assert all(steps(page) for page in FOLLOWED)


@pytest.mark.parametrize("start", NOT_RUN)
def test_a_block_that_is_not_run_still_exists(start):
    assert any(block.startswith(start) for page in FOLLOWED for block in code(page, "sh"))


def test_output_must_come_as_a_page_shows_it():
    shown = "OK  6d20b73a5094 …\n  exit 0\n"
    assert first_line_not_printed(shown, "OK 0123456789ab (signed)\nmore\nexit 0\n") is None
    assert first_line_not_printed(shown, "OK 0123456789ab\nexit 0 or 1\n") == "  exit 0"
    assert first_line_not_printed(shown, "exit 0\nOK 0123456789ab\n") == "  exit 0"


def test_the_client_has_every_message_that_is_looked_up_by_symptom():
    texts = "\n".join(
        node.value
        for path in (CHECKOUT / "client/sealcase").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    first_cells = re.findall(r"^\| (`.*?) \|", (CHECKOUT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    messages = re.findall("`(.*?)`", " ".join(first_cells))
    assert len(messages) > 20
    assert [message for message in messages if message not in texts] == []
