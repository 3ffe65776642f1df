"""Proposes masks for the few labelled values in which two outputs differ, such as a printed seed."""

import re

from sealcase.rerun.compare.excuses.text import Excerpt

_MAX_MASKS = 5
_MAX_LINE = 2000
_VALUE = r"\w[\w.+-]*"
_LABEL_BEFORE = r"(?:\b[A-Za-z_]+\W{1,4}){1,3}\Z"
_LABEL_AFTER = r"(?:\W{1,4}[A-Za-z_]+\b){1,2}"


def proposed_masks(excerpt: Excerpt) -> list[str]:
    """Returns none unless each difference is such a value. They are a guess, so try them."""
    first, second = (text.decode(errors="replace").split("\n") for text in (excerpt.first, excerpt.second))
    masks: dict[str, None] = {}
    for old, new in zip(first, second, strict=False):
        if old != new:
            of_line = _masks_for_line(old, new)
            masks.update(dict.fromkeys(of_line))
            if not of_line or len(masks) > _MAX_MASKS:
                return []
    return list(masks)


def _masks_for_line(old: str, new: str) -> list[str]:
    if len(old) > _MAX_LINE or re.split(_VALUE, old) != re.split(_VALUE, new):
        return []
    masks = []
    for value, other in zip(re.finditer(_VALUE, old), re.findall(_VALUE, new), strict=True):
        if value[0] == other:
            continue
        # A word is more likely an outcome, such as `failed`, than something drawn by chance.
        if value[0].isalpha() and other.isalpha():
            return []
        pattern = r"\d+" if value[0].isdigit() and other.isdigit() else _VALUE
        if before := re.search(_LABEL_BEFORE, old[: value.start()]):
            masks.append(_literal(before[0]) + pattern)
        elif after := re.match(_LABEL_AFTER, old[value.end() :]):
            masks.append(pattern + _literal(after[0]))
        else:
            return []
    return masks


def _literal(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")
