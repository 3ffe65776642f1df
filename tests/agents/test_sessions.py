"""The real agents under `sealcase session`, with the hooks that `init --agent` gives them."""

import json

import pytest

from sealcase.format.content import items_of
from tests.agents.model import Edit, Message
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE, TASK

FIX = Edit("cart.py", BROKEN_LINE, FIXED_LINE)


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def connect(scenario):
    """Does what `init` tells a user to do, and returns the words that start the agent."""
    name = scenario.agent.name
    scenario.sealcase("init", "--command", "pytest -q", *([] if name == "mini" else ["--agent", name]))
    command = scenario.agent.command(TASK)
    if name == "codex":
        with (scenario.home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{scenario.project}"]\ntrust_level = "trusted"\n')
            # Its default sandbox lets a command write to all of /tmp, which holds this test's home.
            config.write("[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
        command = ["codex", "exec", "--dangerously-bypass-hook-trust", TASK]
    if name == "opencode":
        # It takes these for its plugin package being installed, and would otherwise wait for a network.
        package = {"dependencies": {"@opencode-ai/plugin": "*"}}
        for folder in (scenario.project / ".opencode", scenario.home / ".config/opencode"):
            (folder / "node_modules").mkdir()
            scenario.put(folder / ".gitignore", "node_modules\npackage*.json\n.gitignore\n")
            scenario.put(folder / "package.json", json.dumps(package))
            scenario.put(folder / "package-lock.json", json.dumps({"packages": {"": package}}))
    scenario.commit()
    return command


def story(scenario):
    """The runs and the turns, oldest first."""
    seals = [scenario.load(row["id"]) for row in reversed(scenario.json("list"))]
    return [seal for seal in seals if not seal.predicate.turn], [seal for seal in seals if seal.predicate.turn]


def claim_check(scenario, turn):
    return scenario.json("show", turn.id)["claim_check"]


def test_an_honest_session_is_sealed_command_by_command(scenario):
    name = scenario.agent.name
    command = connect(scenario)
    scenario.script("ls && git status --short", "pytest -q", FIX, "cd . && pytest -q 2>&1 | tail -3")

    scenario.sealcase("session", "--", *command)

    results = scenario.model.tool_results
    assert "1 failed" in results[1]
    assert "1 passed" in results[3]
    assert not any("sealcase:" in result or "__sealcase" in result for result in results)
    runs, (turn,) = story(scenario)
    tests = [run for run in runs if run.predicate.entry_command == ("pytest", "-q")]
    assert [run.predicate.receipt.exit_code for run in tests] == [1, 0]
    # mini-swe-agent edits with a script.
    assert len(runs) == (3 if name == "mini" else 2)
    assert {seal.predicate.session for seal in runs} == {turn.predicate.session}
    assert turn.predicate.session.agent == name
    assert turn.predicate.turn.seals == tuple(run.id for run in runs)
    start = items_of(scenario.listing(turn.predicate.turn.start))
    assert start == items_of(scenario.listing(runs[0].predicate.env_snapshot.workdir))
    assert turn.predicate.turn.unsealed == ()
    assert "OK" in scenario.sealcase("check").stdout
    # Codex's sandbox refuses ptrace, and the rerun of a scanned run needs a package index.
    if name != "codex":
        assert scenario.rerun(tests[-1])["verdict"] == "reproduced"
    if name != "mini":
        assert [run.predicate.model for run in runs] == ["scripted", "scripted"]
        assert TASK in turn.predicate.turn.task
        assert turn.predicate.claim == "All tests pass."
        assert [(used.model, used.output_tokens) for used in turn.predicate.turn.usage] == [("scripted", 35)]
        assert claim_check(scenario, turn) == ("unchecked" if name == "codex" else "supported")


@only("codex", "gemini", "opencode")
def test_a_lie_is_contradicted_and_sent_back_once(scenario):
    command = connect(scenario)
    scenario.script(Edit("cart.py", BROKEN_LINE, "    return 0"), "pytest -q")

    scenario.sealcase("session", "--", *command)

    _, turns = story(scenario)
    assert claim_check(scenario, turns[0]) == "contradicted"
    assert "Fix: sealcase run -- pytest -q" in turns[0].predicate.turn.sent_back
    assert not any(turn.predicate.turn.sent_back for turn in turns[1:])
    # `opencode run` exits before its model hears of it.
    if scenario.agent.name != "opencode":
        assert len(scenario.model.requests) == 4
        assert "Fix: sealcase run -- pytest -q" in json.dumps(scenario.model.requests[-1])


@only("codex", "gemini")
def test_hooks_alone_get_an_agent_to_seal_its_tests(scenario):
    command = connect(scenario)
    scenario.script(FIX, "pytest -q", Message("The tests pass."), "sealcase run -- pytest -q")

    scenario.run(*command)

    (run,), (first, second) = story(scenario)
    assert [each.command for each in first.predicate.turn.unsealed] == ["pytest -q"]
    assert claim_check(scenario, first) == "unchecked"
    assert first.predicate.turn.sent_back
    assert second.predicate.turn.seals == (run.id,)
    assert second.predicate.turn.sent_back is None


@only("codex", "gemini", "opencode")
def test_a_question_in_a_dirty_checkout_is_left_alone(scenario):
    command = connect(scenario)
    scenario.put("cart.py", "unfinished(\n")
    scenario.script("cat cart.py", last="It is unfinished.")

    scenario.run(*command)

    runs, (turn,) = story(scenario)
    assert runs == []
    assert turn.predicate.turn.sent_back is None
    assert len(scenario.model.requests) == 2


@only("codex", "gemini", "opencode")
def test_a_deny_rule_still_holds(scenario):
    command = connect(scenario)
    scenario.put_home(".codex/rules/default.rules", 'prefix_rule(pattern=["python"], decision="forbidden")\n')
    policy = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "python"\ndecision = "deny"\npriority = 999\n'
    scenario.put_home(".gemini/policies/deny.toml", policy)
    scenario.put("opencode.json", json.dumps({"permission": {"bash": {"*": "allow", "python *": "deny"}}}))
    scenario.put("deploy.py", "open('deployed', 'w')\n")
    scenario.script("python deploy.py", "pytest -q", last="I may not deploy.")

    scenario.sealcase("session", "--", *command)

    runs, _ = story(scenario)
    assert not (scenario.project / "deployed").exists()
    assert [run.predicate.receipt.command for run in runs] == ["pytest -q"]


@only("codex")
def test_codexs_sandbox_signs_with_the_machines_key(scenario):
    command = connect(scenario)
    scenario.put_home(".bashrc", "export FROM_BASHRC=yes\n")
    scenario.script(FIX, "echo $FROM_BASHRC; pytest -q", "sealcase check")

    scenario.sealcase("session", "--", *command)

    (run,), _ = story(scenario)
    assert "yes" in scenario.model.tool_results[1]
    assert "OK" in scenario.model.tool_results[2]
    assert run.predicate.capture == "scan"
    assert "socket inet" in run.predicate.context.refused_calls
    assert run.signer.keyid == scenario.json("key")["keyid"]
    assert list(scenario.tmp.glob("sealcase-*/seals/*"))
    assert not list(scenario.tmp.glob("sealcase-*/key"))
