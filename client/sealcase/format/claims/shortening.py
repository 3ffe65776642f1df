"""Cuts an agent's message down to a claim, and a claim down to a title."""

import re

from sealcase.format.claims.check import claim_in

MAX_CLAIM = 8000
"""The most characters of a last message that become a claim."""

_GAP = "\n…\n"
_MARKUP = r"^\s*(?:#{1,6}|[-*+>])\s+|\*\*|`"


def as_claim(message: str) -> str:
    """Returns a message, or of a long one its two ends, such that it claims exactly what the whole does."""
    if len(message) <= MAX_CLAIM:
        return message
    claim = claim_in(message)
    room = MAX_CLAIM // 2 - 500
    # Whole lines are kept where there are any, since half a sentence may say the opposite.
    start = message[:room].rpartition("\n")[0] or message[:room]
    end = message[-room:].partition("\n")[2] or message[-room:]
    choices = [[start, end]]
    if claim:
        choices += [[start, claim.sentence, end], [claim.sentence, start]]
    else:
        choices += [[start, ""], ["", end]]
    for parts in choices:
        shortened = _GAP.join(parts)
        kept = claim_in(shortened)
        if (kept and kept.of_some_tests) == (claim and claim.of_some_tests):
            return shortened
    if claim:
        # The sentence needed what stood around it, as a runner's line needs its block.
        return _around(message, claim.sentence)
    return f"A message of {len(message):,} characters, too long to be a claim."


def _around(message: str, sentence: str) -> str:
    """Returns the part of a message that leads up to a claim, or the whole message if no part says the same."""
    end = message.rfind(sentence) + len(sentence)
    for length in (MAX_CLAIM, 2000, 500):
        part = message[max(end - length, 0) : end]
        if claim_in(part):
            return part
    return message


def headline(claim: str, width: int = 160) -> str:
    """Returns a claim of one line as it is, and of a longer one the first line that says something."""
    lines = [line for line in claim[: width * 10].splitlines() if line.strip()]
    line = " ".join("".join(lines[:1]).split())
    if len(lines) > 1:
        # A message often opens with a heading such as "Summary".
        first = next((line for line in lines if not line.startswith(("#", "```"))), lines[0])
        line = f"{without_markup(first)} …"
    if len(line) > width:
        return line[: width - 1].rstrip() + "…"
    return line


def without_markup(line: str) -> str:
    return " ".join(re.sub(_MARKUP, "", line).split())
