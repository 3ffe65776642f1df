"""Which files a seal says were edited after each run of tests."""

import pytest

TEST = """\
import os, unittest, cart
class Cart(unittest.TestCase):
    def test(self):
        for name in os.environ.get("WRITES", "").split():
            with open(name, "a") as file:
                file.write("# more")
"""
RUN = "python -B -m unittest"
EXCHANGE = "python -c \"import ctypes; ctypes.CDLL(None).renameat2(-100, b'lib', -100, b'../next', 2)\""
REPORT = "echo '<testsuite><testcase name=\"a\"/></testsuite>' > junit.xml"


def runs_of(desk, line):
    desk.write(cart_py="N = 1\n", lib__data_csv="1\n", _gitignore="*.o\n")
    desk.put("test_cart.py", TEST)
    desk.commit()
    return desk.seal(line).predicate.test_runs


@pytest.mark.parametrize(
    ("line", "edited"),
    [
        (f"echo N = 2 > cart.py; {RUN}", [()]),
        (f"{RUN}; sed -i s/1/2/ cart.py; {RUN}", [("cart.py",), ()]),
        (f"echo N = 2 > cart.py; {RUN}; git checkout -q cart.py", [("cart.py",)]),
        (f"echo N = 2 > cart.py; {RUN}; git -c user.name=a -c user.email=a@a stash; git stash pop; chmod +x *", [()]),
        (f"{RUN}; echo > new.py; echo > x.o; echo > gone; rm gone cart.py", [("cart.py", "new.py")]),
        (f"{RUN}; mv lib src", [("lib/data.csv", "src/data.csv")]),
        (f"mkdir ../next; {RUN}; {EXCHANGE}", [("lib/data.csv",)]),
        (f"exec 3>> cart.py; {RUN}; echo N = 2 >&3", [("cart.py",)]),
        (f"WRITES='out.json made.py lib/data.csv' {RUN}", [()]),
        (f"WRITES=cart.py {RUN}", [("cart.py",)]),
        (f"{RUN} 2> a; {RUN} 2>&1 | tee b; {RUN} 2> c; rm c", [(), (), ()]),
        (f"echo N = 2 > cart.py; {REPORT}", [()]),
        (f"echo N = 2 > cart.py; {REPORT}; echo N = 3 > cart.py; cp junit.xml z.xml", [("cart.py",), ("cart.py",)]),
    ],
)
def test_an_edit_counts_and_a_by_product_does_not(desk, line, edited):
    assert [run.edited_after for run in runs_of(desk, line)] == edited


def test_a_run_replaces_only_one_with_the_same_variables(desk):
    runs = runs_of(desk, f"for d in a b; do DB=$d {RUN}; done; cd lib; cd ..; DB=a bash -c '{RUN}; true'")
    assert [run.replaced for run in runs] == [True, False, False]
