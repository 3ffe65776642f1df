"""What an agent seals reaches a real server, though neither its commands nor its sandbox talk to that server."""

import json

import pytest

from tests.client.store.test_fallback import sandboxed
from tests.services.deployment import deployed, need_sandbox
from tests.services.processes import wait_for


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    need_sandbox()
    with deployed(tmp_path_factory.mktemp("server")) as server:
        yield server


def connected(desk, server, team):
    desk.write(f="1\n", job_py="print(open('f').read())\n")
    desk.commit()
    lead = server.team(team, "lead")
    assert lead.call("POST", "keys", desk.json("key"))[0] == 201
    return lead, {"SEALCASE_URL": server.url, "SEALCASE_TOKEN": server.team(team).token}


def test_a_hook_sends_on_what_was_sealed_in_a_sandbox(desk, server):
    lead, env = connected(desk, server, "boxed")
    sandboxed(desk, "run", "--no-push", "--", "cat", "job.py")
    sandboxed(desk, "run", "--", "cat", "f")
    payload = {"session_id": "s1", "tool_input": {"command": "sealcase run -- cat f"}, "tool_response": "1"}
    desk.sealcase("hook", "tool", "--agent", "codex", input=json.dumps(payload).encode(), env=env)
    (run,) = wait_for(lambda: lead.get("seals")["results"], "the seal")
    assert run["command"] == "cat f"
    assert run["trust"] in ("signed", "witnessed")


def test_a_session_sends_its_runs_while_it_lasts_and_its_turn_at_the_end(desk, server):
    lead, env = connected(desk, server, "live")
    script = "python job.py; until [ -e ../go ]; do sleep 0.1; done"
    with desk.start("session", "--", "bash", "-c", script, env=env) as session:
        try:
            (run,) = wait_for(lambda: lead.get("seals")["results"], "the seal")
        finally:
            (desk.folder / "go").touch()
        assert session.communicate()[1] == b""
    assert lead.latest_rerun(run["id"])["verdict"] == "reproduced"
    turn, _ = lead.get("seals")["results"]
    assert turn["outcome"] == "turn"
    assert turn["conclusion"] == "unverified"
    assert lead.get("teams/live/metrics")["counts"]["runs"] == 1


def test_a_session_says_what_the_server_did_not_take(desk, server):
    _, env = connected(desk, server, "refused")
    done = desk.sealcase(
        "session", "--", "bash", "-c", "python job.py", env=env | {"SEALCASE_TOKEN": "fake-0123456789"}
    )
    assert "NOT SENT" in done.stderr
    desk.sealcase("push", "--queued", env=env)
    assert [row["sent"] for row in desk.json("list")] == [True, True]
