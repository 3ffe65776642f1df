"""Untangles what pnpm, Turborepo and concurrently print. They run tasks side by side, and label each line."""

import re
from typing import NamedTuple


class _Labels(NamedTuple):
    """Describes one tool's. The first group of each pattern is the task's name."""

    hint: bytes
    """It is far quicker to search for than `announcement`."""
    announcement: bytes
    """Matches the line by which a task is known. Any other line with the look of a label is left as it is."""
    label: bytes


_TOOLS = (
    _Labels(b" workspace projects\n", rb"^(\S{1,200} \S{1,200})\$ \S", rb"(\S{1,200} \S{1,200})(?:: |:$|(?=\$ ))"),
    _Labels(b": cache ", rb"^(\S{1,200}): cache (?:miss|hit|bypass)\b.* [0-9a-f]{16}$", rb"(\S{1,200}):(?: |$)"),
    _Labels(b" exited with code ", rb"^(\[[^]\n]{1,200}\]) .* exited with code \w+$", rb"(\[[^]]{1,200}\])(?: |$)"),
)


def untangled(text: bytes, *, by_name: bool = False) -> bytes:
    """Returns a text without terminal codes so that each task's lines stand together, below its name and unlabelled.

    The tasks come in the order in which they first printed, or else `by_name`. Each keeps the order of its own lines.
    """
    for tool in _TOOLS:
        if tool.hint in text and (names := set(re.findall(tool.announcement, text, re.MULTILINE))):
            text = _grouped(text, re.compile(tool.label), names, by_name)
    return text


def _grouped(text: bytes, label: re.Pattern[bytes], names: set[bytes], by_name: bool) -> bytes:
    before: list[bytes] = []
    after: list[bytes] = []
    tasks: dict[bytes, list[bytes]] = {}
    for line in text.split(b"\n"):
        match = label.match(line)
        if match and match[1] in names:
            tasks.setdefault(match[1], [match[1]]).append(line[match.end() :])
        elif tasks:
            after.append(line)
        else:
            before.append(line)
    in_order = sorted(tasks) if by_name else list(tasks)
    return b"\n".join([*before, *(line for name in in_order for line in tasks[name]), *after])
