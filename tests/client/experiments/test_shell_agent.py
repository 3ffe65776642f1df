"""An agent with a shell, whose commands really run again."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.experiments.project import causes
from tests.client.recording.standin import Say

AGENT = """
import json, os, subprocess, textwrap
from urllib.request import Request, urlopen

messages = [{"role": "user", "content": "Make the tests pass."}]
while True:
    body = json.dumps({"model": "scripted", "messages": messages}).encode()
    reply = json.load(urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)))
    messages.append(message := reply["choices"][0]["message"])
    if not message.get("tool_calls"):
        break
    call = message["tool_calls"][0]
    command = json.loads(call["function"]["arguments"])["command"]
    output = subprocess.getoutput(command)
    print("$", command)
    print(textwrap.fill(output, 30))
    messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
"""
PROCESSES = "ls /proc | grep -c '^[0-9]'"
RANDOM = "od -An -N8 -tu8 /dev/urandom"


@pytest.fixture
def record(project):
    """Records an agent that runs these commands. One may be a function of the last command's output."""
    project.write("agent.py", AGENT)
    home = Path(project.environ["HOME"])
    (home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.org\n")
    (home / "bin").mkdir()
    (home / "bin/sealcase").symlink_to(Path(sys.executable).with_name("sealcase"))
    project.environ["PATH"] += f":{home}/bin"

    def record(*commands, then="true"):
        def script(seen):
            messages = seen.body["messages"]
            if len(messages) // 2 == len(commands):
                return Say("Done.")
            command = commands[len(messages) // 2]
            if callable(command):
                command = command(messages[-1]["content"])
            return Say(tool="shell", arguments={"command": command})

        first = "git init -q; git add -A; git commit -qm first"
        subprocess.run(first, shell=True, cwd=project.root, env=project.environ, check=True)
        project.provider.script = script
        return project.record("sh", "-c", f"python agent.py && {then}")["id"]

    return record


def test_a_listing_that_the_agent_also_prints_reproduces(project, record):
    report = project.json("rerun", record("find . -type f | head -30", "ls -l /proc/self", PROCESSES))
    assert "listing" in report["masked"]
    assert report["stdout"] == "same"


def test_a_listing_excuses_nothing_else_in_the_output(project, record):
    report = project.json("rerun", record(PROCESSES, then=PROCESSES), "--no-diagnose", exits=1)
    assert causes(report) == {}
    assert report["stdout"] == "changed"


def test_an_exact_comparison_misses_at_a_listing(project, record):
    project.write("sealcase.toml", "[compare]\nexact = true\n")
    assert list(causes(project.json("rerun", record(PROCESSES), "--no-diagnose", exits=3))) == ["step 2"]


def test_the_commits_that_an_agent_makes_may_have_new_ids(project, record):
    commit = "sleep 1; echo more >> app/auth.py; git commit -qam more"
    seal = record(commit, "git log", "git rev-parse HEAD", lambda made: f"git show --stat {made[:8]}")
    assert {"id", "timestamp"} <= set(project.json("rerun", seal)["masked"])


def test_a_commit_of_another_tree_may_not(project, record):
    commit = f"{RANDOM} > noise; git add noise; git commit -qm more; rm noise"
    report = project.json("rerun", record(commit, "git log --oneline"), "--no-diagnose", exits=3)
    assert list(causes(report)) == ["step 3"]


def test_an_agent_may_use_the_gate(project, record):
    def show(said):
        return f"sealcase verify {said.split()[2].rstrip(':')}"

    seal = record("sealcase run -- true", show, "sealcase check --command true")
    assert "sealcase: sealed" in json.dumps(project.provider.calls[1].body)
    assert "id" in project.json("rerun", seal)["masked"]


def test_the_projects_masks_apply_to_what_a_command_printed(project, record):
    project.write("sealcase.toml", "[compare]\nmask = ['\\d{10,}']\n")
    assert project.json("rerun", record(f"{RANDOM} | tr -d ' '"))["rules"] == ["mask \\d{10,}"]


def test_a_rerun_reports_every_result_that_differs_but_a_replay_stops_at_the_first(project, record):
    seal = record(RANDOM, "echo same", f"{RANDOM}; echo done > done.txt")

    rerun = project.json("rerun", seal, "--no-diagnose", exits=3)
    replay = project.json("replay", seal, exits=3)

    assert (rerun["verdict"], rerun["exit_code"], list(causes(rerun))) == ("failed", 0, ["step 2", "step 4"])
    assert [(output["path"], output["status"]) for output in rerun["outputs"]] == [("done.txt", "same")]
    assert (replay["verdict"], replay["exit_code"], list(causes(replay))) == ("failed", 1, ["step 2"])


def test_a_replay_does_not_take_an_edited_span_for_a_measured_one(project, record):
    project.write("settings.txt", "retry after 10ms\n")
    seal = record("cat settings.txt")
    project.write("settings.txt", "retry after 20ms\n")
    assert list(causes(project.json("replay", seal, exits=3))) == ["step 2"]


def test_a_long_listing_leaves_the_settings_with_dummies_whole(project, record):
    project.write(".gitignore", ".env\n")
    project.write(".env", "DB_PASSWORD=Zk82hq1Xp\nGREETING=hello\n")
    assert project.json("rerun", record("ls -la", "grep GREETING .env"))["verdict"] == "reproduced"


def test_a_recorded_run_keeps_the_users_shell(project, record):
    project.environ["SHELL"] = "/bin/bash"
    assert project.json("rerun", record("echo $SHELL"))["verdict"] == "reproduced"


def test_opencodes_note_in_gits_folder_is_sealed(project):
    subprocess.run("git init -q; echo 745ebb > .git/opencode", shell=True, cwd=project.root, env=project.environ)
    project.sealcase("run", "--", "sh", "-c", "git status -s; cat .git/opencode; echo 745ebb > .git/opencode")
    assert project.json("rerun", "last", "--no-diagnose")["verdict"] == "reproduced"
