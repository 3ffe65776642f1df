"""Reads the summary of Mocha: `3 passing (5ms)`, and then `1 pending` and `2 failing` if there are any."""

import re

from sealcase.format.test_counts.words import Summaries, tally

# tap's reporters print the same, but give a time of less than a second with a fraction.
_SUMMARY = re.compile(
    r"^ +(\d{1,12}) passing \([\d.]+[a-z]+\)$(?:\n +(\d{1,12}) pending$)?(?:\n +(\d{1,12}) failing$)?", re.MULTILINE
)


def summaries(text: str) -> Summaries:
    for passed, pending, failed in _SUMMARY.findall(text):
        yield tally([("passed", passed), ("pending", pending or "0"), ("failed", failed or "0")])
