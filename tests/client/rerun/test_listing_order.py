"""A rerun lists folders in the order that the sealed run saw, whatever the worker's file system would give."""

import os
import random

import pytest

from sealcase.format.digest import digest_of
from sealcase.format.listing_order import ListingOrder, encode_order
from tests.client.desk import every_stored_byte
from tests.client.rerun.test_engine import edited, stored

pytestmark = pytest.mark.usefixtures("tracer_and_sandbox")

LISTS_TWICE = """
import os
folder = os.open("data", os.O_RDONLY | os.O_DIRECTORY)
assert os.listdir(folder) == os.listdir(folder)
print(*os.listdir(folder), sep="\\n")
"""


@pytest.mark.parametrize("command", ["python job.py", "ls -U data", "find data -type f -printf '%f\\n'"])
@pytest.mark.parametrize("count", [5, 3000])
def test_a_seal_from_a_file_system_with_another_order_reproduces(desk, command, count):
    names = [f"file-{number}".encode() for number in range(count)]
    desk.write(job_py=LISTS_TWICE, **{f"data__{name.decode()}": "" for name in names})
    seal = desk.seal(command)
    folder = os.fsencode(desk.project / "data")
    here = desk.read(seal.predicate.streams.stdout).split()
    assert ListingOrder(desk.read(seal.predicate.files.order)).arrange(folder, names) == here

    elsewhere = here[::-1] if count == 5 else random.Random(1).sample(names, count)
    order, stdout = encode_order({folder: elsewhere}), b"".join(name + b"\n" for name in elsewhere)
    stored(desk, order, stdout)
    seal = edited(seal, streams={"stdout": digest_of(stdout)}, files={"order": digest_of(order)})
    assert desk.rerun(seal).verdict == "reproduced"
    assert desk.rerun(edited(seal, files={"order": None})).verdict == "changed"


def test_a_folder_can_be_changed_and_removed_while_it_is_listed_in_the_sealed_order(desk):
    desk.write(**{f"data__{number}": "" for number in range(2000)})
    seal = desk.seal("ls data | wc -l; find data -name '1*' -delete; touch data/new; ls data | wc -l")
    assert desk.rerun(seal).verdict == "reproduced"


def test_the_order_holds_no_names(desk):
    desk.write(_sealignore="data/left-out-*\n", data__kept="")
    desk.sh("touch data/left-out-$((6 * 7))")
    desk.seal("ls data | wc -l")
    assert b"left-out-42" not in every_stored_byte(desk.store)


def test_an_order_that_is_cut_off_or_lacks_a_name_still_gives_every_name():
    order = encode_order({b"/a": [b"z", b"y", b"x"]})
    assert ListingOrder(order).arrange(b"/a", [b"x", b"y", b"z", b"new"]) == [b"new", b"z", b"y", b"x"]
    assert ListingOrder(order[:-6]).arrange(b"/a", [b"x", b"y", b"z"]) == [b"x", b"y", b"z"]
    assert not ListingOrder(order).knows(b"/b")


def test_a_folder_that_was_moved_keeps_its_order_under_each_name(desk):
    seal = desk.seal("mkdir -p new/in; (cd new/in; touch $(seq 30)); ls -U new/in; mv new final; mkdir -p new/other")
    order = ListingOrder(desk.read(seal.predicate.files.order))
    listed = desk.read(seal.predicate.streams.stdout).split()
    for folder in ("new/in", "final/in"):
        assert order.arrange(os.fsencode(desk.project / folder), sorted(listed)) == listed
