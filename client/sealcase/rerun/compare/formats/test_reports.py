"""Reads the reports that test runners write: JUnit XML, pytest-html's page, and the JSON of Jest, Vitest and pytest."""

import html
import json
import re
from typing import Any
from xml.etree import ElementTree

from sealcase.format.test_counts import junit_outcomes
from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member
from sealcase.rerun.compare.formats.notebook import dumped

_HTML_RESULTS = re.compile(r'(?<= data-jsonblob=")([^"]*)')
# It shows milliseconds, or from one second on a stopwatch.
_HTML_TIME = re.compile(rb'(tests? took |"duration": "|"col-duration\\">)(\d+ ms|\d\d:\d\d:\d\d)')


def is_junit(data: bytes) -> bool:
    return b"<testsuite" in data[:4096]


def read_junit(data: bytes) -> Document:
    outcomes = junit_outcomes(data)
    if outcomes is None:
        raise ValueError("no JUnit report")
    root = ElementTree.fromstring(data)
    set_aside: dict[str, object] = {
        "duration": sorted(element.attrib.pop("time", "") for element in root.iter()),
        "timestamp": sorted(element.attrib.pop("timestamp", "") for element in root.iter()),
        "test_order": list(outcomes),
    }
    cases = sorted(root.iter("testcase"), key=lambda case: (case.get("classname", ""), case.get("name", "")))
    # What a test recorded, and how it failed, belong to its outcome.
    stated = [element for case in cases for element in case.iter() if element.tag in ("property", "failure", "error")]
    recorded = sorted(_stated(each) for suite in root.iter("testsuite") for each in _results_among_properties(suite))
    suites = (element for element in root.iter() if element.tag != "testcase")
    rest = sorted(f"{element.tag} {element.attrib} {(element.text or '').strip()}" for element in suites)
    members = {
        **{name: Member(b"", mode=", ".join(each)) for name, each in outcomes.items()},
        "failures and properties": Member(_lines([*map(_stated, stated), *recorded]), is_log=True),
        "the rest": Member(_lines(rest), is_log=True, counts=False),
    }
    return Document(members, set_aside)


def _stated(element: ElementTree.Element) -> str:
    # Jest's and Go's reporters put no message of the test's own into the attribute.
    is_in_the_text = element.get("message", "Failed") == "Failed"
    return f"{element.tag} {element.attrib} {(element.text or '').strip() if is_in_the_text else ''}"


def _results_among_properties(suite: ElementTree.Element) -> list[ElementTree.Element]:
    """Leaves out the seed of a random order, and the dump of the JVM's properties that Ant and Surefire write."""
    properties = suite.findall("properties/property")
    if any(each.get("name", "").startswith("java.") for each in properties):
        return []
    return [each for each in properties if "seed" not in each.get("name", "").lower()]


def is_json_report(data: bytes) -> bool:
    start = rb'\s*\{\s*(?:"num(?:Failed|Total)TestSuites"|"created": [\d.]+,\s*"duration": [\d.e-]+,\s*"exitcode")'
    return re.match(start, data) is not None


def read_json_report(data: bytes) -> Document:
    report = json.loads(data)
    if "testResults" in report:
        report = json.loads(data, object_hook=_with_unit)
        entries = report["testResults"]
    else:
        entries = report["tests"]
    order = list(map(_name, entries))
    entries.sort(key=_name)
    return Document({CONTENT: Member(dumped(report), is_log=True)}, {"test_order": order})


def is_html_report(data: bytes) -> bool:
    return data.startswith(b"<!DOCTYPE html>") and b'<title id="head-title">' in data[:4096]


def read_html_report(data: bytes) -> Document:
    before, escaped, after = _HTML_RESULTS.split(data.decode())
    results = json.loads(html.unescape(escaped))
    order = list(results["tests"])
    results["tests"] = dict(sorted(results["tests"].items()))
    text = before.encode() + dumped(results) + after.encode()
    without_times = Member(_HTML_TIME.sub(rb"\1", text), is_log=True)
    return Document({CONTENT: without_times}, {"test_order": order, "duration": _HTML_TIME.findall(text)})


def _name(entry: dict[str, Any]) -> str:
    return str(entry.get("nodeid") or entry["name"])


def _with_unit(fields: dict[str, Any]) -> dict[str, Any]:
    """Says of Jest's elapsed times that they are milliseconds."""
    return {f"{key}_ms" if key in ("duration", "runtime") else key: value for key, value in fields.items()}


def _lines(lines: list[str]) -> bytes:
    return "\n".join(lines).encode()
