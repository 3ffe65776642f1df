"""A command may be handed files and pipes on descriptors above 2, which a rerun lacks."""

import shlex

import pytest

from tests.client.desk import SEALCASE, gaps_of

RUN = shlex.join([*SEALCASE, "run"])


@pytest.mark.parametrize(
    ("line", "descriptors"),
    [
        ("-- sh -c 'read line <&3; echo $line >&4' 3< list 4> $TMPDIR/status", [3, 4]),
        ("--no-trace -- sh -c 'read line <&3' 3< list", [3]),
        ("-- sh -c 'echo more >&9' 9>> $TMPDIR/log", [9]),
        ("-- cat <(echo one)", [63]),
    ],
)
def test_using_one_is_a_gap_that_blocks_a_rerun(desk, line, descriptors):
    desk.write(list="one\n")
    desk.sh(f"{RUN} {line}")
    seal = desk.last()
    assert gaps_of(seal) == [("device", f"/dev/fd/{number}") for number in descriptors]
    assert desk.rerun(seal).verdict == "blocked"


@pytest.mark.parametrize("redirections", ["3< list", "9> $TMPDIR/lock", "> $TMPDIR/out 3>&1"])
def test_one_that_the_command_leaves_alone_is_no_gap(desk, redirections):
    desk.write(list="one\n")
    desk.sh(f"{RUN} -- cat list {redirections}")
    assert gaps_of(desk.last()) == []
