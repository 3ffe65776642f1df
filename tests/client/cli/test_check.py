"""The gate from the command line, on real runs. `tests/client/gate` holds the tables."""

import json
import os
import shlex
import signal

import pytest

from sealcase.format.documents.receipt_file import REQUIRED
from tests.client.desk import SEALCASE
from tests.services.processes import free_ports, wait_for

TESTS = "python -m unittest"
PASSING = "import unittest\nclass Pay(unittest.TestCase):\n    def test_total(self):\n        assert 1\n"
POLICY = f"""
[gate]
same_commit = false
[[gate.rule]]
paths = "checkout/"
command = "{TESTS}"
min_tests = 1
"""


@pytest.fixture
def repo(desk):
    desk.put("test_pay.py", PASSING)
    desk.put("checkout/pay.py", "total = 1\n")
    desk.put(".gitignore", "*.log\n")
    desk.commit()
    return desk


def run(desk, *options, command=TESTS, exits=0):
    desk.sealcase("run", *options, "--", *command.split(), exits=exits)


def check(desk, exits, *options, command=TESTS, **more):
    named = ("--command", command) if command else ()
    return desk.sealcase("check", *named, *options, exits=exits, **more).stdout


def test_with_no_receipt_it_says_so_and_how_to_get_one(repo):
    said = check(repo, 2)
    assert said.startswith("NO RECEIPT")
    check(repo, 64, command=None)
    repo.sealcase(*said.rpartition("Fix: sealcase ")[2].split())
    assert "1 passed" in check(repo, 0)


def test_a_run_that_failed_hung_or_was_killed_exits_4(repo):
    repo.put("test_pay.py", PASSING.replace("assert 1", "assert 0"))
    run(repo, exits=1)
    assert "1 failed" in check(repo, 4)
    run(repo, "--no-trace", "--timeout", "0.1", command="sleep 60", exits=124)
    assert "never exited" in check(repo, 4, command="sleep 60")
    repo.sealcase("run", "--", "sh", "-c", "kill -9 $$", exits=-9)
    assert "signal 9" in check(repo, 4, command="sh -c 'kill -9 $$'")


def test_an_earlier_receipt_file_does_not_outlive_a_run_that_is_killed_with_us(repo):
    repo.put("job.sh", "if [ -e hang.log ]; then touch began.log; sleep 60; fi\n")
    run(repo, "--receipt", "receipt.json", command="sh job.sh")
    repo.put("hang.log", "")
    process = repo.start("run", "--receipt", "receipt.json", "--", "sh", "job.sh", start_new_session=True)
    wait_for((repo.project / "began.log").exists, "the command to begin")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    check(repo, 2, "--receipt", "receipt.json", command="sh job.sh")


def test_any_change_since_exits_3_however_it_is_hidden(repo):
    run(repo)
    changes = {
        "echo >> checkout/pay.py": "Edited since: checkout/pay.py",
        "touch checkout/new.py": "Added since: checkout/new.py",
        "rm checkout/pay.py": "Removed since: checkout/pay.py",
        "chmod +x checkout/pay.py": "checkout/pay.py",
        "git update-index --assume-unchanged checkout/pay.py; cp -p checkout/pay.py ../was; "
        "echo 'total = 2' > checkout/pay.py; touch -r ../was checkout/pay.py": "checkout/pay.py",
        "printf '.sealignore\\nnew.py\\n' > .sealignore; touch new.py": ".sealignore",
        "touch a.log; git add -f a.log": "a.log",
        "mkdir -p x/__pycache__; touch x/__pycache__/a.py; git add -f x": "x/__pycache__/a.py",
        "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m next": "made on commit",
    }
    for change, named in changes.items():
        repo.sh(change)
        assert named in check(repo, 3), change
        repo.sh("git update-index --no-assume-unchanged checkout/pay.py; git reset -q --hard; git clean -qfd")
    repo.sh(
        "git reset -q --hard HEAD^; touch ignored.log checkout/pay.py; mkdir empty .pytest_cache; touch .pytest_cache/x"
    )
    check(repo, 0)


def test_the_wrong_command_folder_or_platform_is_refused(repo):
    run(repo, command="python -m compileall -q checkout")
    repo.sh(f"cd checkout; {shlex.join(SEALCASE)} run -- {TESTS} || true")
    assert "compileall" in check(repo, 6)
    run(repo)
    check(repo, 7, "--platform", "windows")
    check(repo, 0, "--platform", os.uname().sysname)


def test_what_a_run_writes_is_part_of_the_workspace_that_it_left(repo):
    repo.put(
        "job.sh",
        "date > out.txt; date > run.log; mkdir -p a/b; ln -sf x a/b/link; sed -i s/q/q/ checkout/pay.py",
    )
    repo.put(".env", "API_TOKEN=a-value-of-no-worth-at-all\n")
    for options in ((), ("--no-trace",)):
        run(repo, "--receipt", "receipt.json", *options, command="sh job.sh")
        check(repo, 0, command="sh job.sh")
        elsewhere = {"SEALCASE_HOME": str(repo.folder / "other")}
        check(repo, 0, "--receipt", "receipt.json", "--require", "unsigned", command="sh job.sh", env=elsewhere)
    repo.sh("echo >> .env; echo >> out.txt")
    assert "Edited since: .env, out.txt." in check(repo, 3, command="sh job.sh")


def test_a_run_that_changes_a_tracked_file_or_covers_its_tracks_is_stale(repo):
    repo.put("job.sh", "echo 'total = 2' > checkout/pay.py")
    run(repo, command="sh job.sh")
    assert "may_change" in check(repo, 3, command="sh job.sh")
    repo.put("test_a.py", "import os\nos.remove(__file__)\nos._exit(0)\n")
    run(repo)
    assert "test_a.py" in check(repo, 3)


def test_a_receipt_file_serves_old_checkers_and_shows_any_edit(repo):
    repo.put("test_pay.py", PASSING.replace("assert 1", "assert 0"))
    repo.commit()
    run(repo, "--receipt", "receipt.json", exits=1)
    fields = json.loads((repo.project / "receipt.json").read_text())
    assert (fields["command"], fields["git_head"]) == (TESTS, repo.sh("git rev-parse HEAD").strip())
    assert fields["tests"] == [{"runner": "unittest", "passed": 0, "failed": 1, "skipped": 0}]
    check(repo, 4, "--receipt", "receipt.json")
    repo.put("receipt.json", json.dumps(fields | {"exit_code": 0}))
    assert "says 0, but 1 was signed" in check(repo, 8, "--receipt", "receipt.json")
    repo.put("receipt.json", json.dumps({name: fields[name] for name in REQUIRED if name != "hostname"}))
    check(repo, 5, "--receipt", "receipt.json")


def test_a_plain_receipt_needs_the_flag_and_a_clean_tree(repo):
    stated = {"command": TESTS, "git_head": repo.sh("git rev-parse HEAD").strip(), "exit_code": 0}
    repo.put("receipt.json", json.dumps(dict.fromkeys(REQUIRED) | stated))
    check(repo, 8, "--receipt", "receipt.json")
    unsigned = ("--receipt", "receipt.json", "--require", "unsigned")
    check(repo, 0, *unsigned)
    repo.sh("git update-index --skip-worktree checkout/pay.py; echo >> checkout/pay.py; touch new.py")
    assert "checkout/pay.py, new.py" in check(repo, 3, *unsigned)


def test_receipt_files_hide_nothing_but_themselves(repo):
    repo.sealcase("run", "--receipt", "checkout/pay.py", "--", "true", exits=64)
    run(repo, "--receipt", "a.json")
    run(repo, "--receipt", "b.json", command="true")
    run(repo, "--receipt", "a.json")
    check(repo, 0)
    check(repo, 0, "--receipt", "a.json", "--receipt", "b.json", command="true")
    repo.put("settings.json", '{"skip": true}')
    run(repo)
    repo.sh("cp a.json settings.json")
    assert "settings.json" in check(repo, 3)


def test_a_seal_edited_in_the_store_does_not_uncover_an_older_pass(repo):
    run(repo)
    run(repo)
    path = repo.store / "seals" / f"{repo.last().id}.json"
    path.write_bytes(path.read_bytes().replace(b'"sig":"', b'"sig":"AAAA'))
    check(repo, 8)


def test_the_policy_comes_from_the_base_and_routes_by_path(repo):
    repo.put("sealcase.toml", POLICY)
    repo.commit()
    repo.sh("git branch base; echo > README.md")
    against_base = ("--base", "base")
    assert "NOT NEEDED" in check(repo, 0, *against_base, command=None)
    repo.sh("git mv checkout/pay.py pay.py")
    run(repo, command="true")
    repo.commit()
    check(repo, 6, *against_base, command=None)
    check(repo, 6, *against_base, command="true")
    repo.put("sealcase.toml", '[[gate.rule]]\ncommand = "true"\n')
    run(repo, command="true")
    check(repo, 0, command=None)
    repo.sh("git replace $(git rev-parse base:sealcase.toml) $(git hash-object -w sealcase.toml)")
    assert TESTS in check(repo, 6, *against_base, command=None)
    run(repo)
    repo.commit()
    assert repo.json("check", *against_base)["checks"][0]["tests"][0]["passed"] == 1
    repo.sh("git tag base")
    assert "could mean" in repo.sealcase("check", *against_base, exits=64).stderr
    repo.sealcase("check", "--base", "", exits=64)


def test_exit_0_with_every_test_skipped_is_no_pass(repo):
    repo.put("sealcase.toml", POLICY)
    repo.put("test_pay.py", PASSING.replace("assert 1", "self.skipTest('later')"))
    run(repo)
    assert "0 passed, 0 failed, 1 skipped" in check(repo, 4, command=None)


def test_a_server_that_is_down_leaves_only_this_machines_own_receipts(repo):
    down = {"SEALCASE_URL": f"http://127.0.0.1:{free_ports(1)[0]}"}
    check(repo, 125, env=down)
    run(repo)
    check(repo, 0, env=down)


@pytest.mark.parametrize("limit", ["1000", "1"], ids=["killed", "not sealed"])
def test_a_later_run_that_left_no_seal_cancels_a_pass_until_the_next(repo, limit):
    repo.put("job.sh", 'if [ -n "$DIE" ]; then [ "$DIE" = 1 ] || kill -9 $PPID; exit 1; fi')
    run(repo, "--no-trace", command="sh job.sh")
    later = ("run", "--no-trace", "--", "sh", "job.sh")
    repo.sealcase(*later, env={"DIE": limit, "SEALCASE_MAX_FILES": limit}, exits=1 if limit == "1" else -9)
    assert "has left no seal" in check(repo, 4, command="sh job.sh")
    run(repo, "--no-trace", command="sh job.sh")
    check(repo, 0, command="sh job.sh")
    assert list((repo.store / "started").iterdir()) == []


@pytest.mark.parametrize(
    ("script", "exits"),
    [
        ("cp test_pay.py ../kept; echo > test_pay.py; cat test_pay.py; cp ../kept test_pay.py", 3),
        ("mv test_pay.py ../kept; ls; mv ../kept test_pay.py", 3),
        ("cp test_pay.py ../kept; cp ../kept test_pay.py; cat test_pay.py", 0),
    ],
)
def test_a_tracked_file_that_was_swapped_and_put_back_makes_a_receipt_stale(repo, script, exits):
    repo.put("job.sh", script)
    run(repo, command="sh job.sh")
    assert ("test_pay.py" in check(repo, exits, command="sh job.sh")) == bool(exits)


def test_files_beside_a_git_file_that_leads_nowhere_are_judged_like_any_others(repo):
    repo.put("vendor/lib.py", "rate = 1\n")
    repo.put("vendor/.git", "gitdir: ../.git/modules/vendor\n")
    run(repo)
    check(repo, 0)
    repo.put("vendor/lib.py", "rate = 2\n")
    assert "Edited since: vendor/lib.py" in check(repo, 3)
