"""Excuses what is left of a memory address where pytest or unittest has shortened a value.

They cut out the middle, as in `[<shop.Item...7fcbc3acf310>]`, and pytest's summary also cuts off the end of its lines.
"""

import math
import re
from typing import NamedTuple

from sealcase.rerun.compare.excuses.tokens import Excuse, Facing

_CUT = rb"(?:\.\.\.|\[\d{1,9} chars\])"
_HEAD = rb" at 0x[0-9a-f]{1,12}"
_TAIL = rb"x?[0-9a-f]{1,12}>"
_AROUND_A_CUT = rb"%b%b(?:%b)?|%b%b" % (_HEAD, _CUT, _TAIL, _CUT, _TAIL)
_PARTS = re.compile(rb"(?: at 0x([0-9a-f]+))?(?:\.\.\.|\[(\d+) chars\])(?:(x?[0-9a-f]+)>)?")
# Where Linux puts memory, on x86-64 and on Arm.
_FIRST_DIGITS = (b"5", b"7", b"a", b"f")
_LETTER = re.compile(rb"[a-fx]")

_BETWEEN_CUTS = rb"\.\.\.x?7[0-9a-f]{1,11}>?\.\.\.$"
# A mock's id is its address in decimal.
_MOCKS_HEAD = rb"Mock(?: (?:name|spec|spec_set)='[^'\n]{0,500}'){0,2} id='\d{1,16}(?=%b)" % _CUT
_MOCKS_MIDDLE = rb"Mock [^<>\n]{0,40}?\.\.\.\d{1,16}(?='?\.\.\.$)"
_MOCKS_TAIL = rb"\d(?<=\.\.\.\d)\d{3,15}(?='>)"


class _Shortened(NamedTuple):
    """Holds the digits on both sides of a cut. They may be of two addresses, with other values between them."""

    head: bytes
    hidden: int
    """How many characters were cut out, if the runner says so."""
    tail: bytes

    @property
    def length(self) -> int:
        return len(self.head) + self.hidden + len(self.tail)


def shortened_address_excuses() -> list[Excuse]:
    return [
        Facing("address", _AROUND_A_CUT, _are_ends_of_addresses),
        Facing("address", _BETWEEN_CUTS, _are_alike_and_hexadecimal),
        Facing("address", _MOCKS_HEAD, _differ_in_the_last_number),
        Facing("address", _MOCKS_MIDDLE, _differ_in_the_last_number),
        Facing("address", _MOCKS_TAIL, _are_ends_of_decimal_addresses),
    ]


def _parsed(token: bytes) -> _Shortened:
    [(head, hidden, tail)] = _PARTS.findall(token)
    return _Shortened(head, int(hidden or 0), tail)


def _are_ends_of_addresses(old_token: bytes, new_token: bytes) -> bool:
    old = _parsed(old_token)
    new = _parsed(new_token)
    # unittest cuts where two values part, so the cut may move, but not the length of the whole.
    if old.length != new.length:
        return False
    has_heads = old.head.startswith(_FIRST_DIGITS) and new.head.startswith(_FIRST_DIGITS)
    if old.head != new.head and not has_heads:
        return False
    if old.tail == new.tail:
        return True
    # Memory is given out at multiples of 16.
    if not old.tail.endswith(b"0") or not new.tail.endswith(b"0"):
        return False
    # A round decimal number ends in the same way.
    return has_heads or bool(_LETTER.search(old.tail + new.tail))


def _are_ends_of_decimal_addresses(old: bytes, new: bytes) -> bool:
    # The last four digits tell whether a number is a multiple of 16.
    divisor = math.gcd(int(old), int(new))
    is_round = divisor % 100 == 0
    return len(old) == len(new) and divisor % 16 == 0 and not is_round


def _are_alike_and_hexadecimal(old: bytes, new: bytes) -> bool:
    return len(old) == len(new) and bool(_LETTER.search(old + new))


def _differ_in_the_last_number(old: bytes, new: bytes) -> bool:
    digits = b"0123456789"
    return old.rstrip(digits) == new.rstrip(digits)
