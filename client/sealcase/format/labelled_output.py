"""Untangles what pnpm, Turborepo, concurrently and tsup print. They run tasks side by side, and label each line."""

import re
from collections import Counter
from typing import NamedTuple


class _Labels(NamedTuple):
    """Describes one tool's. The first group of each pattern is the task's name."""

    hint: bytes
    """It is far quicker to search for than `announcement`."""
    announcement: bytes
    """Matches the line by which a task is known. Any other line with the look of a label is left as it is."""
    label: bytes
    announces_the_end: bool = False


_TOOLS = (
    _Labels(b" workspace projects\n", rb"^(\S{1,200} \S{1,200})\$ \S", rb"(\S{1,200} \S{1,200})(?:: |:$|(?=\$ ))"),
    _Labels(b": cache ", rb"^(\S{1,200}): cache (?:miss|hit|bypass)\b.* [0-9a-f]{16}$", rb"(\S{1,200}):(?: |$)"),
    _Labels(
        b" exited with code ",
        rb"^(\[[^]\n]{1,200}\]) .* exited with code \w+$",
        rb"(\[[^]]{1,200}\])(?: |$)",
        announces_the_end=True,
    ),
    _Labels(b"CLI tsup v", rb"^(ESM|CJS|IIFE|DTS) Build start$", rb"([A-Z]{3,4}) "),
)


def may_be_labelled(text: bytes) -> bool:
    """A quick test of a text without terminal codes, or of a piece of one."""
    return any(tool.hint in text for tool in _TOOLS)


def untangled(text: bytes, *, by_name: bool = False) -> bytes:
    """Returns a text without terminal codes so that each task's lines stand together, below its name and unlabelled.

    The tasks come in the order in which they first printed, or else `by_name`. Each keeps the order of its own lines.
    """
    for tool in _TOOLS:
        if tool.hint in text and (names := set(re.findall(tool.announcement, text, re.MULTILINE))):
            text = _grouped(text, tool, names, by_name)
    return text


def _grouped(text: bytes, tool: _Labels, names: set[bytes], by_name: bool) -> bytes:
    label = re.compile(tool.label)
    announcement = re.compile(tool.announcement)
    before: list[bytes] = []
    after: list[bytes] = []
    # One command may start the tool twice. So a task is known by how often it has been announced, and by its name.
    announced: Counter[bytes] = Counter()
    tasks: dict[tuple[int, bytes], list[bytes]] = {}
    for line in text.split(b"\n"):
        match = label.match(line)
        if match is None or match[1] not in names:
            (after if tasks else before).append(line)
            continue
        name = match[1]
        earlier = announced[name]
        announced[name] += bool(announcement.match(line))
        turn = earlier if tool.announces_the_end else announced[name]
        tasks.setdefault((turn, name), [name]).append(line[match.end() :])
    in_order = sorted(tasks) if by_name else list(tasks)
    return b"\n".join([*before, *(line for task in in_order for line in tasks[task]), *after])
