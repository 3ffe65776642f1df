"""Compares what one shell command printed in the recording with what it printed now."""

import re
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import NamedTuple

from sealcase.recording.matching.results.listings import (
    in_search_order,
    is_listing,
    with_complaints_last,
    without_listed_details,
)
from sealcase.recording.matching.volatile import FRAME_KINDS, IDENTITIES, Excuses, tokens

LISTING = "listing"
SEARCH_ORDER = "search_order"
OUTPUT_TIMING = "output_timing"
_HEX_ID = re.compile(r"\b[0-9a-f]{7,64}\b")
# The lengths to which a model is likely to cut the id of a commit or a seal.
_SHORT_ID_LENGTHS = (7, 8, 12)


class Left(NamedTuple):
    """Holds what is left of two texts once excused differences are out. They are equal if all were excused."""

    old: str
    new: str
    masked: frozenset[str] = frozenset()


CompareOutput = Callable[[str, str, Mapping[str, str]], Left]
"""Compares two outputs as a rerun's own are compared. It also gets the new name of each id that was excused so far."""


class OutputComparer:
    """Compares the outputs of one run. Without `compare`, only a listing and the values of a prompt may differ."""

    def __init__(self, compare: CompareOutput | None, *, exact: bool) -> None:
        self.renamed: dict[str, str] = {}
        """This run's name for each id and temporary path that a command printed."""
        self._compare = compare
        self.exact = exact

    def is_free(self, command: str) -> bool:
        """Tells whether a command may print anything."""
        return not self.exact and is_listing(command)

    def left(self, command: str, old: str, new: str, excuses: Excuses) -> Left:
        left = Left(old, new)
        if not self.exact:
            left = _rewritten(left, LISTING, lambda text: without_listed_details(command, text))
            left = _rewritten(left, SEARCH_ORDER, lambda text: in_search_order(command, text))
            left = _rewritten(left, OUTPUT_TIMING, lambda text: with_complaints_last(command, text))
        if left.old == left.new:
            return left
        patched = self._with_recorded_values(left, excuses)
        if patched.old == patched.new or self._compare is None or _shows_an_edit(left, excuses):
            return patched
        # The unpatched text comes first: a commit's id, once proved, needs no excuse of ours.
        for texts in (left, patched):
            found = self._compare(texts.old, texts.new, self.renamed)
            if found.old == found.new:
                self._note_made_ids(left)
                break
        return found._replace(masked=found.masked | texts.masked)

    def _with_recorded_values(self, left: Left, excuses: Excuses) -> Left:
        """Gives the new text the old one's volatile values, where those may differ."""
        old_tokens = tokens(left.old)
        new_tokens = tokens(left.new)
        if len(old_tokens) != len(new_tokens):
            return left
        masked = set(left.masked)
        pieces = []
        done = 0
        for (_, _, was), (start, end, now) in zip(old_tokens, new_tokens, strict=True):
            if was == now or was.kind in FRAME_KINDS or not excuses.allows(was, now):
                continue
            if was.kind in IDENTITIES and not self._rename(was.text, now.text):
                continue
            masked.add(was.kind)
            pieces += [left.new[done:start], was.text]
            done = end
        return Left(left.old, "".join([*pieces, left.new[done:]]), frozenset(masked))

    def _note_made_ids(self, left: Left) -> None:
        """Notes the ids of the commits and seals that two outputs, which have proved alike, name differently."""
        old_ids, new_ids = _HEX_ID.findall(left.old), _HEX_ID.findall(left.new)
        if len(old_ids) != len(new_ids):
            return
        for old, new in zip(old_ids, new_ids, strict=True):
            # A longer number is a time or a size. Sorting may also have moved an id that is the same in both.
            if old not in new_ids and len(old) == len(new) and not (len(old) > 7 and (old + new).isdigit()):
                for length in (*_SHORT_ID_LENGTHS, len(old)):
                    self._rename(old[:length], new[:length])

    def _rename(self, old: str, new: str) -> bool:
        """Notes a new name, unless either name already stands for another."""
        if old not in self.renamed and new not in self.renamed and new not in self.renamed.values():
            self.renamed[old] = new
        return self.renamed.get(old) == new


def _rewritten(left: Left, name: str, rewrite: Callable[[str], str]) -> Left:
    if left.old == left.new:
        return left
    old, new = rewrite(left.old), rewrite(left.new)
    # Where both texts were rewritten alike, nothing was excused.
    if _differing_lines(old, new) == _differing_lines(left.old, left.new):
        return left
    return Left(old, new, left.masked | {name})


def _differing_lines(old: str, new: str) -> list[tuple[str | None, str | None]]:
    return [pair for pair in zip_longest(old.split("\n"), new.split("\n")) if pair[0] != pair[1]]


def _shows_an_edit(left: Left, excuses: Excuses) -> bool:
    was_edited = any(value.text in excuses.edits.old for _, _, value in tokens(left.old))
    return was_edited and any(value.text in excuses.edits.new for _, _, value in tokens(left.new))
