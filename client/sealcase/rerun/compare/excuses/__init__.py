"""Says what may differ in two runs' text without their results differing.

`docs/reference/comparison.md` lists it for users.
Each excuse is narrow on purpose: one that swallowed a result would have us call a changed run reproduced.
"""
