"""Says where each agent keeps a project's hooks, and adds ours to them."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from sealcase.agents import json_edit

_SECONDS = 90
"""How long an agent waits for a hook. Ours give up by themselves before that."""


class _Hook(Struct, frozen=True):
    theirs: str
    """The agent's name for the event."""
    ours: str
    matcher: str | None = None


class Agent(Struct, frozen=True, kw_only=True):
    name: str
    program: str
    file: str
    hooks: tuple[_Hook, ...] = ()
    to_do: tuple[str, ...] = ()
    """What is left for the user."""
    uses_bash_or_zsh: bool = True
    """Whether it is known to run each command with `-c` in one of those. Any other gets the shims too."""


_ALL = (
    Agent(
        name="claude",
        program="claude",
        file=".claude/settings.json",
        hooks=(
            _Hook("UserPromptSubmit", "prompt"),
            _Hook("PostToolUse", "tool", "Bash"),
            _Hook("PostToolUseFailure", "tool", "Bash"),
            _Hook("Stop", "stop"),
        ),
        to_do=("Trust this folder when Claude Code asks, and restart it if it is running.",),
    ),
    Agent(
        name="codex",
        program="codex",
        file=".codex/hooks.json",
        hooks=(_Hook("UserPromptSubmit", "prompt"), _Hook("PostToolUse", "tool", "Bash"), _Hook("Stop", "stop")),
        to_do=(
            "Trust this project in Codex, and approve the three hooks with /hooks. Until then it skips them.",
            "In automation, pass --dangerously-bypass-hook-trust to `codex exec` instead.",
        ),
    ),
    Agent(
        name="gemini",
        program="gemini",
        file=".gemini/settings.json",
        hooks=(
            _Hook("BeforeAgent", "prompt"),
            _Hook("AfterTool", "tool", "run_shell_command"),
            _Hook("AfterAgent", "stop"),
        ),
        to_do=("Trust this folder when Gemini CLI asks.",),
    ),
    Agent(
        name="opencode",
        program="opencode",
        file=".opencode/plugins/sealcase.js",
        to_do=(
            "Start OpenCode once with a network: in a project with any plugin, it first installs a package of its own.",
            "`opencode run` exits before it can be sent back, so run `sealcase check` after it.",
        ),
    ),
    Agent(
        name="cursor",
        program="cursor-agent",
        file=".cursor/hooks.json",
        hooks=(
            _Hook("beforeSubmitPrompt", "prompt"),
            _Hook("afterShellExecution", "tool"),
            _Hook("afterAgentResponse", "message"),
            _Hook("stop", "stop"),
        ),
        to_do=(
            "Trust this workspace in Cursor. In its editor, only what the agent runs with `sealcase run` is sealed.",
        ),
        uses_bash_or_zsh=False,
    ),
    Agent(
        name="copilot",
        program="copilot",
        file=".github/hooks/sealcase.json",
        hooks=(
            _Hook("userPromptSubmitted", "prompt"),
            _Hook("postToolUse", "tool"),
            _Hook("postToolUseFailure", "tool"),
            _Hook("agentStop", "stop"),
        ),
        to_do=("Trust this folder when Copilot asks, and start it in the project's root.",),
        uses_bash_or_zsh=False,
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}


def with_our_hooks(agent: Agent, text: str | None) -> str:
    """Returns the agent's file with whichever of our hooks it lacks. Raises `ValueError` if it can't be read."""
    if not agent.hooks:
        return text or Path(__file__).with_name("opencode.js").read_text()
    if not (text and text.strip()):
        text = "{}\n"
    present = json_edit.parse(text)
    if agent.name in ("cursor", "copilot"):
        text = json_edit.add(text, ["version"], 1)
    for hook in agent.hooks:
        # The user may have changed the rest of the command, as to give the program's path.
        if f" hook {hook.ours} " not in str(_at(present, "hooks", hook.theirs)):
            text = json_edit.add(text, ["hooks", hook.theirs], [_entry(agent.name, hook)])
    return text


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _entry(agent: str, hook: _Hook) -> dict[str, Any]:
    # Some agents take any failure for a veto, also that of a machine without Sealcase.
    command = f"sealcase hook {hook.ours} --agent {agent} || true"
    if agent == "cursor":
        return {"command": command, "timeout": _SECONDS}
    if agent == "copilot":
        return {"type": "command", "bash": command, "timeoutSec": _SECONDS}
    timeout = _SECONDS * 1000 if agent == "gemini" else _SECONDS
    matcher = {"matcher": hook.matcher} if hook.matcher else {}
    return {**matcher, "hooks": [{"type": "command", "command": command, "timeout": timeout}]}
