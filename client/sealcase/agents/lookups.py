"""Tells from a shell line's text whether it only looks at files or moves them about, and so can't have run tests.

An agent waits for this after each command, so it imports next to nothing.
"""

import json
import re

_PLAIN = frozenset(
    "[ apply_patch awk basename cat cd chmod cp cut date df diff dirname du echo export false fd file find git "
    "grep head id jq ln ls mkdir mv nl printenv printf ps pwd readlink realpath rg rm rmdir sed sleep sort stat tail "
    "tee test touch tr tree true type uname uniq wc which whoami".split()
)
_HERE_DOCUMENT = r"""<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?\n\s*\1(?=\n|$)"""
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_REDIRECTION = r"[0-9]*[<>]&[0-9-]*|&>"


def object_in(value: object) -> dict[str, object]:
    """Reads a field of a hook's input as an object. Copilot and Cursor put its JSON into a string."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            return {}
    return value if isinstance(value, dict) else {}


def command_in(fields: dict[str, object]) -> str:
    """Returns the shell line that a hook's input reports. It is empty if the tool was no shell."""
    arguments = object_in(fields.get("tool_input") or fields.get("toolArgs"))
    for command in (arguments.get("command"), fields.get("command")):
        if isinstance(command, str) and command.strip():
            return command
    return ""


def programs_beyond_lookups(line: str) -> list[str]:
    """Returns the simple commands of a line that are no lookups, without their quoted text."""
    line = re.sub(_HERE_DOCUMENT, r"\2", line, flags=re.DOTALL)
    line = re.sub(_REDIRECTION, " ", re.sub(_QUOTED, "_", line, flags=re.DOTALL))
    commands = (command.split() for command in re.split(r"[;&|\n()`]", line))
    return [" ".join(words) for words in commands if words and not _is_lookup(words)]


def _is_lookup(words: list[str]) -> bool:
    if words[0] in _PLAIN or words[:2] in (["sealcase", "check"], ["command", "-v"]):
        return True
    return words[-1] in ("--version", "--help")
