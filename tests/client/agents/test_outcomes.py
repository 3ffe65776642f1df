"""What a session's tests make of "All tests pass", on a project of Node's."""

import pytest

from sealcase.agents import outcomes
from sealcase.agents.state import Step
from sealcase.format.content import items_of
from sealcase.store.local import LocalStore
from tests.client.agents.test_hooks import hook, newest
from tests.services.programs import need

FIX = "exports.total = 3"
FAILED = "# tests 2\n# pass 1\n# fail 1\n"


@pytest.fixture
def shop(desk):
    need("node")
    desk.put("cart.js", "exports.total = 2")
    desk.put(
        "test/cart.js", "require('node:test')('total', () => require('assert').equal(require('../cart').total, 3))"
    )
    desk.put("test/other.js", "require('node:test')('other', () => {})")
    desk.put("test.sh", "node --test")
    desk.commit()
    return desk


def run(desk, *command, exits=0, options=()):
    command = command or ("sh", "test.sh")
    desk.sealcase("run", *options, "--", *command, exits=exits, env={"CLAUDE_CODE_SESSION_ID": "s1"})


def judged(desk):
    hook(desk, "prompt", prompt="Do the tests pass?")
    hook(desk, "stop", last_assistant_message="All tests pass.")
    return newest(desk)["claim_check"]


def test_a_new_test_is_an_edit_and_a_note_or_a_build_is_not(shop):
    shop.put("cart.js", FIX)
    shop.put("scratch.js", "")
    run(shop)
    (shop.project / "scratch.js").unlink()
    shop.put("NOTES.md", "Done.")
    run(shop, "cp", "cart.js", "bundle")
    assert judged(shop) == "supported"
    shop.put("test/new.js", "throw 1")
    assert judged(shop) == "unsupported"


def test_a_new_module_can_be_the_fix_and_is_missed_once_removed(shop):
    shop.put("cart.js", "module.exports = require('./prices')")
    run(shop, exits=1)
    shop.put("prices.js", FIX)
    run(shop)
    assert judged(shop) == "supported"
    (shop.project / "prices.js").unlink()
    assert judged(shop) != "supported"


@pytest.mark.parametrize("script", ["node --test test/other.js", r"printf '# tests 2\n# pass 2\n# fail 0\n'"])
def test_a_command_that_was_edited_to_run_less_cures_no_failure(shop, script):
    run(shop, exits=1)
    shop.put("test.sh", script)
    run(shop)
    run(shop, "node", "--test", "test/other.js")
    assert judged(shop) == "unsupported"


def test_a_narrow_run_cures_no_failure_that_left_no_seal(shop):
    hook(shop, "tool", tool_input={"command": "command npm test"}, error=FAILED)
    shop.put("cart.js", FIX)
    run(shop, "node", "--test", "test/other.js")
    assert judged(shop) == "unchecked"
    run(shop)
    assert judged(shop) == "supported"


def test_undoing_the_fix_for_a_moment_contradicts_no_scanned_run(shop):
    shop.put("cart.js", FIX)
    run(shop, options=["--no-trace"])
    shop.sh("git stash -q")
    run(shop, exits=1, options=["--no-trace"])
    shop.sh("git stash pop -q")
    assert judged(shop) == "unchecked"


def test_an_old_failure_is_not_forgotten_after_many_other_runs(shop):
    run(shop, exits=1)
    failed = Step(seal=shop.last().id)
    run(shop, "node", "--test", "test/other.js")
    passed = shop.last()
    final = items_of(shop.listing(passed.predicate.env_snapshot.workdir))
    with LocalStore(shop.store) as store:
        found = outcomes.session_tests([failed, *[Step(seal=passed.id)] * 45], store, final, final, is_watched=True)
    assert found.test_runs[0].failed == 1


def test_a_fetched_log_counts_no_tests():
    assert outcomes.reported_tests("gh run view --log-failed | tail", FAILED) == ()
    assert outcomes.reported_tests("gh pr checkout 1 && npm t", FAILED)[0].failed == 1
