"""A scripted model for real agents. A script is a list of turns, each put in the terms of the agent's own tools.

It keeps no state: the turn that it gives is the one after those in the request's history. So a fork can ask it too.
"""

import json
from dataclasses import dataclass

from tests.client.recording.standin import Raw, Say, StandIn


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class Read:
    path: str


@dataclass(frozen=True)
class Edit:
    """Replaces one whole line of a file."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Write:
    """Makes a new file."""

    path: str
    content: str


@dataclass(frozen=True)
class Message:
    """Ends the agent's work. Turns after it are given only if something sends the agent back."""

    text: str


class ScriptedModel(StandIn):
    """In a script, a string is short for `Shell`, and a `Say` is sent as it is. The last turn repeats.

    A function makes its turn from the request's body.
    """

    def __init__(self, agent, listener, tls=None):
        super().__init__(self._answer, tls, listener)
        self.agent = agent
        self.turns = [Message("Done.")]

    @property
    def requests(self):
        """The bodies of the conversation's requests, without side calls such as the one for a title."""
        return [seen.body for seen in self.calls if seen.method == "POST" and seen.body.get("tools")]

    @property
    def tool_results(self):
        """What the model had been told of each tool call, by its last request."""
        return tool_results(self.requests[-1])

    def _answer(self, seen):
        if seen.method != "POST":
            return Raw([b"{}"], status=404)
        if not seen.body.get("tools"):
            return Say("A scripted title")
        turn = self.turns[min(_turns_taken(seen.body), len(self.turns) - 1)]
        if callable(turn):
            turn = turn(seen.body)
        if isinstance(turn, Say):
            return turn
        return self.agent.say(Shell(turn) if isinstance(turn, str) else turn)


def _history(body):
    return body.get("messages") or body.get("input") or body["contents"]


def _turns_taken(body):
    return sum(
        item.get("role") in ("assistant", "model") or item.get("type") == "function_call" for item in _history(body)
    )


def tool_results(body):
    """The text of each tool result in a request of any of the four APIs."""
    results = []
    for item in _history(body):
        parts = item.get("parts") or item.get("content")
        if item.get("role") == "tool":
            results.append(item["content"])
        elif item.get("type") == "function_call_output":
            results.append(item["output"])
        elif isinstance(parts, list):
            results += [part["content"] for part in parts if part.get("type") == "tool_result"]
            responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
            results += [response.get("output", response) for response in responses]
    return [_text(result) for result in results]


def _text(result):
    if isinstance(result, list):
        return "".join(part["text"] for part in result)
    return result if isinstance(result, str) else json.dumps(result)
