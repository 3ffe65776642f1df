"""Decides whose traffic a run records: the providers' hosts, those in the user's settings, and those that they name."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from msgspec import Struct

from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.providers import PROVIDERS_HOSTS

# `API_BASE_URL` alone is as likely to be the project's own server.
_MODEL_VARIABLE = re.compile(
    r"\w*(?:OPENAI|ANTHROPIC|GEMINI|VERTEX|CODE_ASSIST|BEDROCK|AZURE_A[IP]|OPENROUTER|OLLAMA|LM_STUDIO|LLM|COPILOT)"
    r"\w*(?:_URL|_BASE|_ENDPOINT)|AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
)
_AGENT_SETTING = re.compile(r"\w*(?:base_?url|api_?base)", re.IGNORECASE)
_ADDRESS_SETTING = re.compile(r"""\b(\w+)["']?[ \t]*[=:][ \t]*["']?(https?://[^\s"',]+)""")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*(?:#|//).*")
_PROJECT_FILES = (".env", ".gemini/.env", "opencode.json", "opencode.jsonc", ".claude/settings.json")
_MAX_FILE_BYTES = 1 << 20


class Scope(Struct, frozen=True):
    """Holds the hosts that are opened beside the providers' own. Each is a glob for a host, or for `host:port`."""

    named: tuple[str, ...] = ()
    """From `--record-host`. A rerun must make the same requests to these."""
    configured: tuple[str, ...] = ()
    """Where the user's settings put a model."""

    def opens(self, origin: Origin) -> bool:
        """Tells whether all that is said to a server is recorded."""
        return origin.matches((*self.named, *self.configured, *PROVIDERS_HOSTS))


def users_addresses(environ: Mapping[str, str]) -> dict[Origin, str]:
    """Finds the models' addresses in the user's variables and in their agents' own settings, each with its setting."""
    home = environ.get("HOME")
    paths = []
    if home:
        codex = environ.get("CODEX_HOME") or f"{home}/.codex"
        config = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        mini = environ.get("MSWEA_GLOBAL_CONFIG_DIR") or f"{config}/mini-swe-agent"
        paths += [f"{codex}/config.toml", f"{mini}/.env", f"{home}/.gemini/.env", f"{home}/.claude/settings.json"]
        paths += [f"{config}/opencode/opencode.json", f"{config}/opencode/opencode.jsonc"]
    paths += filter(None, [environ.get("OPENCODE_CONFIG")])
    found = dict(pair for path in paths for pair in _addresses_in(path))
    for name, value in environ.items():
        origin = origin_of(value) if _MODEL_VARIABLE.fullmatch(name) else None
        if origin:
            found[origin] = name
    return found


def projects_addresses(*folders: str) -> dict[Origin, str]:
    """Does the same for a project's settings. Anyone may have written those, so they never get a live call."""
    return dict(pair for folder in folders for name in _PROJECT_FILES for pair in _addresses_in(f"{folder}/{name}"))


def _addresses_in(path: str) -> Iterator[tuple[Origin, str]]:
    text = ""
    # Opening a pipe would wait for a writer.
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_FILE_BYTES)
    is_agents_own = not path.endswith(".env")
    for name, url in _ADDRESS_SETTING.findall(_COMMENT_LINE.sub("", text)):
        origin = origin_of(url)
        if origin and (_MODEL_VARIABLE.fullmatch(name) or (is_agents_own and _AGENT_SETTING.fullmatch(name))):
            yield origin, name
