"""Takes what a command printed out of the frame that its agent put around it."""

import re
from typing import NamedTuple

from sealcase.recording.loose_json import at, loads, object_of

_CODEX = re.compile(
    r"Chunk ID: \w+\nWall time: [\d.]+ seconds\n"
    r"(?:Process exited with code (?P<exit>-?\d+)|Process running with session ID (?P<session>\d+))\n"
    r"(?:Original token count: \d+\n)?Output:\n(?P<output>.*)",
    re.DOTALL,
)
_GEMINI = re.compile(
    r"(?:<untrusted_context>\n)?Output: (?P<output>.*?)(?:\nExit Code: (?P<exit>\d+))?"
    r"\nProcess Group PGID: \d+(?:\n</untrusted_context>)?",
    re.DOTALL,
)
_OUTPUT_KEYS = ("output", "output_head", "output_tail", "stdout", "stderr", "exception_info")


class Printed(NamedTuple):
    outputs: tuple[str, ...]
    """One text, or else a command's two streams, or the head and the tail of a long output."""
    exit_code: str = ""
    """Empty if the agent doesn't tell its model."""
    session: str = ""
    """The number under which a command that is still running can be asked for more."""
    is_whole: bool = True
    """False if the frame says more than this holds."""


def unframed(result: str) -> Printed:
    if codex := _CODEX.fullmatch(result):
        return Printed((codex["output"],), codex["exit"] or "", codex["session"] or "")
    if gemini := _GEMINI.fullmatch(result):
        return Printed((gemini["output"],), gemini["exit"] or "0")
    fields = object_of(loads(result))
    for path in (("returncode",), ("exit_code",), ("metadata", "exit_code")):
        code = at(fields, *path)
        if type(code) is int:
            outputs = {key: fields[key] for key in _OUTPUT_KEYS if isinstance(fields.get(key), str)}
            # The length of what was left out of a long output goes with that of every time that it holds.
            is_whole = fields.keys() <= {path[0], *outputs, "elided_chars", "warning"}
            return Printed(tuple(outputs.values()), str(code), is_whole=is_whole)
    return Printed((result,))
