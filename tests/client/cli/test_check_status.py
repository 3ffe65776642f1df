"""What `check --status` posts. `tests/server/test_gitea.py` has a real forge."""

import json

import pytest

from tests.client.raw_server import RawServer, answer

POLICY = """
[gate]
same_commit = false
[[gate.rule]]
command = "true"
[[gate.rule]]
command = "cat a.txt"
paths = ["a.txt"]
"""


@pytest.fixture
def forge(desk):
    desk.write(a_txt="a", sealcase_toml=POLICY)
    desk.commit()
    with RawServer(answer(201, body=b"{}")) as server:
        server.variables = {"GITHUB_API_URL": f"{server.url}/api/v3/", "GITHUB_REPOSITORY": "acme/shop"}
        server.variables["GITHUB_TOKEN"] = "fake-token\n"
        yield server


def posted(desk, forge, *options, exits=0, **variables):
    desk.sealcase("check", "--status", *options, exits=exits, env=forge.variables | variables)
    return json.loads(forge.requests[-1].body)


def test_success_needs_every_rule_and_a_clean_workspace(desk, forge):
    assert posted(desk, forge, exits=2)["state"] == "failure"
    desk.sealcase("run", "--", "true")
    picked = posted(desk, forge, "--command", "true")
    assert picked["state"] == "failure"
    assert picked["description"].startswith("`cat a.txt`: ")
    desk.sealcase("run", "--", "cat", "a.txt")
    description = "2 commands passed on these files: `true`, `cat a.txt`"
    assert posted(desk, forge) == {"context": "sealcase", "state": "success", "description": description}
    request = forge.requests[-1]
    assert request.line == f"POST /api/v3/repos/acme/shop/statuses/{desk.sh('git rev-parse HEAD').strip()} HTTP/1.1"
    assert "Bearer fake-token" in str(request.headers)

    desk.put("🎉" + "x" * 200, "never committed")
    desk.sealcase("run", "--", "true")
    desk.sealcase("run", "--", "cat", "a.txt")
    dirty = posted(desk, forge)
    assert dirty["state"] == "failure"
    assert "Uncommitted: ?xxx" in dirty["description"]
    assert len(dirty["description"]) == 140


def test_an_option_that_eases_the_policy_gets_no_success(desk, forge):
    desk.write(sealcase_toml='[[gate.rule]]\ncommand = "true"')
    desk.commit()
    other_machine = {"SEALCASE_HOME": str(desk.folder / "other")}
    receipt = str(desk.folder / "receipt.json")
    desk.sealcase("run", "--receipt", receipt, "--", "true", env=other_machine)
    assert posted(desk, forge, "--receipt", receipt, "--require", "unsigned")["state"] == "failure"
    desk.write(sealcase_toml="")
    desk.commit()
    desk.sealcase("run", "--", "true")
    assert "no [[gate.rule]]" in posted(desk, forge, "--command", "true")["description"]


def test_a_check_without_an_answer_posts_an_error(desk, forge):
    assert posted(desk, forge, "--base", "no-such-branch", exits=64)["state"] == "error"


def test_the_summary_keeps_text_as_text(desk, forge):
    summary = desk.folder / "summary.md"
    summary.write_text("An earlier step.\n")
    posted(desk, forge, "--command", "echo '```' '<img>'", exits=2, GITHUB_STEP_SUMMARY=str(summary))
    before, inside, after = summary.read_text().split("\n````")
    assert before == "An earlier step.\n### Sealcase: failure\n"
    assert "Fix: sealcase run -- echo '```' '<img>'" in inside
    assert after == "\n"


@pytest.mark.parametrize("is_pipelines_commit", [True, False])
def test_gitlab_gets_its_own_words(desk, forge, is_pipelines_commit):
    head = desk.sh("git rev-parse HEAD").strip()
    forge.variables = {"CI_API_V4_URL": f"{forge.url}/api/v4", "CI_PROJECT_PATH": "acme/shop", "GITLAB_TOKEN": "fake"}
    fields = posted(desk, forge, exits=2, CI_PIPELINE_ID="12", CI_COMMIT_SHA=head if is_pipelines_commit else "0" * 40)
    assert (fields["name"], fields["state"]) == ("sealcase", "failed")
    assert fields.get("pipeline_id") == (12 if is_pipelines_commit else None)
    assert forge.requests[-1].line == f"POST /api/v4/projects/acme%2Fshop/statuses/{head} HTTP/1.1"
    assert "private-token" in str(forge.requests[-1].headers).lower()


def test_a_refused_post_is_a_failure_of_ours_unless_the_check_failed_first(desk, forge):
    forge.answers[:] = [answer(403, body=b'{"message": "fake-token may not"}')]
    assert "answered 403: [token] may not" in desk.sealcase("check", "--status", exits=2, env=forge.variables).stderr
    desk.sealcase("run", "--", "true")
    desk.sealcase("check", "--status", "--command", "true", exits=125, env=forge.variables)


def test_a_missing_variable_is_named_before_anything_is_sent(desk, forge):
    assert "found no forge" in desk.sealcase("check", "--status", exits=64, env={"GITHUB_TOKEN": "fake"}).stderr
    said = desk.sealcase("check", "--status", exits=64, env=forge.variables | {"GITHUB_TOKEN": ""}).stderr
    assert "needs the variable GITHUB_TOKEN" in said
    assert forge.requests == []
