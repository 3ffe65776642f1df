"""`init --agent` adds our hooks to an agent's settings, and keeps all that is there."""

import json

import pytest

from sealcase.agents import json_edit
from sealcase.agents.settings import AGENTS, with_our_hooks
from sealcase.cli import main

THEIRS = """\
// Our team's settings, see https://example.org/a//b
{
\t"permissions": {"deny": ["Bash(git push:*)", "a // b, ]"]}, /* keep */
\t"hooks": {
\t\t"Stop": [
\t\t\t{"hooks": [{"type": "command", "command": "say 好"}]}, // loud
\t\t],
\t\t"PreToolUse": [] // none yet
\t}
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".claude").mkdir()
    return tmp_path


def is_within(old, new):
    letters = iter(new)
    return all(letter in letters for letter in old)


@pytest.mark.parametrize("name", AGENTS)
def test_each_agent_gets_hooks_once_and_nothing_of_this_machine(project, name, capsys):
    assert main(["init", "--agent", name]) == 0
    written = (project / AGENTS[name].file).read_text()
    assert f"sealcase session -- {AGENTS[name].program}" in capsys.readouterr().out
    assert "/bin/" not in written
    assert str(project) not in written
    assert main(["init", "--agent", name]) == 0
    assert (project / AGENTS[name].file).read_text() == written


@pytest.mark.parametrize(
    ("name", "event", "entry"),
    [
        ("claude", "Stop", {"hooks": [{"type": "command", "command": "COMMAND", "timeout": 90}]}),
        ("gemini", "AfterAgent", {"hooks": [{"type": "command", "command": "COMMAND", "timeout": 90_000}]}),
        ("cursor", "stop", {"command": "COMMAND", "timeout": 90}),
        ("copilot", "agentStop", {"type": "command", "bash": "COMMAND", "timeoutSec": 90}),
    ],
)
def test_a_stop_hook_has_its_agents_documented_form(name, event, entry):
    text = with_our_hooks(AGENTS[name], None).replace(f"sealcase hook stop --agent {name} || true", "COMMAND")
    assert json.loads(text)["hooks"][event] == [entry]
    assert json.loads(text).get("version") == (1 if name in ("cursor", "copilot") else None)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_comments_hooks_encoding_and_line_endings_are_kept(project, encoding, newline):
    path = project / ".claude/settings.json"
    before = THEIRS.replace("\n", newline).encode(encoding)
    path.write_bytes(before)
    assert main(["init", "--agent", "claude"]) == 0
    assert is_within(before, path.read_bytes())
    text = path.read_bytes().decode(encoding)
    assert text.count("\n") == text.count(newline)
    settings = json_edit.parse(text)
    assert settings["permissions"] == {"deny": ["Bash(git push:*)", "a // b, ]"]}
    commands = [group["hooks"][0]["command"] for group in settings["hooks"]["Stop"]]
    assert commands == ["say 好", "sealcase hook stop --agent claude || true"]


@pytest.mark.parametrize("text", ["", "{}", '{"hooks":{}}', '{"a":1,"hooks":{"Stop":[]}}', '{\n  "a": [1]\n}'])
def test_plain_json_stays_plain(text):
    assert len(json.loads(with_our_hooks(AGENTS["codex"], text))["hooks"]) == 3


def test_a_hook_that_the_user_adjusted_is_not_added_again():
    adjusted = with_our_hooks(AGENTS["claude"], None).replace('"sealcase', '"uv run sealcase')
    assert with_our_hooks(AGENTS["claude"], adjusted) == adjusted


@pytest.mark.parametrize(
    ("text", "said"),
    [('{"hooks": ', "line 1"), ("[]", "not an object"), ('{"hooks": {"Stop": {}}}', "hooks.Stop is not a list")],
)
def test_settings_that_cannot_be_read_stop_everything(project, capfd, text, said):
    (project / ".claude/settings.json").write_text(text)
    assert main(["init", "--agent", "claude"]) == 64
    assert said in capfd.readouterr().err
    assert (project / ".claude/settings.json").read_text() == text
    assert not (project / "sealcase.toml").exists()


def test_settings_outside_the_project_are_not_written(project, tmp_path_factory):
    (project / ".gemini").symlink_to(elsewhere := tmp_path_factory.mktemp("home"))
    assert main(["init", "--agent", "gemini"]) == 64
    assert list(elsewhere.iterdir()) == []
