"""Reads what TestNG writes beside its JUnit reports: `testng-results.xml`, and pages that say the same again."""

import re
from xml.etree import ElementTree

from sealcase.rerun.compare.excuses.timestamps import DATE_WORDS
from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member

_PAGE = rb"<title>TestNG(?: Report| reports|:  [^<]*)</title>|\A<h2>Methods run, sorted chronologically</h2>"
# A number, the hash of an object, or a word of a time.
_VARYING_WORD = re.compile(rb"\d+|[0-9a-f]{5,8}|ms|seconds|minutes|" + DATE_WORDS)


def is_results(data: bytes) -> bool:
    return re.match(rb"<\?xml [^>]*>\s*<testng-results ", data) is not None


def read_results(data: bytes) -> Document:
    root = ElementTree.fromstring(re.sub(rb' duration-ms="(\d+)"', rb' duration="\1 ms"', data))
    order = [element.get("name") for element in root.iter()]
    for parent in list(root.iter()):
        if parent.tag in ("test", "class"):
            parent[:] = sorted(parent, key=_name_and_parameters)
    ElementTree.indent(root)
    return Document({CONTENT: Member(ElementTree.tostring(root), is_log=True)}, {"test_order": order})


def _name_and_parameters(element: ElementTree.Element) -> list[str]:
    return [element.get("name", ""), *(value.text or "" for value in element.findall("params/param/value"))]


def is_page(data: bytes) -> bool:
    return re.search(_PAGE, data[:4096]) is not None


def read_page(data: bytes) -> Document:
    """Its times are bare numbers, and it sorts and groups tests by them. So all that counts is which words it has."""
    words = {word.encode() for word in re.findall(r"\w+", data.decode())}
    kept = sorted(word for word in words if not _VARYING_WORD.fullmatch(word))
    return Document({CONTENT: Member(b"\n".join(kept))}, {}, uncounted=data)
