import pytest

from sealcase.format.content import PLAIN, Item
from sealcase.format.envelope import SigningKey
from sealcase.format.predicate import Artifact, Package, PythonEnvironment, Recording, Repository, Tolerance
from sealcase.format.report import Cause, Report, Witness
from sealcase.format.tree import FILE, FOLDER, LINK, UNREAD, WITHHELD, Entry
from tests.client.gate.cases import BEFORE, CONTENT, judged, reasons, sealed

TREE = "d" * 64
SOME_FILE = Entry(FILE, 0o644, 9, TREE)
OLD_TEMP = "/tmp/pytest-of-agent/pytest-7"
TEST = "tests/test_pay.py"


def server(verdict="reproduced", conclusion="verified", witness="reproduced", pending=False, rested_on=None, **report):
    rerun = verdict and Report(id="", seal="", verdict=verdict)
    its_verdict = {"qualified": "reproduced", "revoked": "reproduced"}.get(witness, witness)
    last_witness = Report(id="", seal="", verdict=its_verdict, witness=rested_on, **report) if witness else None
    record = {"last_rerun": rerun, "last_witness": last_witness, "witness": witness, "witness_pending": pending}
    return {"standing": {"conclusion": conclusion, **record}}


def python(*packages, prefix="/project/.venv", **fields):
    described = {"version": "3.12.1", "prefix": prefix, "base_prefix": "/usr", "virtual": True, **fields}
    return {"env_snapshot": {"pythons": (PythonEnvironment(packages=packages, **described),)}}


def state(path, entry=SOME_FILE, **trees):
    return {"trees": {"state": {path: entry}, **trees}}


def variables(**env):
    return {"env_snapshot": {"env": env}}


NEEDED_SEEN_PATHS = server(witness="qualified", rested_on=Witness(needed_seen_paths=True))
# Each: how the run differs, how the check differs, what the refusal names, and the policy that allows it, if any.
REFUSED = {
    "no server": ({}, {"standing": None}, "Only a server", None),
    "never pushed": ({}, {"standing": None, "has_server": True}, "doesn't hold it", None),
    "never rerun": ({}, server(None, "unverified"), "not rerun it yet", None),
    "another result": ({}, server("changed"), "`changed`", None),
    "blocked": ({}, server("blocked"), "`blocked`", None),
    "in doubt": ({}, server(conclusion="needs_reverification"), "needs_reverification", None),
    "no witness": ({}, server(witness=""), "had no witness", None),
    "a witness on its way": ({}, server(witness="", pending=True), "not run yet", None),
    "a witness that failed": ({}, server(witness="failed", causes=(Cause("a", "make", "Gone."),)), "make: Gone.", None),
    "a revoked toolchain": ({}, server(witness="revoked"), "no longer trusts", None),
    "a qualified witness": (
        {},
        server(witness="qualified") | state("/project/node_modules/x.js"),
        "x.js",
        'may_use = "node_modules/"',
    ),
    "a path that had to exist": (
        {},
        NEEDED_SEEN_PATHS | state("/project/dist/app.bin", Entry(UNREAD, 0o644, 70, "")),
        "doesn't list: dist/app.bin",
        'may_use = "dist/"',
    ),
    "a folder that had to exist": (
        {},
        NEEDED_SEEN_PATHS | state("/srv/skip", Entry(FOLDER, 0o755, 0, "")),
        "doesn't list: /srv/skip/",
        'may_use = "/srv/skip/"',
    ),
    "a copy with dummies": ({}, {"trees": {"dummies": frozenset(["/project/.env"])}}, ".env", 'may_use = ".env"'),
    "an outside repository": (
        {"files": {"git": (Repository("/srv/tools", TREE, beyond=True),)}},
        {},
        "/srv/tools/.git",
        'may_use = "/srv/tools/"',
    ),
    "untraced": ({"capture": "scan"}, {}, "not traced", None),
    "no listings": ({}, {"trees": False}, "listings", None),
    "a patched package": (python(Package("pytest", "9", "patched", False, TREE)), {}, "patched packages: pytest", None),
    "a package with files removed": (python(Package("pytest", "9", removed=("site/x.py",))), {}, "pytest", None),
    "a local package": (python(Package("my-lib", "1", "local", False, TREE)), {}, "my-lib", 'packages = "My_Lib"'),
    "a pin that no index has": ({}, server(copied_packages=("pytest",)), "pytest", 'packages = "pytest"'),
    "loose files": (
        python(loose_files=TREE),
        {"trees": {"loose": ("site/evil.pth",)}},
        "evil.pth",
        'packages = "site/*.pth"',
    ),
    "an ignored file": ({}, state("/project/conftest.py"), ": conftest.py", 'may_use = "./conftest.py"'),
    "a file dressed as a cache": ({}, state("/project/.hypothesis/x.py"), "x.py", 'may_use = ".hypothesis/"'),
    "an outside file": ({}, state("/srv/prices.csv"), "/srv/prices.csv", 'may_use = "/srv/*.csv"'),
    "a file at home": ({}, state("/home/agent/.gitconfig"), ".gitconfig", 'may_use = "~/.gitconfig"'),
    "a link to another program": (
        {},
        state("/tmp/x/pytest", Entry(LINK, 0o777, 0, "/bin/true")),
        "/tmp/x/pytest",
        None,
    ),
    "an empty program": (variables(PATH="/tmp/x"), state("/tmp/x/pytest", Entry(UNREAD, 0o755, 0, "")), "pytest", None),
    "code in pytest's temp folder": ({}, state(f"{OLD_TEMP}/x.py", Entry(FILE, 0o644, 0, TREE)), "x.py", None),
    "a link there": (variables(PATH=OLD_TEMP), state(f"{OLD_TEMP}/go", Entry(LINK, 0o777, 0, "/bin/true")), "go", None),
    "an empty module": ({}, state("/project/tests/pytest.ini", Entry(UNREAD, 0o644, 0, "")), "pytest.ini", None),
    "a withheld test": (
        {},
        {"trees": {"before": {**BEFORE, TEST: Entry(WITHHELD, 0o644, 9, "f" * 32)}}},
        f"ran without these files, and `may_use` doesn't list them: {TEST}",
        f'may_use = "{TEST}"',
    ),
    "a folder that can't be entered": (
        {},
        {"trees": {"before": {**BEFORE, "tests": Entry(FOLDER, 0, 0, "")}}},
        "tests",
        None,
    ),
    "an environment over the tests": (python(prefix="/project/tests"), {}, TEST, None),
    "a file that deleted itself": (
        {"artifact_seal": (Artifact("conftest.py", None, None, (), deleted=True),)},
        {"trees": {"before": {**BEFORE, "conftest.py": SOME_FILE}}},
        "conftest.py",
        'may_change = "conftest.py"',
    ),
    "tracked bytecode": ({}, {"today": {"bytecode": ("__pycache__/pay.pyc",)}}, "pay.pyc", None),
    "a sealed variable": (variables(SKIP_SLOW="1"), {}, "SKIP_SLOW", 'variables = "SKIP_SLOW"'),
    "a named variable beside an ordinary one": (
        {"env_snapshot": {"env": {"SKIP_SLOW": "1", "CI": "true"}, "env_ordinary": ("CI",)}},
        {},
        "SKIP_SLOW",
        'variables = "SKIP_SLOW"',
    ),
    "programs from the workspace": (variables(PATH="src:/usr/bin"), {}, "PATH let src", 'variables = "PATH"'),
    "modules from a folder": (variables(PYTHONPATH="/project/src"), {}, "src", 'variables = "PYTHONPATH=/project/src"'),
    "modules from git's files": (variables(PYTHONPATH=".git/info/exclude"), {}, ".git/info/exclude", None),
    "standard input": ({"streams": {"stdin": TREE}}, {}, "standard input", 'may_use = "/dev/stdin"'),
    "a recording": ({"recording": Recording(TREE, 1)}, {}, "recording", "may_replay = true"),
    "ignored output": ({"comparison": {"ignore_stdout": True}}, {}, "--ignore-stdout", "may_ignore_stdout = true"),
    "a mask": ({"comparison": {"mask": (".*",)}}, {}, "mask .*", '[compare]\nmask = [".*"]'),
    "an ignore rule": ({"comparison": {"ignore": ("*",)}}, {}, "ignore *", '[compare]\nignore = ["*"]'),
    "a tolerance": (
        {"comparison": {"tolerance": (Tolerance("*.csv", 9.0),)}},
        {},
        "tolerance *.csv",
        '[[compare.tolerance]]\npath = "*.csv"\nabsolute = 9',
    ),
}


def witnessed(run, check, policy=""):
    return judged(sealed(**run), flags={"require": "witnessed"}, policy=f"\n{policy}", **server() | check)


@pytest.mark.parametrize(("run", "check", "named", "allowing"), REFUSED.values(), ids=REFUSED)
def test_what_the_worker_did_not_prove_is_named_unless_the_policy_lists_it(run, check, named, allowing):
    judgement = witnessed(run, check)
    assert judgement.exit == 8, reasons(judgement)
    assert named in reasons(judgement), reasons(judgement)
    if allowing:
        assert reasons(witnessed(run, check, allowing)) == ""


@pytest.mark.parametrize(
    ("run", "check"),
    [
        ({}, {}),
        ({"key": SigningKey(bytes(32))}, {}),
        (python(Package("pytest", "9", "index", True, TREE), Package("unused", "1", "editable")), {}),
        (variables(PATH="/project/.venv/bin:/usr/bin", PYTHONPATH="/project", LC_ALL="C"), {}),
        ({}, state("/project/.pytest_cache/v/cache/nodeids")),
        ({}, state(OLD_TEMP, Entry(UNREAD, 0o644, 0, ""), read={OLD_TEMP})),
        ({}, state(f"{OLD_TEMP}/test_acurrent", Entry(LINK, 0o777, 0, f"{OLD_TEMP}/test_a0"))),
        ({}, state("/project/build.log", Entry(UNREAD, 0o644, 70, ""))),
        ({}, {"trees": {"before": {**BEFORE, ".env": Entry(WITHHELD, 0o600, 9, "f" * 32)}}}),
    ],
)
def test_an_ordinary_run_that_reproduced_is_witnessed(run, check):
    assert witnessed(run, check).exit == 0


def test_a_pattern_for_outside_files_does_not_cover_a_workspace_that_was_put_there():
    assert witnessed({}, state("/project/conftest.py"), 'may_use = "/project/**"').exit == 8


def test_no_policy_can_list_a_patched_package():
    assert witnessed(python(Package("pytest", "9", "patched", True, TREE)), {}, 'packages = "pytest"').exit == 8


def test_a_seal_that_claims_todays_content_over_other_files_is_stale():
    assert witnessed({}, {"trees": {"left": {**CONTENT, TEST: Item(PLAIN, TREE)}}}).exit == 3


def test_where_and_when_a_run_was_made_need_a_trusted_key():
    assert witnessed({"key": SigningKey(bytes(32))}, {}, 'host = "build-07"').exit == 8
