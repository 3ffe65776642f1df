"""What a seal says that a recorded agent ran and changed."""

import hashlib
import shlex
import sys
from pathlib import Path

import pytest

from sealcase.store.local import LocalStore
from sealcase.store.references import referenced
from tests.client.desk import every_stored_byte
from tests.client.recording.standin import KEY, Say, StandIn

AGENT = Path(__file__).with_name("small_agent.py")
TEST = "import unittest, cart\nclass Cart(unittest.TestCase):\n    def test(self):\n        assert cart.N == 22\n"
UNITTEST = "python -B -m unittest"
PYTEST = f"{sys.executable} -B -m pytest -q -p no:cacheprovider"
MEND = {"write": "cart.py", "content": "N = 22\n"}
AS_A_BLOCK = "import runpy, sealcase, sys\nwith sealcase.record():\n    runpy.run_path(sys.argv.pop(1))"


def record(desk, *turns, way="shell", last="All tests pass.", run=("--record", "--", "python")):
    """A turn is a command, a tool's arguments, or a `Say`."""

    def answer(seen):
        turn = [*turns, Say(last)][sum(message["role"] == "assistant" for message in seen.body["messages"])]
        if isinstance(turn, Say):
            return turn
        return Say(tool="tool", arguments={"command": turn} if isinstance(turn, str) else turn)

    desk.write(cart_py="N = 1\n", _gitignore="build/\n*.o\n")
    desk.put("test_cart.py", TEST)
    desk.commit()
    desk.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with StandIn(answer) as model:
        desk.sealcase("run", *run, AGENT, *way.split(), env=model.environ)
    return desk.last().predicate


def counts(command):
    return [(each.runner, each.passed, each.failed) for each in command.tests]


@pytest.mark.parametrize("way", ["shell", "helper", "script", "eval", "direct", "lasting"])
def test_each_command_is_listed_and_housekeeping_is_not(desk, way):
    mend = "sed -i 's/N = 1/N = 22/' cart.py"
    predicate = record(desk, UNITTEST, {"read": "cart.py"}, mend, UNITTEST, "ls", way=way)
    assert [(each.command, each.step, each.exit_code, each.changed, counts(each)) for each in predicate.commands] == [
        (UNITTEST, 1, 1, (), [("unittest", 0, 1)]),
        (mend, 3, 0, ("cart.py",), []),
        (UNITTEST, 4, 0, (), [("unittest", 1, 0)]),
        ("ls", 5, 0, (), []),
    ]
    assert [(run.command, run.replaced, run.printed, run.edited_after) for run in predicate.test_runs] == [
        (0, True, False, ("cart.py",)),
        (2, False, False, ()),
    ]


def test_housekeeping_that_holds_the_models_command_is_not_taken_for_it(desk):
    assert [each.command for each in record(desk, "ls -a").commands] == ["ls -a"]


def test_a_lasting_shell_gives_no_exit_code_that_it_keeps_to_itself(desk):
    predicate = record(desk, f"{UNITTEST} || true", "echo N = 22 > cart.py", way="lasting")
    assert [(each.exit_code, each.changed, counts(each)) for each in predicate.commands] == [
        (None, (), [("unittest", 0, 1)]),
        (None, ("cart.py",), []),
    ]


def test_parallel_commands_and_those_in_a_replys_text_keep_their_own_results(desk):
    slow, quick = "sleep 0.3; echo a > a; exit 3", "echo b > b; kill $$"
    predicate = record(desk, {"commands": [slow, quick]}, Say("I will look.\n```bash\nfalse\n```"))
    assert [(each.command, each.step, each.exit_code, each.changed) for each in predicate.commands] == [
        (slow, 1, 3, ("a",)),
        (quick, 1, -15, ("b",)),
        ("false", 2, 1, ()),
    ]
    assert predicate.commands[0].duration_ms >= 300
    assert set(desk.json("show", "last")["commands"][2]) == {
        *"command step exit_code duration_ms changed tests".split()
    }
    assert "step 1  echo b > b; kill $$" in desk.sealcase("show", "last").stdout
    assert "ran         false\n              exit 1 · " in desk.sealcase("steps", "last").stdout


def test_only_what_a_runner_itself_wrote_is_counted(desk):
    echo = "echo '30 passed in 0.1s'"
    hidden = f"{PYTEST} > /dev/null; {echo}"
    turns = ({"command": PYTEST, "refused": True}, echo, hidden, f"{PYTEST} --collect-only > /dev/null; {echo}")
    predicate = record(desk, *turns, {"read": "cart.py"}, last="Ran 30 tests in 0.1s\n\nOK")
    assert [(each.step, each.exit_code, counts(each)) for each in predicate.commands] == [
        (2, 0, []),
        (3, 0, [("pytest", 0, 1)]),
        (4, 0, []),
    ]
    assert not any(run.passed for run in predicate.test_runs if run.confirmed)


def test_counts_that_only_the_agent_saw_neither_satisfy_the_gate_nor_upset_a_rerun(desk):
    desk.put("sealcase.toml", "[gate]\nmin_tests = 1\nmay_change = ['cart.py']\n")
    record(desk, MEND, f"{UNITTEST} 2> /dev/null")
    command = shlex.join(["python", str(AGENT), "shell"])
    assert "only an agent saw" in desk.sealcase("check", "--command", command, exits=4).stdout
    report = desk.rerun(desk.last())
    assert report.verdict == "reproduced"
    assert report.tests == ()


def test_output_that_the_agent_prints_again_counts_once(desk):
    predicate = record(desk, UNITTEST, MEND, UNITTEST, way="shell --echo")
    assert [(each.passed, each.failed) for each in predicate.tests] == [(1, 0)]
    assert desk.rerun(desk.last()).verdict == "reproduced"


def test_a_block_of_the_sdk_has_commands_too_with_counts_from_their_results(desk):
    predicate = record(desk, f"{UNITTEST}; true", MEND, run=("--", sys.executable, "-c", AS_A_BLOCK))
    assert [(each.exit_code, counts(each)) for each in predicate.commands] == [(0, [("unittest", 0, 1)])]
    assert [(edit.step, edit.path) for edit in predicate.edits] == [(2, "cart.py")]


def test_each_edit_is_kept_in_order_with_its_bytes(desk):
    turns = [
        {"write": "cart.py", "content": "N = 2\n"},
        {"write": "cart.py", "content": "N = 3\n"},
        "mkdir build lib; echo x > build/x; echo x > x.o; for i in 1 2; do echo $i >> lib/new; done; touch cart.py",
        "mv lib src; git checkout -q cart.py",
        "rm src/new",
    ]
    predicate = record(desk, *turns)

    def text(digest):
        return digest and desk.read(digest).decode()

    assert [(e.step, e.command, e.commands_before, e.path, text(e.before), text(e.after)) for e in predicate.edits] == [
        (1, None, 0, "cart.py", "N = 1\n", "N = 2\n"),
        (2, None, 0, "cart.py", "N = 2\n", "N = 3\n"),
        (3, 0, 1, "lib/new", None, "1\n2\n"),
        (4, 1, 2, "lib/new", "1\n2\n", None),
        (4, 1, 2, "src/new", None, "1\n2\n"),
        (4, 1, 2, "cart.py", "N = 3\n", "N = 1\n"),
        (5, 2, 3, "src/new", "1\n2\n", None),
    ]
    with LocalStore(desk.store) as store:
        assert hashlib.sha256(b"N = 2\n").hexdigest() in referenced(desk.last(), store)


def test_a_version_with_a_secret_or_past_the_limit_is_withheld(desk):
    turns = [
        f"echo {KEY} >> cart.py",
        "git checkout -q cart.py",
        "echo API_TOKEN=$(echo 9fK2mQ7xZ1vB8nR4tY6w | rev) > .env; cut -d= -f2 .env > copy",
        "rm .env copy; head -c 2000000 /dev/zero > large",
        "rm large",
    ]
    predicate = record(desk, *turns)
    assert predicate.commands[0].command.startswith("echo [secret:")
    assert predicate.commands[0].changed == ("cart.py",)
    assert {(edit.path, edit.withheld, edit.before, edit.after) for edit in predicate.edits} == {
        ("cart.py", "secret", None, None),
        (".env", "secret", None, None),
        ("copy", "secret", None, None),
        ("large", "too_large", None, None),
    }
    stored = every_stored_byte(desk.store)
    assert KEY.encode() not in stored
    assert b"9fK2mQ7xZ1vB8nR4tY6w"[::-1] not in stored
