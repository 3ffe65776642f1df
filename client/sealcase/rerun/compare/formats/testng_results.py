"""Reads `testng-results.xml`, which lists tests by the millisecond in which they began."""

import re
from xml.etree import ElementTree

from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member


def is_results(data: bytes) -> bool:
    return re.match(rb"<\?xml [^>]*>\s*<testng-results ", data) is not None


def read(data: bytes) -> Document:
    root = ElementTree.fromstring(re.sub(rb' duration-ms="(\d+)"', rb' duration="\1 ms"', data))
    order = [element.get("name") for element in root.iter()]
    for parent in list(root.iter()):
        if parent.tag in ("test", "class"):
            parent[:] = sorted(parent, key=_name_and_parameters)
    ElementTree.indent(root)
    return Document({CONTENT: Member(ElementTree.tostring(root), is_log=True)}, {"test_order": order})


def _name_and_parameters(element: ElementTree.Element) -> list[str]:
    return [element.get("name", ""), *(value.text or "" for value in element.findall("params/param/value"))]
