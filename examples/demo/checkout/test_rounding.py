"""This fails, and fails the same way on every rerun: the run is verified, and its exit code belies its claim."""

import unittest

from cart import total


class RoundingTest(unittest.TestCase):
    def test_half_a_cent_rounds_up(self):
        assert total([2.675]) == 2.68
