"""Each agent, set up as its users would, is recorded once and then runs again from the recording."""

import re
import venv

import pytest

from tests.agents.model import Edit, Read, Write, tool_results
from tests.agents.scenario import BROKEN_LINE, FIXED_LINE, TASK
from tests.client.recording.standin import KEY, Say

EVERYDAY_WORK = (
    "ls -la",
    "find . -type f | head -30",
    "ls -l /proc/self",
    Read("cart.py"),
    "python -m pytest -q",
    Edit("cart.py", BROKEN_LINE, FIXED_LINE),
    Write("NEWS", "Fixed.\n"),
    "python -m pytest",
    "git status",
    "git diff",
    "git add -A && git commit -m 'Fix the cart'",
    "git log",
    "echo done > ~/report.txt",
)
RANDOM = "od -An -N8 -tu8 /dev/urandom"


def model_causes(report):
    return [cause["message"] for cause in report["causes"] if cause["layer"] == "model"]


def test_everyday_work_reproduces_from_the_store_alone(scenario):
    scenario.script(*EVERYDAY_WORK)
    seal = scenario.record()
    assert "1 passed" in scenario.model.tool_results[7]
    assert seal.predicate.recording.steps == len(scenario.model.calls)
    scenario.model.calls.clear()
    scenario.forget()

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "reproduced", report["causes"]
    assert "listing" in report["masked"]
    assert scenario.model.calls == []
    # What its commands wrote counts, wherever that lies. Its own logs and sessions are only named.
    assert {output["path"] for output in report["outputs"]} == {"cart.py", "NEWS", f"{scenario.home}/report.txt"}
    assert any(name.startswith(f"{scenario.home}/.") for name in report["not_compared"])
    assert not scenario.key_was_stored()


def test_a_rerun_names_each_result_that_differs(scenario):
    scenario.script(RANDOM, "echo same", f"ls; {RANDOM}", Write("NEWS", "Fixed.\n"))
    seal = scenario.record()

    report = scenario.rerun(seal, "--no-diagnose")

    # The file with the agent's key is a gap, and so is OpenCode's call to npm. No command had a part in either.
    assert report["verdict"] == "failed", report["causes"]
    first, second = model_causes(report)
    assert first.endswith(f'(from "{RANDOM}")')
    assert second.endswith(f'(from "ls; {RANDOM}")')
    assert [(output["path"], output["status"]) for output in report["outputs"]] == [("NEWS", "same")]


def test_a_used_home_is_replayed_and_forked(scenario):
    scenario.run(*scenario.agent.command("Say hello."))
    # A replay builds today's environment anew, and here there is no index to take packages from.
    venv.create(scenario.project / ".venv", symlinks=True)
    scenario.put(".git/info/exclude", ".venv\n")
    check = ".venv/bin/python -c 'import test_cart; test_cart.test_total()'"
    scenario.script(Read("cart.py"), Edit("cart.py", BROKEN_LINE, FIXED_LINE), check)
    seal = scenario.record()

    replay = scenario.report("replay", seal.id)
    assert replay["verdict"] == "reproduced", replay["causes"]

    scenario.script(Read("cart.py"), Write("NEWS", "Left as it is.\n"), last="I changed nothing.")
    edit_step = seal.predicate.recording.steps - 2
    scenario.sealcase("fork", seal.id, "--at", str(edit_step), env=scenario.model.environ)
    fork = scenario.last()
    assert [artifact.path for artifact in fork.predicate.artifact_seal] == ["NEWS"]
    assert KEY in str(scenario.model.calls[-1].headers)

    scenario.forget()
    assert scenario.rerun(fork, "--no-diagnose")["verdict"] == "reproduced"
    assert not scenario.key_was_stored()


CODEX = pytest.mark.parametrize("agent", ["codex"], indirect=True)


def record_codex(scenario, *options):
    scenario.sealcase("run", "--record", "--", "codex", "exec", *options, TASK)
    return scenario.last()


@CODEX
def test_codex_reproduces_with_its_folder_moved_and_its_events_printed(scenario):
    moved = (scenario.home / ".codex").rename(scenario.folder / "codex-home")
    scenario.variables["CODEX_HOME"] = str(moved)
    scenario.script("find . -type f", "python -m pytest -q")
    seal = record_codex(scenario, "--json", "--sandbox", "danger-full-access")

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "reproduced", report["causes"]
    assert report["outputs"] == []
    assert f"{moved}/" in report["not_compared"]
    assert not scenario.key_was_stored()


@CODEX
def test_a_command_that_read_the_agents_key_may_differ_for_that_reason(scenario):
    scenario.script("cksum < ~/.codex/auth.json")
    seal = scenario.record()

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "blocked"
    assert len(model_causes(report)) == 1


@CODEX
def test_a_command_that_reached_for_the_network_may_differ_for_that_reason(scenario):
    with scenario.network.listen() as silent:
        fetch = f"curl -s -m 1 --noproxy '' https://127.0.0.1:{silent.getsockname()[1]}"
        scenario.script(f"{fetch}; {RANDOM}")
        seal = scenario.record()

    assert "network" in [gap.kind for gap in seal.predicate.gaps]
    assert not seal.predicate.commands_were_offline
    assert scenario.rerun(seal, "--no-diagnose")["verdict"] == "blocked"


@CODEX
def test_codex_polls_a_slow_command_under_another_session(scenario):
    def poll(request):
        session = re.search(r"session ID (\d+)", tool_results(request)[-1])[1]
        return Say(tool="write_stdin", arguments={"session_id": int(session), "chars": "go\n", "yield_time_ms": 30_000})

    slow = {"cmd": "stty -echo; seq 3; read word; echo $word", "tty": True, "yield_time_ms": 3000}
    scenario.script(Say(tool="exec_command", arguments=slow), poll)
    seal = scenario.record()
    assert "exited with code 0" in scenario.model.tool_results[1]

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "reproduced", report["causes"]
    assert "output_timing" in report["masked"]


@CODEX
def test_codex_reproduces_in_its_own_sandbox(scenario):
    # As in a clone, the history lies in a pack.
    scenario.sh("git commit -q --allow-empty -m second; git gc -q")
    fix = Edit("cart.py", BROKEN_LINE, FIXED_LINE)
    scenario.script(
        "ls -la; cat cart.py; touch .git/no", fix, "python -m pytest -q; git diff; git log; echo done > NEWS"
    )
    seal = record_codex(scenario, "--sandbox", "workspace-write")
    assert "Read-only file system" in scenario.model.tool_results[0]
    assert "1 passed" in scenario.model.tool_results[2]
    assert [gap.kind for gap in seal.predicate.gaps] == ["secret_file"], seal.predicate.gaps
    assert seal.predicate.made_user_namespace
    scenario.forget()

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "reproduced", report["causes"]
    assert {output["path"] for output in report["outputs"]} == {"cart.py", "NEWS"}
    assert not scenario.key_was_stored()


@CODEX
def test_an_agent_that_uses_the_gate_reproduces(scenario):
    scenario.script(
        Edit("cart.py", BROKEN_LINE, FIXED_LINE), "sealcase run -- pytest -q", "sealcase check --command 'pytest -q'"
    )
    seal = scenario.record()
    assert "sealcase: sealed" in scenario.model.tool_results[1]
    assert "exited with code 0" in scenario.model.tool_results[2]
    scenario.forget()

    report = scenario.rerun(seal, "--no-diagnose")

    assert report["verdict"] == "reproduced", report["causes"]
