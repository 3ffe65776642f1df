"""The manual's pages, and the commands and output that they print."""

import re
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

# Every other command of the README and the task pages is run. These are named by how their block begins.
NOT_RUN = {
    "pipx install ": "It needs a package index. tests/server/test_installed.py installs both distributions, and "
    "test_demo.py beside it starts the demo. `make test` would run itself.",
    "caddy reverse-proxy ": "It needs a public host name, to get a certificate. The test sends a proxy's headers.",
    "printf 'POSTGRES_PASSWORD=": "It needs a Docker engine. tests/server/test_services.py runs the same services.",
}

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Step:
    commands: str
    shown: str
    """What the page says that they print. It is the `text` block that comes next, if one does."""


def blocks(page):
    """The language and the text of each fenced block."""
    return _BLOCK.findall((CHECKOUT / page).read_text())


def code(page, language):
    return [text for each, text in blocks(page) if each == language]


def steps(page):
    found = []
    for language, text in blocks(page):
        if language == "sh":
            found.append(Step(text, ""))
        elif language == "text":
            found[-1] = Step(found[-1].commands, text)
        else:
            assert language == "toml", f"{page} has a block that no test would run: {text}"
    return [step for step in found if not step.commands.startswith(tuple(NOT_RUN))]


def first_line_not_printed(shown, printed):
    """Lines must come in order, but others may lie between. `…` stands for any text, and a short id for any other."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        parts = [re.escape(part.strip()) for part in " ".join(line.split()).split("…")]
        pattern = re.sub("[0-9a-f]{12}", "[0-9a-f]{12}", ".*".join(parts))
        if not any(re.fullmatch(pattern, each) for each in lines):
            return line
    return None
