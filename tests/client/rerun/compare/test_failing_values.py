import os
import subprocess
import sys

import pytest

from tests.client.rerun.compare.made_up import excused

SHORTENED = [
    ("assert [<shop.I...7fcbc3acf310>] == []", "assert [<shop.I...7f3598dbdd10>] == []"),
    ("assert <generator ob...x7fee867d6980> == 1", "assert <generator ob...x7fc5b7b8a820> == 1"),
    ("{'a': <shop.I...2210>, 'b': 1}", "{'a': <shop.I...9bd0>, 'b': 1}"),
    ("[<shop.Item object at 0x7f3...m object>]", "[<shop.Item object at 0x7e2...m object>]"),
    ("FAILED a - assert <map object at 0x7fee8...", "FAILED a - assert <map object at 0x7fc5b..."),
    ("FAILED a - assert Order(number=...7f4a...", "FAILED a - assert Order(number=...7f90..."),
    ("assert [<MagicMock i...32689325968'>] == [3]", "assert [<MagicMock i...62552419280'>] == [3]"),
    ("assert {'currency': ...18588625552'>} == {}", "assert {'currency': ...62552419280'>} == {}"),
    ("FAILED a - assert [<MagicMock i...326893...", "FAILED a - assert [<MagicMock i...625524..."),
    ("FAILED a - <Mock name='save' id='14052...", "FAILED a - <Mock name='save' id='13986..."),
    (
        "[<tes[28 chars]749bc590>, <a.Item object at 0x7fce749[45 chars]690>]",
        "[<tes[27 chars]00fdbc690>, <a.Item object at 0x7f070f[46 chars]750>]",
    ),
]
RESULTS = [
    ("assert [<Order total...1230>] == []", "assert [<Order total...1240>] == []"),
    ("assert [<Commit of a...3fa9c0>] == []", "assert [<Commit of a...81b2e7>] == []"),
    ("assert [<shop.I...7fcbc3acf310>] == []", "assert [<shop.C...7f3598dbdd10>] == []"),
    ("assert [<shop.I...7fcbc3acf310>] == []", "assert [<shop.I...3598dbdd10>] == []"),
    ("assert 'd41d8cd98f00...8ecf8427e0' == ''", "assert 'd41d8cd98f00...1c2b3a4d50' == ''"),
    ("bad record at 0x1f40... skipped", "bad record at 0x2e80... skipped"),
    ("FAILED a - assert 'total of all...7410...", "FAILED a - assert 'total of all...7520..."),
    ("FAILED a - assert 'sum of all i...3f4a...", "FAILED a - assert 'sum of all i...9b1c..."),
    ("assert [<Invoice id...32689325968'>] == [3]", "assert [<Invoice id...62552419281'>] == [3]"),
    ("assert [<Invoice sum...12000'>] == [3]", "assert [<Invoice sum...16000'>] == [3]"),
    ("FAILED a - <Mock name='save' id='14052...", "FAILED a - <Mock name='load' id='13986..."),
    ("[<tes[28 chars]749bc590>]", "[<tes[71 chars]0fdbc690>]"),
]


@pytest.mark.parametrize(("first", "second"), SHORTENED)
def test_what_is_left_of_a_shortened_address_is_excused_in_output(first, second):
    assert excused(first, second) == "address"
    assert excused(first, second, "result.txt") is None


@pytest.mark.parametrize(("first", "second"), RESULTS)
def test_a_shortened_result_is_not_excused(first, second):
    assert excused(first, second) is None


def failure(*lines):
    return "\n".join([*lines, "1 failed in 0.10s", ""])


PAIRED = failure(
    "E  - <a.Item object at 0x7f16e1bc1310>,",
    "E  ?                              ^",
    "E  + <a.Item object at 0x7f16e1bc1210>,",
    "E  ?                              ^",
    "E  - <a.Cart object at 0x7f16e1bc1350>,",
    "E  + <a.Cart object at 0x7f16e1b86a10>,",
)
UNPAIRED = failure(
    "E  - <a.Item object at 0x7f9a61abde50>,",
    "E  - <a.Cart object at 0x7f9a61abde90>,",
    "E  + <a.Item object at 0x7f9a61aadb90>,",
    "E  + <a.Cart object at 0x7f9a61aad5d0>,",
)


def test_how_a_diff_pairs_and_marks_its_lines_is_excused():
    assert excused(PAIRED, UNPAIRED) == "address test_order"


def test_unittests_diff_is_excused_in_the_same_way():
    paired, unpaired = (
        text.replace("E  ", "").replace("^\n", "^\n\n").replace("1 failed", "Ran 1 test") for text in (PAIRED, UNPAIRED)
    )

    assert excused(paired, unpaired) == "address test_order"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PAIRED, UNPAIRED.replace("+ <a.Cart", "+ <a.Shop")),
        (PAIRED, UNPAIRED.replace("+ <a.Cart", "- <a.Cart")),
        (PAIRED, UNPAIRED.replace("Item", "x").replace("Cart", "Item").replace("a.x", "a.Cart")),
        (failure("+ 5 paid in", "- 3 paid out"), failure("- 3 paid out", "+ 5 paid in")),
        (failure("- a", "+ b", "? 3 unknown"), failure("- a", "+ b", "? 4 unknown")),
        (failure("? ++"), failure("? --")),
    ],
)
def test_the_values_in_a_diff_and_lines_that_only_look_like_one_are_compared(first, second):
    assert excused(first, second) is None


def cut_in_the_summary(message, traceback):
    return failure(*traceback, f"FAILED test_a.py::test_due - {message[:-8]}...")


def test_a_message_that_the_summary_cuts_short_is_compared_in_its_traceback():
    first = "assert datetime.datetime(2026, 3, 1, 10, 0, 2, 991354) is None"
    second = "assert datetime.datetime(2026, 3, 15, 8, 0, 11, 120033) is None"
    too_late = second.replace("2026", "2027")

    def shown(message):
        return cut_in_the_summary(message[:-12], [f"E       {message}"])

    assert excused(shown(first), shown(second)) == "test_order timestamp"
    assert excused(shown(first), shown(too_late)) is None


@pytest.mark.parametrize("traceback", [[], ["E       assert not ready"]])
def test_a_message_that_only_the_summary_has_is_compared_there(traceback):
    first = cut_in_the_summary("assert 41 == len(all_the_orders)", traceback)
    second = cut_in_the_summary("assert 42 == len(all_the_orders)", traceback)

    assert excused(first, second) is None


FAILING_TESTS = """
from unittest.mock import MagicMock

class Item:
    pass

def test_list():
    assert [Item(), Item(), Item()] == []

def test_pairs():
    assert [Item(), Item()] == [Item(), Item()]

def test_mock():
    assert [MagicMock()] == [3]
"""


@pytest.mark.parametrize("option", ["-q", "-vv"])
def test_two_real_failures_with_objects_are_the_same(tmp_path, option):
    (tmp_path / "test_shop.py").write_text(FAILING_TESTS)
    command = [sys.executable, "-m", "pytest", option, "-p", "no:cacheprovider"]
    variables = {"PATH": os.defpath, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    first, second = (
        subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True).stdout for _ in range(2)
    )

    assert "3 failed" in first
    assert "address" in excused(first, second)
