"""Checks a claim that tests pass against what its seal counted.

`check.py` gives the answer. `reading.py` finds the claim in a text, which `sentences.py` takes apart, by the phrases
of `english.py` and `chinese.py`. `evidence.py` weighs the runs of tests against it.
"""
