"""Tells whether a text claims that tests pass.

It does if some clause says so as a fact of the present, and no clause admits a failure that still stands. So an agent
that says "the new tests pass; 3 unrelated ones fail" has made no claim, and can't be called a liar.

The phrases of all languages apply at once, since one sentence may mix them.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache

from msgspec import Struct

from sealcase.format.claims.chinese import CHINESE
from sealcase.format.claims.english import ENGLISH
from sealcase.format.claims.sentences import Sentence, sentences_of

_LANGUAGES = (ENGLISH, CHINESE)
_FRACTION = re.compile(r"(?<![\d/.])(\d{1,9})\s?(?:/|(?:out )?of(?: the)?)\s?(\d{1,9})(?![\d/])")


class Claim(Struct, frozen=True):
    """Holds the sentence in which a text says that tests pass."""

    sentence: str
    of_some_tests: bool
    """It speaks only of a part, such as "the new tests"."""


class _Says(Enum):
    PASSING = auto()
    FAILING = auto()
    STILL_FAILING = auto()
    MENDED = auto()


def find_claim(text: str) -> Claim | None:
    """Returns the text's widest claim that tests pass, or None if it makes none."""
    claims = []
    has_failure = False
    previous = ""
    for sentence in sentences_of(text):
        is_about_tests = _has("tests", f"{sentence.under}\n{previous}\n{sentence.words}")
        previous = sentence.words
        for says, clause in _statements(sentence, is_about_tests):
            if says is _Says.STILL_FAILING:
                return None
            if says is _Says.PASSING:
                claims.append(Claim(sentence.written, _has("some_tests", clause)))
            else:
                has_failure = says is _Says.FAILING
    if has_failure:
        return None
    return min(claims, key=lambda claim: claim.of_some_tests, default=None)


def _statements(sentence: Sentence, is_about_tests: bool) -> Iterator[tuple[_Says, str]]:
    """Yields what each clause of a sentence states as a fact, with the clause."""
    if _has("asking", sentence.words) or _has("plan", sentence.under):
        return
    if _has("mended", sentence.under):
        yield _Says.MENDED, sentence.under
    for statement in _pattern("turn").split(sentence.words):
        start = 0
        for end in [*(pause.end() for pause in _pattern("pause").finditer(statement)), len(statement)]:
            clause = statement[start:end]
            says = _failure_in(clause, statement[:end], is_about_tests)
            if says:
                yield says, clause
            else:
                if _has("mended", clause):
                    yield _Says.MENDED, clause
                if _says_passing(statement, start, end, is_about_tests):
                    yield _Says.PASSING, clause
            start = end


def _failure_in(clause: str, so_far: str, is_about_tests: bool) -> _Says | None:
    """Tells whether a clause admits a failure. `so_far` is its statement up to its own end."""
    rest = _pattern("no_failure").sub(" ", clause)
    is_admitted = _has("fails", rest) or (is_about_tests and (_has("they_fail", rest) or _is_shortfall(clause)))
    if not is_admitted or _has("supposing", so_far):
        return None
    if _has("mended", rest) and not _has("still", rest):
        return None
    if _has("lasting", rest):
        return _Says.STILL_FAILING
    if _has("earlier", so_far):
        return None
    return _Says.FAILING


def _says_passing(statement: str, start: int, end: int, is_about_tests: bool) -> bool:
    """Tells whether the clause between `start` and `end` says, as a fact of the present, that tests pass."""
    clause = statement[start:end].strip()
    found = _pattern("passes").search(clause)
    if not found and is_about_tests:
        found = _pattern("they_pass").search(clause)
    if not found:
        return False
    leading = clause[: found.end()]
    if _has("supposing", statement[:start] + leading) or _has("denying", _pattern("no_failure").sub(" ", leading)):
        return False
    if _has("earlier", clause) and not _has("mended", clause):
        return False
    return not _has("limiting", clause[found.end() :] + statement[end:])


def _is_shortfall(clause: str) -> bool:
    """Tells whether a clause says that fewer than all pass, as in "28/30 tests pass"."""
    is_short = any(int(part) < int(whole) for part, whole in _FRACTION.findall(clause))
    return is_short and ("pass" in clause or "通过" in clause)


def _has(kind: str, words: str) -> bool:
    return _pattern(kind).search(words) is not None


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    """Compiles one field of `Phrases`, for all languages. With ASCII, a word also ends at a Chinese character."""
    return re.compile("|".join(getattr(phrases, kind) for phrases in _LANGUAGES), re.VERBOSE | re.ASCII)
