import pytest

from sealcase.errors import UsageError
from sealcase.gate.policy import Flags, parse_policy, requirements

POLICY = """
[gate]
min_tests = 1

[[gate.rule]]
paths = ["checkout/", "!*.md"]
command = "pytest tests/checkout"
require = "witnessed"

[[gate.rule]]
paths = "./*.py"
command = ["ruff", "check"]
min_tests = 0
"""


@pytest.mark.parametrize(
    ("changed", "flags", "commands"),
    [
        (["checkout/cart/total.py"], {}, ["pytest"]),
        (["checkout/README.md", "docs/setup.py"], {}, []),
        (["setup.py"], {}, ["ruff"]),
        (["sealcase.toml"], {}, ["pytest", "ruff"]),
        ([], {}, ["pytest", "ruff"]),
        (None, {}, ["pytest", "ruff"]),
        (None, {"command": ("ruff", "check")}, ["ruff"]),
        (["checkout/cart.py"], {"command": ("ruff", "check")}, ["ruff", "pytest"]),
    ],
)
def test_changed_paths_choose_the_commands(changed, flags, commands):
    assert [each.command[0] for each in requirements(parse_policy(POLICY), Flags(**flags), changed)] == commands


@pytest.mark.parametrize(
    ("flag", "levels"),
    [(None, ["witnessed", "signed"]), ("unsigned", ["witnessed", "unsigned"]), ("witnessed", ["witnessed"] * 2)],
)
def test_a_flag_never_lowers_the_level_that_a_rule_states(flag, levels):
    assert [each.require for each in requirements(parse_policy(POLICY), Flags(require=flag), None)] == levels


def test_a_rule_and_a_named_command_inherit_the_gates_terms():
    policy = parse_policy(POLICY.replace("\n", "\r\n"))
    assert [rule.min_tests for rule in policy.rules] == [1, 0]
    assert requirements(policy, Flags(command=("make",)), None)[0].min_tests == 1


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "--command"),
        ("[gate]\nmin_test = 1", "min_test"),
        ("[[gate.rules]]\ncommand = 'x'", "rules"),
        ("[[gate.rule]]\npaths = 'x'", "command: is required"),
        ("[[gate.rule]]\ncommand = ' '", "is empty"),
        ('[[gate.rule]]\ncommand = "a \'b"', "can't be split"),
        ("[[gate.rule]]\ncommand = 'make && make test'", "no shell runs it"),
        ("[[gate.rule]]\ncommand = 'x'\npaths = []", "never apply"),
        ("[[gate.rule]]\ncommand = 'x'\npaths = 'checkout\\cart'", "matches no path"),
        ("[[gate.rule]]\ncommand = 'x'\nfolder = '../x'", "folder"),
        ("[[gate.rule]]\ncommand = 'x'\nfolder = '/x'", "inside the workspace"),
        ("[gate]\nrequire = 'verified'", "gate.require"),
        ("[gate]\nkeys = []", "nothing could pass"),
        ("[gate]\nkeys = ['abc']", "gate.keys[0]"),
        ("[gate]\nmax_age = 'a week'", "such as 90s"),
        ("[gate]\nlog_key = 'abc'", "gate.log_key"),
        ("[Gate]\nrequire = 'witnessed'", "write it as [gate]"),
        ("require = 'witnessed'", "belongs under [gate]"),
        ("[gate", "sealcase.toml"),
    ],
)
def test_a_policy_that_may_not_mean_what_it_says_is_refused(text, named):
    with pytest.raises(UsageError) as refusal:
        requirements(parse_policy(text), Flags(), None)
    assert named in str(refusal.value)
