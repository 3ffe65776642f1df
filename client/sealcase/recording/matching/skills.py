"""Sorts the skills that an agent offers its model. Gemini CLI lists them in the order in which their files opened."""

import re
from copy import deepcopy
from typing import Any

from sealcase.recording.loose_json import Object, at, text_of

LIST_START = "<available_skills>\n"
_SKILL = r" *<skill>\n(?>.*?</skill>\n)"
_LIST = re.compile(rf"(?<={LIST_START})(?:{_SKILL})+?(?=</available_skills>)", re.DOTALL)
_AVAILABLE = re.compile(r"(?<=\(Available: )'[^()]*'(?=\))")
_NAMES = ("parametersJsonSchema", "properties", "name", "enum")


def is_skill_tool(node: Object) -> bool:
    return node.get("name") == "activate_skill" and isinstance(at(node, *_NAMES), list)


def sorted_list(prompt: str) -> str:
    return _LIST.sub(lambda found: "".join(sorted(re.findall(_SKILL, found[0], re.DOTALL))), prompt)


def sorted_tool(tool: Object) -> Object:
    """Returns a copy of the tool that activates a skill, which names them all in its description and in its schema."""
    tool = deepcopy(tool)
    at(tool, *_NAMES).sort(key=text_of)
    description = text_of(tool.get("description"))
    tool["description"] = _AVAILABLE.sub(lambda found: ", ".join(sorted(found[0].split(", "))), description)
    return tool


def order_in(prompt_or_tool: Any) -> str:
    if isinstance(prompt_or_tool, str):
        return " ".join(re.findall("<name>(.*)</name>", prompt_or_tool))
    return text_of(at(prompt_or_tool, *_NAMES))
