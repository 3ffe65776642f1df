"""How many tests ran, read from what test runners print and from JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from sealcase.format.patterns import lazy
from sealcase.format.predicate import Artifact, TestCounts

TAIL_BYTES = 16 << 20
"""Of a longer stream, only this much of the end is read."""

_JUNIT_BYTES = 64 << 20
TERMINAL_CODES = lazy(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()][0-9A-B]|[=>78M])")

_WORDS = {
    "passed": "passed pass xpassed ok",
    "failed": "failed fail error errors failures cancelled",
    "skipped": "skipped skip xfailed ignored todo pending",
}
_OUTCOME = {word: outcome for outcome, words in _WORDS.items() for word in words.split()}
_COUNTED = lazy(r"(\d{1,12}) (\w+)")
# Each entry: the runner, a word that its summary must hold, and a pattern whose group lists "N word" pairs.
_SUMMARIES = (
    ("pytest", " in ", r"^(?:=+ )?((?:\d+ [a-z ]+?, )*\d+ [a-z ]+?|no tests ran) in [\d.]+ ?s(?:econds)?\b[ (\d:)=]*$"),
    ("jest", "Tests:", r"^Tests: +((?:\d+ \w+, )*\d+ total)$"),
    ("vitest", " Tests ", r"^ +Tests +((?:\d+ [\w ]+? \| )*\d+ [\w ]+? \(\d+\)|no tests)$"),
    ("cargo", "test result: ", r"^test result: \w+\. (\d+ passed; \d+ failed; \d+ ignored)"),
)
_PYTEST_WORDS = lazy(r"\d (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)\b|no tests ran")


def count_tests(streams: Iterable[bytes], junit: Iterable[bytes] = ()) -> tuple[TestCounts, ...]:
    """One total for each runner that was heard from, also when it ran nothing."""
    totals: dict[str, Counter[str]] = {}
    for stream in streams:
        text = TERMINAL_CODES.sub(b"", stream[-TAIL_BYTES:]).decode(errors="replace").replace("\r", "")
        for runner, counts in (*_summaries(text), *_unittest(text), *_node(text), *_go(text)):
            totals.setdefault(runner, Counter()).update(counts)
    for outcomes in map(junit_outcomes, junit):
        if outcomes is not None:
            totals.setdefault("junit", Counter()).update(each for listed in outcomes.values() for each in listed)
    return tuple(
        TestCounts(runner, counts["passed"], counts["failed"], counts["skipped"])
        for runner, counts in sorted(totals.items())
    )


def junit_candidates(artifacts: Iterable[Artifact]) -> list[str]:
    """The digests of the artifacts to read as JUnit XML. A run and its rerun must choose alike."""
    return [
        each.sha256
        for each in artifacts
        if each.path.endswith(".xml") and each.sha256 and not each.withheld and (each.size or 0) < _JUNIT_BYTES
    ]


def describe_counts(tests: Iterable[TestCounts]) -> str:
    described = (f"{t.runner}: {t.passed} passed, {t.failed} failed, {t.skipped} skipped" for t in tests)
    return "; ".join(described) or "no test counts"


def junit_outcomes(data: bytes) -> dict[str, list[str]] | None:
    """Each test's name with its outcomes, or None when `data` is not JUnit XML."""
    if b"<testsuite" not in data[:4096] or b"<!ENTITY" in data:
        return None
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    if root.tag not in ("testsuite", "testsuites"):
        return None
    outcomes: dict[str, list[str]] = {}
    for case in root.iter("testcase"):
        marks = {child.tag for child in case}
        outcome = "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
        outcomes.setdefault(f"{case.get('classname', '')}::{case.get('name', '')}", []).append(outcome)
    return {name: sorted(listed) for name, listed in outcomes.items()}


def _tally(pairs: Iterable[tuple[str, str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, word in pairs:
        if word in _OUTCOME:
            counts[_OUTCOME[word]] += int(number)
    return counts


def _summaries(text: str) -> Iterator[tuple[str, Counter[str]]]:
    for runner, hint, pattern in _SUMMARIES:
        for summary in re.findall(pattern, text, re.MULTILINE) if hint in text else ():
            if runner != "pytest" or _PYTEST_WORDS.search(summary):
                yield runner, _tally(_COUNTED.findall(summary))


def _unittest(text: str) -> Iterator[tuple[str, Counter[str]]]:
    pattern = r"^Ran (\d{1,12}) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?"
    for ran, details in re.findall(pattern, text, re.MULTILINE) if "Ran " in text else ():
        details = details.replace("expected failures", "xfailed").replace("unexpected successes", "failed")
        counts = _tally((number, word) for word, number in re.findall(r"(\w+)=(\d{1,12})", details))
        counts["passed"] = max(int(ran) - counts.total(), 0)
        yield "unittest", counts


def _node(text: str) -> Iterator[tuple[str, Counter[str]]]:
    pattern = r"^[#\u2139] tests \d+\n((?:[#\u2139] \w+ [\d.]+\n?)+)"
    for block in re.findall(pattern, text, re.MULTILINE) if " tests " in text else ():
        yield "node", _tally((number, word) for word, number in re.findall(r"(\w+) (\d{1,12})$", block, re.MULTILINE))


def _go(text: str) -> Iterator[tuple[str, Counter[str]]]:
    """With `-v` or `-json`, Go names each test. Without, it names each package, and those are counted."""
    if "\t" not in text and '"Action"' not in text:
        return
    packages = re.findall(r"^(ok|FAIL|\?) *\t\S+[\t ](?:[\d.]+s|\(cached\)|\[[\w ]+\])(.*)", text, re.MULTILINE)
    named = re.findall(r'"Action":"(pass|fail|skip)","Package":"[^"]*","Test"', text)
    if packages and "=== RUN" in text:
        named = re.findall(r"^\s*--- (PASS|FAIL|SKIP): ", text, re.MULTILINE)
    if named or packages:
        words = named or [word for word, rest in packages if "no tests to run" not in rest]
        yield "go", _tally(("1", word.lower()) for word in words)
