"""Takes a Markdown message apart into short, plain sentences, each with the heading or lead-in that it stands under."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Struct

from sealcase.format.claims.chinese import SIMPLIFIED

# Patterns only ever see this much at once, so the time to read a text grows with its length and no faster.
_LONGEST = 600
# A shorter line was ended on purpose.
_WRAPPED_AT = 40

_FENCE = re.compile(r"```|~~~")
_HEADING = re.compile(r"#{1,6} |\*\*[^*]+\*\*:?$")
_ITEM = re.compile(r"(?:[-*+•>|]|\d{1,3}[.)])\s")
_BLOCK_START = re.compile(r"```|~~~|#{1,6} |(?:[-*+•>]|\d{1,3}[.)])\s|[|✅❌✓✔✗]|\**[A-Z][\w ]{0,20}\**:")
_BLOCK_END = re.compile(r"```|~~~|#{1,6} |\|")
_TABLE_RULE = re.compile(r"\|?\s?:?-{2,}:?\s?\|")
_OPEN_BOX = re.compile(r"(?:[-*+] )?(?:\[ \]|☐|⬜)")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bincl\.)\s|(?<=[.!?]\*\*)\s|(?<=[。\uff01\uff1f])"
)
_CODE = re.compile(r"`([^`]+)`")
_GO_TEST = re.compile(r"\bTest[A-Z]\w+")
_QUOTED = re.compile(r"""\"[^"]+"|“[^”]+”|「[^」]+」|(?<![a-z])'[^']+'(?![a-z])""")
_TEST_COMMAND = re.compile(
    r"\b(?:pytest|unittest|jest|vitest|rspec|mocha|tox|nox|ctest|phpunit|nextest)\b"
    r"|\b(?:npm|pnpm|yarn|bun|deno|node|go|cargo|make|just|mvnw?|gradlew?|dotnet|mix|rake|swift|flutter|manage\.py)\b"
    r"(?: \S+){0,3}? (?:--)?test\b",
    re.ASCII,
)
_TEST_NAME = re.compile(r"\b(?:tests?[_/][\w/.:-]*\w|\w+[_.](?:test|spec)\.[a-z]+)", re.ASCII)
_SCRIPTS_MEET = re.compile(r"(?<=[a-z\d])(?=[\u4e00-\u9fff])|(?<=[\u4e00-\u9fff])(?=[a-z\d])")
_COUNT = re.compile(r"\d (?:passed|failed)")
# In a block of code, only what a test runner prints says anything. The rest is a program or a command.
_RUNNER_LINE = re.compile(
    r"[=\s✓✔✅]*(?:tests?:?\s+|test result: \w+\. )?\d+ (?:passed|failed|passing|failing|errors?|examples?)\b"
    r"|[=\s✓✔✅]*all (?:\d+ )?tests passed"
)
_RUNNER_PASSED = re.compile(r"ok(?: \(.*\))?$|ok\s+\S+\s+(?:[\d.]+s|\(cached\))")
_NODE_COUNT = re.compile(r"[#\u2139] (pass|fail) (\d+)$")
_RUNNER_FAILED = re.compile(r"failed \((?:failures|errors)=|fail\s+\S+\s+[\d.]+s")


class Sentence(Struct, frozen=True):
    written: str
    words: str
    """In lower case and simplified characters, without markup. Code is `tests`, `named tests` or `code`."""
    under: str
    """The words of its heading, and of the line that leads into its list or block."""


def sentences_of(text: str) -> Iterator[Sentence]:
    heading = lead_in = ""
    is_code = ran_tests = False
    for line in _short_lines(text):
        if _FENCE.match(line) and line.count("```") < 2:
            is_code = not is_code
        elif is_code:
            ran_tests = ran_tests or line.startswith(("Ran ", "ok "))
            words = _runners_words(line.lower(), ran_tests)
            if words:
                yield Sentence(line, words, f"{heading}\n{lead_in}")
        elif not _OPEN_BOX.match(line):
            is_heading = _HEADING.match(line)
            is_item = _ITEM.match(line)
            if is_heading:
                heading = ""
            if not is_item:
                lead_in = ""
            words = ""
            for written in filter(None, _SENTENCE_END.split(line)):
                words = _plain(written)
                yield Sentence(written.strip(), words, f"{heading}\n{lead_in}")
            if is_heading:
                heading = words
            elif words.endswith(":") and not is_item:
                lead_in = words


def _short_lines(text: str) -> Iterator[str]:
    """Yields the lines that aren't blank. A long one is cut after a sentence where it can be."""
    for line in _without_table_heads(_unwrapped(text)):
        start = 0
        while len(line) - start > _LONGEST:
            ends = [found.end() for found in _SENTENCE_END.finditer(line, start + 1, start + _LONGEST)]
            end = ends[-1] if ends else start + _LONGEST
            yield line[start:end]
            start = end
        yield line[start:]


def _unwrapped(text: str) -> Iterator[str]:
    """Joins the lines of a sentence that was wrapped, or "make sure that" would be parted from "the tests pass"."""
    held: list[str] = []
    is_code = False
    for line in map(str.strip, text.splitlines()):
        if _FENCE.match(line) and line.count("```") < 2:
            is_code = not is_code
        is_full = bool(held) and len(held[-1]) >= _WRAPPED_AT and not _BLOCK_END.match(held[-1])
        if held and not (is_full and line and not is_code and not _BLOCK_START.match(line)):
            yield " ".join(held)
            held = []
        if line:
            held.append(line)
    if held:
        yield " ".join(held)


def _without_table_heads(lines: Iterable[str]) -> Iterator[str]:
    """Gives each number in a table the name of its column, as in "2 Failed". The names alone state nothing."""
    names: list[str] = []
    for line, following in pairwise([*lines, ""]):
        if "|" not in line:
            names = []
            yield line
        elif _TABLE_RULE.match(following):
            names = [name.strip()[:20] for name in line.split("|")]
        else:
            cells = [cell.strip() for cell in line.split("|")]
            for column, (cell, name) in enumerate(zip(cells, names, strict=False)):
                if cell.isdigit():
                    cells[column] = f"{cell} {name},"
            yield " | ".join(cells).strip()


def _runners_words(line: str, ran_tests: bool) -> str:
    if _RUNNER_LINE.match(line):
        return line.replace(";", ",")
    node_count = _NODE_COUNT.match(line)
    if node_count:
        return f"{node_count[2]} {node_count[1]}ed"
    if ran_tests and _RUNNER_PASSED.match(line):
        return "1 passed"
    if _RUNNER_FAILED.match(line):
        return "1 failed"
    return ""


def _plain(written: str) -> str:
    words = unicodedata.normalize("NFKC", _GO_TEST.sub("test_name", written))[:_LONGEST].lower().translate(SIMPLIFIED)
    words = words.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{VARIATION SELECTOR-16}", "")
    words = _CODE.sub(lambda code: _word_for(code[1]), words)
    # What stands in quotation marks is someone else's word.
    words = _QUOTED.sub(" code ", words)
    words = _TEST_NAME.sub("named tests", words)
    words = re.sub(r"\[x\]|[*_#>`]|^[-+•] ", " ", words)
    # Chinese has no spaces, so an English word in it would have no edges.
    return " ".join(_SCRIPTS_MEET.sub(" ", words).split())


def _word_for(code: str) -> str:
    if _COUNT.search(code):
        return code
    if _TEST_NAME.search(code):
        return " named tests "
    if _TEST_COMMAND.search(code):
        return " tests "
    return " code "
