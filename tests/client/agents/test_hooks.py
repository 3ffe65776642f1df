"""The hooks, called with the payloads that Claude Code, Cursor and Copilot document."""

import json
import os
import subprocess
import sys

import pytest

from sealcase.agents.lookups import programs_beyond_lookups
from sealcase.agents.payloads import parse_payload
from sealcase.agents.transcripts import read_transcript
from sealcase.format.agent import Usage
from tests.client.desk import every_stored_byte
from tests.services.processes import free_ports

TEST = "import unittest, cart\nclass T(unittest.TestCase):\n    def test(self): assert cart.TOTAL == 3\n"
FAILED = "Ran 1 test in 0.001s\n\nFAILED (failures=1)\n"
PASSED = "Ran 1 test in 0.001s\n\nOK\n"
CURSOR = {"conversation_id": "s1", "generation_id": "g1", "model": "composer", "cursor_version": "2.0"}


@pytest.fixture
def shop(desk):
    desk.write(cart_py="TOTAL = 2\n")
    desk.put("test_cart.py", TEST)
    desk.put("sealcase.toml", '[[gate.rule]]\npaths = ["*.py"]\ncommand = "python -B -m unittest"\n')
    desk.commit()
    return desk


def hook(desk, event, agent="claude", env=None, **fields):
    common = {"session_id": "s1", "cwd": str(desk.project)}
    if agent == "cursor":
        common = {**CURSOR, "workspace_roots": [str(desk.project)]}
    if agent == "copilot":
        common = {"sessionId": "s1", "timestamp": 1798555563000, "cwd": str(desk.project)}
    done = desk.sealcase("hook", event, "--agent", agent, input=json.dumps(common | fields).encode(), env=env)
    assert done.stderr == ""
    return json.loads(done.stdout)


def run_tests(desk, *options, exits=0):
    env = {"CLAUDE_CODE_SESSION_ID": "s1"}
    desk.sealcase("run", *options, "--", "python", "-B", "-m", "unittest", exits=exits, env=env)


def newest(desk):
    return desk.json("show", desk.json("list", "-n1")[0]["id"])


def test_an_agent_is_sent_back_once_for_each_state_of_the_files(shop):
    hook(shop, "prompt", prompt="Fix the cart.")
    shop.write(cart_py="TOTAL = 4\n")
    answer = hook(shop, "stop", last_assistant_message="Done.", stop_hook_active=False)
    assert answer["decision"] == "block"
    assert "Fix: sealcase run -- python -B -m unittest" in answer["reason"]
    assert hook(shop, "stop", last_assistant_message="Done.", stop_hook_active=True) == {}
    shop.write(cart_py="TOTAL = 3\n")
    assert hook(shop, "Stop")["decision"] == "block"
    run_tests(shop)
    shop.write(notes_md="")
    run_tests(shop)
    assert hook(shop, "stop", last_assistant_message="All tests pass.") == {}
    turn = newest(shop)
    assert turn["claim_check"] == "supported"
    assert len(turn["turn"]["seals"]) == 2
    assert shop.json("show", "last")["id"] == turn["turn"]["seals"][-1]
    assert "ran nothing" in shop.sealcase("rerun", turn["id"], exits=4).stdout


def test_a_command_names_the_model_that_asked_for_it(shop, tmp_path):
    def reply_by(model):
        with transcript.open("a") as file:
            print(json.dumps({"type": "assistant", "message": {"model": model, "content": []}}), file=file)

    def model_sealed(**variables):
        return shop.seal("true", env={"CLAUDE_CODE_SESSION_ID": "s1", **variables}).predicate.model

    transcript = tmp_path / "transcript.jsonl"
    reply_by("of-an-earlier-turn")
    assert model_sealed() is None
    hook(shop, "prompt", prompt="Fix the cart.", transcript_path=str(transcript), model="named-by-the-hook")
    assert model_sealed() == "named-by-the-hook"
    reply_by("small")
    reply_by("large")
    assert model_sealed() == "large"
    assert model_sealed(SEALCASE_MODEL="stated") == "stated"
    assert model_sealed(CLAUDE_CODE_SESSION_ID="another") is None


def test_a_turn_is_listed_in_its_own_workspace_and_is_not_the_last_run(shop):
    run_tests(shop, exits=1)
    hook(shop, "stop", last_assistant_message="All tests pass.")
    turn, run = shop.json("list", "--here")
    assert turn["claim_check"] == "contradicted"
    assert shop.json("show", "last")["id"] == run["id"]
    shop.project = shop.tmp
    assert shop.json("list", "--here") == []


def test_only_this_tasks_changes_to_covered_files_count(shop):
    shop.write(notes_md="Mine.\n")
    hook(shop, "prompt", prompt="Write it down.")
    shop.write(notes_md="Theirs.\n")
    assert hook(shop, "stop") == {}
    shop.write(cart_py="unfinished(\n")
    hook(shop, "prompt", prompt="What does it do?")
    assert hook(shop, "stop", last_assistant_message="Nothing yet.") == {}


def test_committing_a_looser_policy_does_not_help(shop):
    hook(shop, "prompt", prompt="Fix the cart.")
    shop.write(cart_py="TOTAL = 4\n", sealcase_toml="")
    shop.commit()
    assert hook(shop, "stop")["decision"] == "block"


def test_a_failure_on_earlier_files_is_cured_only_by_a_later_pass(shop):
    hook(shop, "prompt", prompt="Fix the cart.")
    run_tests(shop, exits=1)
    shop.write(cart_py="TOTAL = 3\n")
    hook(shop, "stop", last_assistant_message="All tests pass.")
    assert newest(shop)["claim_check"] == "contradicted"
    run_tests(shop, "--no-trace")
    hook(shop, "stop", last_assistant_message="All tests pass.")
    assert newest(shop)["claim_check"] == "unchecked"


def test_a_claim_is_unsupported_without_tests_or_after_an_edit(shop):
    hook(shop, "prompt", prompt="Fix the cart.")
    shop.write(cart_py="TOTAL = 3\n")
    hook(shop, "tool", tool_input={"command": "cat old.log"}, tool_response={"stdout": PASSED})
    hook(shop, "stop", last_assistant_message="All tests pass.")
    assert newest(shop)["claim_check"] == "unsupported"
    run_tests(shop)
    shop.write(cart_py="TOTAL = 5\n")
    hook(shop, "stop", last_assistant_message="All tests pass.")
    assert "cart.py changed after" in newest(shop)["claim_reason"]


def test_cursor_gets_a_follow_up_and_its_unsealed_tests_count(shop):
    hook(shop, "prompt", "cursor", prompt="Fix the cart.")
    shop.write(cart_py="TOTAL = 4\n")
    hook(shop, "tool", "cursor", command="python -m unittest", output=FAILED, duration=12)
    hook(shop, "message", "cursor", text="All tests pass.")
    follow_up = hook(shop, "stop", "cursor", status="completed", loop_count=0)["followup_message"]
    turn = newest(shop)
    assert turn["claim_check"] == "contradicted"
    assert turn["session"] == {"id": "s1", "agent": "cursor"}
    assert turn["turn"]["usage"][0]["model"] == "composer"
    hook(shop, "prompt", "cursor", prompt=follow_up)
    shop.write(cart_py="TOTAL = 3\n")
    hook(shop, "tool", "cursor", command="python -m unittest", output=PASSED)
    hook(shop, "message", "cursor", text="All tests pass.")
    assert hook(shop, "stop", "cursor", status="aborted") == {}
    assert newest(shop)["claim_check"] == "unchecked"
    assert newest(shop)["turn"]["task"] is None


def test_hooks_that_fire_twice_act_once(shop):
    def twice(event, **fields):
        payload = json.dumps({"session_id": "s1", "sessionId": "s1", **fields}).encode()
        env = {"COPILOT_CLI": "1"}
        both = [
            shop.start("hook", event, "--agent", name, stdin=subprocess.PIPE, env=env) for name in ("copilot", "claude")
        ]
        for process in both:
            process.stdin.write(payload)
            process.stdin.flush()
        return [json.loads(process.communicate()[0]) for process in both]

    twice("prompt", prompt="Fix the cart.")
    shop.write(cart_py="TOTAL = 4\n")
    twice("tool", toolArgs='{"command": "make test"}', toolResult={"textResultForLlm": FAILED})
    assert sorted(answer.get("decision", "") for answer in twice("stop")) == ["", "block"]
    (row,) = shop.json("list")
    turn = shop.json("show", row["id"])
    assert turn["session"]["agent"] == "copilot"
    assert [each["command"] for each in turn["turn"]["unsealed"]] == ["make test"]


def test_secrets_in_a_conversation_reach_no_store(shop):
    secret = "h7Gk2mQp9xWv4ZtLr8Bn"
    shop.put(".env", f"SHOP_TOKEN={secret}\n")
    hook(shop, "prompt", prompt=f"Use {secret}. \ud800\0")
    hook(shop, "tool", tool_input={"command": f"curl -d {secret} localhost"}, error="Exit code 7")
    hook(shop, "tool", tool_input={"command": "mysql -pZq81nVx0Lk2w shop"}, error="Exit code 1")
    hook(shop, "stop", last_assistant_message=f"I used {secret}.")
    assert b"Zq81nVx0Lk2w" not in every_stored_byte(shop.store)
    assert newest(shop)["turn"]["task"].startswith("Use ")
    assert secret.encode() not in every_stored_byte(shop.store)


def test_the_projects_patterns_mask_a_conversation(shop):
    shop.put("sealcase.toml", "[recording]\nmask = ['cust-\\d+']\n")
    hook(shop, "prompt", prompt="Refund cust-4711.")
    hook(shop, "stop", last_assistant_message="I refunded cust-4711.")
    assert newest(shop)["turn"]["task"] == "Refund [masked]."
    assert b"cust-4711" not in every_stored_byte(shop.store)


@pytest.mark.parametrize(
    ("payload", "env", "policy"),
    [
        (b"\xff", {}, None),
        (b"[]", {}, None),
        (b'{"cwd": "/no/such/folder"}', {}, None),
        (b"{}", {"SEALCASE_HOME": "/dev/null/store"}, None),
        (b'{"session_id": 7, "transcript_path": "/"}', {}, "[[gate.rule"),
    ],
)
def test_a_fault_of_ours_never_holds_the_agent(shop, payload, env, policy):
    shop.write(cart_py="TOTAL = 4\n")
    if policy:
        shop.put("sealcase.toml", policy)
    done = shop.sealcase("hook", "stop", "--agent", "claude", input=payload, env=env)
    assert done.stdout == "{}\n"
    assert "sealcase: " in done.stderr


def test_a_hook_that_hangs_gives_up(shop):
    os.mkfifo(shop.project / "never")
    (shop.project / "sealcase.toml").unlink()
    (shop.project / "sealcase.toml").symlink_to("never")
    start = "from sealcase.cli import program; from sealcase.cli.commands import hook; hook._SECONDS = 1; program()"
    command = [sys.executable, "-c", start, "hook", "stop", "--agent", "codex"]
    done = subprocess.run(command, cwd=shop.project, env=shop.variables, input=b"{}", capture_output=True, check=True)
    assert done.stdout == b"{}\n"
    assert b"gave up" in done.stderr


def test_with_the_server_down_this_machines_receipts_decide(shop):
    env = {"SEALCASE_URL": f"http://127.0.0.1:{free_ports(1)[0]}", "SEALCASE_TOKEN": "fake-0123456789"}
    shop.write(cart_py="TOTAL = 3\n")
    assert hook(shop, "stop", env=env)["decision"] == "block"


@pytest.mark.parametrize(
    ("line", "others"),
    [
        ("ls -la && git status 2>&1 | head", []),
        ("grep -r 'pytest; make' . ; python --version", []),
        ("cat > test_a.py <<'EOF'\npytest\nEOF\nmake test", ["make test"]),
        ("cd shop && X=1 pytest -q | tail", ["X=1 pytest -q"]),
        ("echo $(tox)", ["tox"]),
        ("command -v npm && command npm test", ["command npm test"]),
    ],
)
def test_lookups_are_told_from_other_commands(line, others):
    assert programs_beyond_lookups(line) == others


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_input": {"command": "make"}, "tool_response": {"stdout": "", "stderr": "ok", "interrupted": False}},
        {"tool_input": {"command": "make"}, "error": "ok"},
        {"tool_input": {"command": "make"}, "tool_output": '{"exitCode": 0, "stdout": "ok"}'},
        {"toolArgs": {"command": "make"}, "toolResult": {"resultType": "success", "textResultForLlm": "ok"}},
    ],
)
def test_each_agents_tool_result_is_read(fields):
    payload = parse_payload(json.dumps(fields).encode())
    assert payload.command == "make"
    assert payload.output == "ok"


def test_claude_codes_transcript_counts_each_reply_once(tmp_path):
    used = {"input_tokens": 3, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 9}
    reply = {"id": "m1", "model": "opus", "usage": used, "content": [{"type": "text", "text": "Done."}]}
    lines = [json.dumps({"type": "assistant", "message": reply | {"id": name}}) for name in ("m0", "m1", "m1", "m2")]
    (path := tmp_path / "t.jsonl").write_text("\n".join([*lines, "[1]", '{"type": "assistant"}', "{cut"]))
    reading = read_transcript(str(path), len(lines[0]) + 1)
    assert reading.message == "Done."
    assert reading.usage == (Usage("opus", 246, 18, 200),)
