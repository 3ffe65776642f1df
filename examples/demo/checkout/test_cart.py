import unittest

from cart import total


class CartTest(unittest.TestCase):
    def test_prices_add_up(self):
        assert total([2.50, 4.25]) == 6.75

    def test_a_discount_lowers_the_total(self):
        assert total([10.00], discount=0.25) == 7.50
