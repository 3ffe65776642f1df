import json

import pytest
from hypothesis import given, settings

from sealcase.format.agent import Turn
from sealcase.format.content import EXECUTABLE, PLAIN, Item
from sealcase.format.counts import TestCounts as Counts
from sealcase.format.documents.receipt_file import REQUIRED, is_receipt, write_receipt
from sealcase.format.envelope import SigningKey
from sealcase.format.predicate import Gap
from sealcase.gate.facts import Candidate, Exit, Refusal
from sealcase.gate.receipts import read_receipt
from sealcase.secrets.scanner import fingerprint
from tests.client.format.tampering import SEEDED, encoded, one_field_changed, tampered
from tests.client.gate.cases import CONTENT, judged, reasons, sealed
from tests.services.samples import KEY

STRANGER = SigningKey(bytes(32))
PAY = CONTENT["src/pay.py"]
FAILING = {"receipt": {"exit_code": 1}}
TURN = {"receipt": {"exit_code": None, "outcome": "turn"}, "turn": Turn(), "workspace_after": None}
TESTS = {"policy": "min_tests = 1"}
FILE = write_receipt(sealed().seal)
PLAIN_RECEIPT = {name: json.loads(FILE)[name] for name in REQUIRED}


def today(**files):
    content = {**CONTENT, **{name.replace("__", "/").replace("_py", ".py"): item for name, item in files.items()}}
    return {"today": {"content": {name: item for name, item in content.items() if item}}}


# Each: how the run differs, how the check differs, the exit, and some of its reason.
CASES = {
    "a passing run": ({}, {}, 0, ""),
    "a failing run": (FAILING, {}, 4, "exited 1"),
    "a run that hung": ({"receipt": {"exit_code": None, "outcome": "timeout"}}, {}, 4, "never exited"),
    "a killed run": ({"receipt": {"exit_code": None, "outcome": "signal", "signal": 9}}, {}, 4, "signal 9"),
    "an edit": ({}, today(src__pay_py=Item(PLAIN, "b" * 64)), 3, "Edited since: src/pay.py"),
    "a new file": ({}, today(new_py=PAY), 3, "Added since: new.py"),
    "a removed file": ({}, today(src__pay_py=None), 3, "Removed since: src/pay.py"),
    "a new executable bit": ({}, today(src__pay_py=PAY._replace(mode=EXECUTABLE)), 3, "src/pay.py"),
    "an edit, without listings": ({}, {**today(new_py=PAY), "trees": False}, 3, "not at hand"),
    "no edit, without listings": ({}, {"trees": False}, 0, ""),
    "an unreadable file": ({}, today(src__pay_py=Item(PLAIN, "")), 3, "No seal can speak"),
    "a withheld file": (
        {"workspace_after": None},
        {"trees": {"left": {**CONTENT, "src/pay.py": Item(PLAIN, fingerprint(PAY.digest))}}},
        0,
        "",
    ),
    "an edited withheld file": (
        {"workspace_after": None},
        {"trees": {"left": {**CONTENT, "src/pay.py": Item(PLAIN, fingerprint("b" * 64))}}},
        3,
        "src/pay.py",
    ),
    "a new commit": ({}, {"today": {"head": "b" * 40}}, 3, "same_commit = false"),
    "a new commit of the same bytes": ({}, {"today": {"head": "b" * 40}, "policy": "same_commit = false"}, 0, ""),
    "a new .sealignore": ({}, {"today": {"sealignore": ("*",)}}, 3, ".sealignore"),
    "a tracked file changed by the run": ({"workspace_after": {"changed": ("src/pay.py",)}}, {}, 3, "run itself"),
    "a listed one": ({"workspace_after": {"changed": ("src/pay.py",)}}, {"policy": 'may_change = "src/"'}, 0, ""),
    "an untracked one": ({"workspace_after": {"changed": ("out.csv",)}}, {}, 0, ""),
    "a file that deleted itself": ({"workspace_after": {"relied_on": ("conftest.py",)}}, {}, 3, "conftest.py"),
    "an edit during the run": ({"gaps": (Gap("concurrent_change", "src/pay.py", ""),)}, {}, 3, "while the command ran"),
    "too old": ({}, {"policy": 'max_age = "1h"'}, 3, "1:59:58 old"),
    "young enough": ({}, {"policy": 'max_age = "2h"'}, 0, ""),
    "dated in the future": (
        {"receipt": {"finished_utc": "2030-01-01T00:00:00Z"}},
        {"policy": 'max_age = "2h"'},
        3,
        "future",
    ),
    "a lint run": ({"entry_command": ("ruff", "check")}, {}, 6, "`ruff check`"),
    "more arguments": ({"entry_command": ("pytest", "-q", "-k", "easy")}, {}, 6, "-k easy"),
    "one argument that reads the same": ({"entry_command": ("pytest -q",)}, {}, 6, "'pytest -q'"),
    "only the receipt's text fits": (
        {"entry_command": ("true",), "receipt": {"command": "pytest -q"}},
        {},
        6,
        "`true`",
    ),
    "another folder": ({"context": {"cwd": "/project/docs"}}, {}, 6, "in docs"),
    "the policy's folder": ({"context": {"cwd": "/project/docs"}}, {"policy": 'folder = "./docs/"'}, 0, ""),
    "options in a variable": ({"env_snapshot": {"env_names": ("PYTEST_ADDOPTS",)}}, TESTS, 6, "PYTEST_ADDOPTS"),
    "a listed value": (
        {"env_snapshot": {"env": {"PYTEST_ADDOPTS": "-x"}}},
        {"policy": 'min_tests = 1\nvariables = ["PYTEST_ADDOPTS=-x"]'},
        0,
        "",
    ),
    "another platform": ({}, {"flags": {"platform": "macos"}}, 7, "linux x86_64"),
    "another architecture": ({}, {"flags": {"platform": "linux-arm64"}}, 7, "platform"),
    "the platform, in other words": ({}, {"flags": {"platform": "Linux/amd64"}}, 0, ""),
    "a flag against the policy's platform": (
        {},
        {"flags": {"platform": "linux"}, "policy": 'platform = "darwin"'},
        7,
        "",
    ),
    "another host": ({}, {"policy": 'host = ["ci-*"]'}, 7, "build-07"),
    "a listed host": ({}, {"policy": 'host = ["ci-*", "build-*"]'}, 0, ""),
    "a runtime that only begins the same": ({}, {"policy": 'runtime = "Python 3.1"'}, 7, "3.12.1"),
    "the runtime": ({}, {"policy": 'runtime = "python 3.12"'}, 0, ""),
    "no tests run": ({"tests": (Counts("pytest"),)}, TESTS, 4, "0 passed"),
    "no test counts": ({"tests": ()}, TESTS, 4, "no test counts"),
    "all skipped": ({"tests": (Counts("pytest", skipped=3),)}, TESTS, 4, "3 skipped"),
    "a swallowed failure": ({"tests": (Counts("pytest", 2, 1),)}, TESTS, 4, "tests failed"),
    "tests counted twice": ({"tests": (Counts("junit", 3), Counts("pytest", 3))}, {"policy": "min_tests = 4"}, 4, "4"),
    "an unknown key": ({"key": STRANGER}, {}, 8, "neither this machine's"),
    "an unknown key, where unsigned will do": ({"key": STRANGER}, {"flags": {"require": "unsigned"}}, 0, ""),
    "a listed key": ({"key": STRANGER}, {"policy": f'keys = """{STRANGER.public.pem}"""'}, 0, ""),
    "this machine's key, where others are listed": ({}, {"policy": f'keys = ["{STRANGER.public.keyid}"]'}, 8, "list"),
    "a flag against the policy's keys": (
        {},
        {"policy": f'keys = ["{STRANGER.public.keyid}"]', "flags": {"require": "unsigned"}},
        8,
        "list",
    ),
    "a revoked key": ({}, {"policy": f'keys = "{KEY.public.keyid}"', "revoked_keys": {KEY.public.keyid}}, 8, "revoked"),
    "a withdrawn run": ({}, {"standing": {"conclusion": "withdrawn"}}, 8, "withdrawn"),
    "a turn": (TURN, {}, 2, "No run"),
    "a fork": ({"parent": "c" * 64}, {}, 2, "No run"),
    "8 before 7, 3 and 4": ({"key": STRANGER, **FAILING}, {"flags": {"platform": "darwin"}, **today(a=PAY)}, 8, ""),
    "7 before 3 and 4": (FAILING, {"flags": {"platform": "darwin"}, **today(a=PAY)}, 7, ""),
    "3 before 4": (FAILING, today(a=PAY), 3, "exited 1"),
}


@pytest.mark.parametrize(("run", "check", "code", "reason"), CASES.values(), ids=CASES)
def test_a_receipt_gets_its_exit(run, check, code, reason):
    judgement = judged(sealed(**run), **check)
    assert judgement.exit == code, reasons(judgement)
    assert reason in reasons(judgement)
    assert bool(judgement.fix) == bool(code)


DAMAGED = Candidate(source="a test", fault=Refusal(Exit.UNTRUSTED, "It was altered."))


@pytest.mark.parametrize(
    ("newest_first", "code"),
    [
        ([], 2),
        ([sealed(**FAILING), sealed()], 4),
        ([sealed(), sealed(**FAILING)], 0),
        ([sealed(entry_command=("ruff",), **FAILING), sealed()], 0),
        ([DAMAGED, sealed()], 8),
        ([sealed(), DAMAGED], 0),
        ([sealed(parent="c" * 64), sealed(**FAILING)], 4),
        ([sealed(key=STRANGER), sealed(**FAILING)], 4),
        ([sealed(context={"os": "darwin"}, **FAILING), sealed()], 0),
    ],
)
def test_the_newest_receipt_that_could_count_is_judged(newest_first, code):
    assert judged(*newest_first, policy='platform = "linux"').exit == code


@pytest.mark.parametrize(
    ("fields", "check", "code"),
    [
        ({}, {}, 0),
        ({}, {"flags": {}}, 8),
        ({"command": "ruff"}, {"flags": {}}, 8),
        ({}, {"policy": 'require = "signed"'}, 8),
        ({"command": "pytest  '-q'"}, {}, 0),
        ({"command": "pytest -q || true"}, {}, 6),
        ({"command": None}, {}, 6),
        ({"exit_code": None}, {}, 4),
        ({"exit_code": 1}, {}, 4),
        ({"exit_code": False}, {}, 8),
        ({"outcome": "timeout"}, {}, 4),
        ({"hostname": None}, {}, 0),
        ({"git_head": None}, {}, 3),
        ({"git_head": None}, {"today": {"head": None}}, 3),
        ({"git_head": "b" * 40}, {"policy": "same_commit = false"}, 3),
        ({}, {"today": {"uncommitted": ("src/pay.py",)}}, 3),
        ({"kernel": "Darwin 24.1.0 arm64"}, {"policy": 'platform = "linux"'}, 7),
        ({"kernel": None}, {"policy": 'platform = "linux"'}, 7),
        ({"tests": [{"runner": "pytest", "passed": 9}]}, TESTS, 4),
        ({"envelope": PLAIN_RECEIPT}, {}, 8),
    ],
)
def test_a_plain_receipt_holds_only_when_asked_for_and_on_a_clean_tree(fields, check, code):
    receipt = read_receipt(encoded(PLAIN_RECEIPT | fields), "receipt.json")
    assert judged(receipt, **{"flags": {"require": "unsigned"}, **check}).exit == code


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (FILE, 0),
        (FILE.replace(b"\n", b"\r\n").decode().encode("utf-16"), 0),
        (sealed().seal.document, 0),
        (None, 2),
        (b"", 2),
        (b"All tests passed", 5),
        (b"[]", 5),
        (FILE.replace(b'"exit_code": 0', b'"exit_code": 0, "exit_code": 0'), 8),
        (FILE.replace(b'"exit_code": 0', b'"exit_code": false'), 8),
        (write_receipt(sealed(**FAILING).seal).replace(b'"exit_code": 1', b'"exit_code": 0'), 8),
        (write_receipt(sealed(entry_command=("ruff",)).seal), 6),
        (write_receipt(sealed(parent="c" * 64).seal), 8),
        (write_receipt(sealed(**TURN).seal), 8),
        *((encoded({k: v for k, v in json.loads(FILE).items() if k != name}), 5) for name in REQUIRED),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_receipt_file_gets_its_exit(data, code):
    assert judged(read_receipt(data, "receipt.json")).exit == code


def test_no_field_of_a_receipt_file_can_be_edited():
    fields = json.loads(FILE)
    edited = [
        each for each in one_field_changed(fields) if each.keys() == fields.keys() and each["sealcase_receipt"] == 1
    ]
    assert len(edited) > 20
    assert {judged(read_receipt(encoded(each), "receipt.json")).exit for each in edited} == {8}


@settings(SEEDED)
@given(tampered(write_receipt(sealed(**FAILING).seal)))
def test_no_damage_turns_a_failure_into_a_pass(data):
    assert judged(read_receipt(data, "receipt.json")).exit in (2, 4, 5, 8)
    assert not is_receipt(data)
