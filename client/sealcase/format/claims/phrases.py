"""Defines what the reader of claims needs to know of a language."""

from msgspec import Struct


class Phrases(Struct, frozen=True, kw_only=True):
    """Holds regular expressions, in verbose form, for the words of a `Sentence`. Write a space as `\\s`."""

    tests: str
    """Mentions tests."""
    passes: str
    """Says that tests pass."""
    they_pass: str
    """Says so only where tests were just mentioned."""
    fails: str
    """Says that tests fail, or that only some pass."""
    they_fail: str
    """Says so only where tests were just mentioned."""
    no_failure: str
    """Speaks of failures, but admits none. It is taken out before `fails` is looked for."""
    still: str
    """Marks a failure as one that is still there, even beside a word of `mended`."""
    lasting: str
    """Marks a failure as one that a later fix doesn't touch."""
    mended: str
    """Marks a failure as over, in its own clause or between it and a later claim."""
    turn: str
    """Parts two statements of a sentence, neither of which governs the other."""
    pause: str
    """Parts two clauses of a statement."""
    supposing: str
    """Makes the rest of its statement a condition, an order, a wish or hearsay."""
    denying: str
    """Negates or weakens the rest of its clause."""
    limiting: str
    """Takes back a claim that it follows in the same statement."""
    earlier: str
    """Puts its clause in the past."""
    asking: str
    """Makes its sentence a question."""
    plan: str
    """Makes a heading or a lead-in one of things that are wanted, or that are over."""
    some_tests: str
    """Narrows a claim to a part of the tests."""
