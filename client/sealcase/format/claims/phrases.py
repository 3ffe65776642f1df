"""Defines what the reader of claims needs to know of a language."""

from msgspec import Struct


class Phrases(Struct, frozen=True, kw_only=True):
    """Holds regular expressions, in verbose form, for the words of a `Sentence`. Write a space as `\\s`."""

    tests: str
    """Mentions tests."""
    other_checks: str
    """Names something else that can pass, such as a linter. A sentence that names only that is not read."""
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
    lasting: str
    """Marks a failure as one that a later fix doesn't touch."""
    mended: str
    """Tells of a change. A claim that follows it is about a later time than a failure before it."""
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
    all_tests: str
    """Widens a claim so that an earlier failure can only be over."""
    some_tests: str
    """Narrows a claim to a part of the tests."""
