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


def command_in(fields: dict[str, object]) -> str | None:
    """Returns the shell line that a hook's input reports, if its tool was a shell."""
    arguments = fields.get("tool_input") or fields.get("toolArgs")
    # Copilot and Cursor put JSON into a string.
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            arguments = None
    for holder in (arguments, fields):
        command = holder.get("command") if isinstance(holder, dict) else None
        if isinstance(command, str) and command.strip():
            return command
    return None


def reports_lookup(fields: dict[str, object]) -> bool:
    """Tells whether the tool that a hook's input reports only looked at files, or was no shell."""
    return not programs_beyond_lookups(command_in(fields) or "")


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
