"""The public agents: how their users set each one up and start it, and what its tools are called."""

import json
import shlex

from tests.agents.model import Edit, Message, Read, Shell, Write
from tests.client.recording.standin import Say


class Agent:
    name: str
    key: str
    """A fake key, in its provider's shape."""

    def files(self, url):
        """Its settings for a model at `url`, by their paths from home."""
        raise NotImplementedError

    def variables(self, url):
        """What its users export, and what turns off its telemetry and its update checks."""
        return {}

    def command(self, task):
        """The words that have it do a task without asking."""
        raise NotImplementedError

    def say(self, turn):
        """A turn of the script as the model's reply. An agent without a tool for it uses the shell."""
        match turn:
            case Message(text):
                return Say(text)
            case Read(path):
                return self.say(Shell(f"cat {shlex.quote(path)}"))
            case Write(path, content):
                return self.say(Shell(f"cat > {shlex.quote(path)} <<'EOF'\n{content}EOF"))
            case Edit(path, old, new):
                script = f"p = pathlib.Path({path!r})\np.write_text(p.read_text().replace({old!r}, {new!r}))"
                return self.say(Shell(f"python3 - <<'EOF'\nimport pathlib\n{script}\nEOF"))
        raise NotImplementedError(turn)


class Codex(Agent):
    name = "codex"
    key = "sk-proj-fakeCodex0123456789abcdefghijklmn"

    def files(self, url):
        config = f"""\
model = "scripted"
model_provider = "team"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
plugins = false

[feedback]
enabled = false

[model_providers.team]
name = "The team's gateway"
base_url = "{url}/v1"
wire_api = "responses"
requires_openai_auth = true
"""
        login = {"auth_mode": "apikey", "OPENAI_API_KEY": self.key}
        return {".codex/config.toml": config, ".codex/auth.json": json.dumps(login, indent=2)}

    def command(self, task):
        return ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox", task]

    def say(self, turn):
        match turn:
            case Shell(command):
                return Say(tool="exec_command", arguments={"cmd": command, "yield_time_ms": 30_000})
            case Edit(path, old, new):
                return self._patch(f"*** Update File: {path}\n@@\n-{old}\n+{new}\n")
            case Write(path, content):
                return self._patch(f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in content.splitlines()))
        return super().say(turn)

    def _patch(self, patch):
        # Codex takes this command out of its shell tool's input, and applies the patch itself.
        return self.say(Shell(f"apply_patch <<'EOF'\n*** Begin Patch\n{patch}*** End Patch\nEOF"))


class Gemini(Agent):
    name = "gemini"
    key = "AIzaSyFakeGemini0123456789abcdefghijklm"

    def files(self, url):
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "model": {"name": "scripted"},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "telemetry": {"enabled": False},
        }
        dotenv = f"GEMINI_API_KEY={self.key}\nGOOGLE_GEMINI_BASE_URL={url}\n"
        return {".gemini/settings.json": json.dumps(settings, indent=2), ".gemini/.env": dotenv}

    def command(self, task):
        return ["gemini", "--yolo", "--prompt", task]

    def say(self, turn):
        match turn:
            case Shell(command):
                return Say(tool="run_shell_command", arguments={"command": command})
            case Read(path):
                return Say(tool="read_file", arguments={"file_path": path})
            case Edit(path, old, new):
                arguments = {"file_path": path, "instruction": "Fix it.", "old_string": old, "new_string": new}
                return Say(tool="replace", arguments=arguments)
            case Write(path, content):
                return Say(tool="write_file", arguments={"file_path": path, "content": content})
        return super().say(turn)


class OpenCode(Agent):
    name = "opencode"
    key = "sk-proj-fakeOpenCode0123456789abcdefghijk"

    def files(self, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"scripted": {}}}
        settings = {"model": "team/scripted", "provider": {"team": provider}, "autoupdate": False, "share": "disabled"}
        login = {"team": {"type": "api", "key": self.key}}
        return {
            ".config/opencode/opencode.json": json.dumps(settings, indent=2),
            ".local/share/opencode/auth.json": json.dumps(login, indent=2),
        }

    def variables(self, url):
        return {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1"}

    def command(self, task):
        return ["opencode", "run", task]

    def say(self, turn):
        match turn:
            case Shell(command):
                return Say(tool="bash", arguments={"command": command, "description": "Runs a command"})
            case Read(path):
                return Say(tool="read", arguments={"filePath": path})
            case Edit(path, old, new):
                return Say(tool="edit", arguments={"filePath": path, "oldString": old, "newString": new})
            case Write(path, content):
                return Say(tool="write", arguments={"filePath": path, "content": content})
        return super().say(turn)


class Mini(Agent):
    name = "mini"
    key = "sk-ant-api03-fakeMini0123456789abcdefghijklmnopqrstuvwxyz"

    def files(self, url):
        settings = {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_MODEL_NAME": "anthropic/scripted",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "ANTHROPIC_API_KEY": self.key,
            "ANTHROPIC_API_BASE": url,
        }
        return {".config/mini-swe-agent/.env": "".join(f"{name}='{value}'\n" for name, value in settings.items())}

    def variables(self, url):
        return {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}

    def command(self, task):
        return ["mini", "--yolo", "--exit-immediately", "--task", task]

    def say(self, turn):
        match turn:
            case Shell(command):
                return Say(tool="bash", arguments={"command": command})
            case Message(text):
                # It has no last message but this command, and whatever the model says beside it.
                return Say(text, "bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})
        return super().say(turn)


AGENTS = {agent.name: agent for agent in (Codex(), Gemini(), OpenCode(), Mini())}
