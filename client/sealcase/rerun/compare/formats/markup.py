"""Reads SVG and HTML, and numbers the ids whose only purpose is to tie two places of the file together."""

import re

from sealcase.rerun.compare.formats.archive import CONTENT, Document, Member

_ID = rb"([\w.:=-]{1,200})"
_DEFINITION = rb"(\sid=[\"'])" + _ID
_REFERENCE = rb"(url\([\"']?#|<use\s[^<>]{0,500}?href=[\"']#)" + _ID
_TAG = re.compile(rb"<[A-Za-z][^<>]*>")
# Matplotlib's embedded images, and the cells of an exported notebook.
_UNREFERENCED = re.compile(rb"image[0-9a-f]{10}|cell-id=[0-9a-f-]{8,36}")
# A chart's page makes up an id for the element that its script draws into.
_FOUND_BY_A_SCRIPT = re.compile(rb"getElementById\([\"']([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})[\"']\)")
_IN_A_SCRIPT = re.compile(rb"((?:getElementById\(|newPlot\(\s{0,99})[\"'])([0-9a-f-]{36})(?=[\"'])")


def is_markup(data: bytes) -> bool:
    return re.match(rb"\s*<", data) is not None and re.search(rb"(?i)<svg|<html", data[:4096]) is not None


def read(data: bytes) -> Document:
    referenced = {name for _, name in re.findall(_REFERENCE, data)}
    referenced.update(_FOUND_BY_A_SCRIPT.findall(data))
    numbers: dict[bytes, int] = {}
    for _, name in re.findall(_DEFINITION, data):
        if name in referenced or _UNREFERENCED.fullmatch(name):
            numbers.setdefault(name, len(numbers))

    def numbered(match: re.Match[bytes]) -> bytes:
        if match[2] in numbers:
            return b"%b(id %d)" % (match[1], numbers[match[2]])
        return match[0]

    def in_tag(tag: re.Match[bytes]) -> bytes:
        return re.sub(_REFERENCE, numbered, re.sub(_DEFINITION, numbered, tag[0]))

    text = _IN_A_SCRIPT.sub(numbered, _TAG.sub(in_tag, data))
    return Document({CONTENT: Member(text)}, {"id": numbers})
