import json

import pytest

from sealcase.recording.calls import JSON_HEADERS, Parts, Recording, Reply, Request, Step
from sealcase.recording.last_message import last_message

TOOLS = [{"function": {"name": "shell"}}]
CALL = [{"id": "1", "type": "function", "function": {"name": "shell", "arguments": "{}"}}]


def step(text, turns=1, task="Fix it", tools=None, calls=None, status=200):
    body = {"messages": [{"role": "user", "content": task}] + [{"role": "user", "content": "more"}] * (turns - 1)}
    if tools:
        body["tools"] = tools
    request = Request("openai", "POST", "/v1/chat/completions", body=Parts().split(json.dumps(body).encode()))
    reply = json.dumps({"choices": [{"message": {"content": text, "tool_calls": calls}}]}).encode()
    return Step(request=request, reply=Reply(status=status, headers=JSON_HEADERS, body=reply))


WORK = step("Looking.", tools=TOOLS, calls=CALL)
TITLE = step("A title", turns=2, task="Name this conversation")
CASES = {
    "a title comes last": [WORK, step("Done.", 3, tools=TOOLS), TITLE],
    "a summary continues the conversation": [WORK, step("Done.", 3, tools=TOOLS), step("In short", 5)],
    "a sub-agent ends first": [WORK, step("Found it.", 9, "Search", TOOLS), step("Done.", 3, tools=TOOLS)],
    "the tools are taken away": [WORK, TITLE, step("Done.", 3)],
    "it has no tools": [step("```ls```"), step("Done.", 3), TITLE],
    "the last call is refused": [step("Done.", tools=TOOLS), step("No", 3, tools=TOOLS, status=500)],
    "it ends by a tool": [WORK, step("Done.", 3, tools=TOOLS, calls=CALL), TITLE],
}


@pytest.mark.parametrize("case", CASES)
def test_the_last_message_is_that_of_the_main_conversation(case):
    assert last_message(Recording(steps=tuple(CASES[case]))) == "Done."


def test_an_agent_that_was_stopped_at_work_has_none():
    assert last_message(Recording(steps=(WORK, step(None, 3, tools=TOOLS, calls=CALL), TITLE))) == ""
    assert last_message(Recording()) == ""
