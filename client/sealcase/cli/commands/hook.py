"""`sealcase hook` is what an agent's settings call. Whatever goes wrong in it, the agent goes on as it would."""

import argparse
import json
import os
import signal
import sys
from typing import NoReturn

from sealcase.agents.hooks import handle
from sealcase.agents.payloads import EVENTS, event_named, parse_payload
from sealcase.cli import explained
from sealcase.cli.terminal import say

_SECONDS = 75


class _OutOfTime(BaseException):
    """Is no `Exception`, so that nothing that we call takes it for a fault of its own and carries on."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It reads the agent's JSON on standard input, answers on standard output, and exits 0."
    parser.add_argument("event", metavar="EVENT", help=f"{', '.join(EVENTS)}, or the agent's own name for one of them")
    parser.add_argument("--agent", metavar="NAME", required=True, help="the agent that calls, as for `init --agent`")


def main(arguments: argparse.Namespace) -> int:
    answer: dict[str, str] = {}
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_SECONDS)
    try:
        answer = _answer(arguments.event, arguments.agent)
    except _OutOfTime:
        say(f"the hook gave up after {_SECONDS} s.")
    except Exception as error:
        say(f"the hook did nothing: {explained(error, verbose=arguments.verbose)}")
    signal.alarm(0)
    print(json.dumps(answer))
    return 0


def _answer(name: str, agent: str) -> dict[str, str]:
    event = event_named(name)
    if event is None:
        say(f"there is no hook for the event {name!r}.")
        return {}
    try:
        payload = parse_payload(sys.stdin.buffer.read())
    except ValueError as error:
        say(f"the hook's input can't be read: {error}.")
        return {}
    if event == "tool" and payload.is_of_lookup:
        return {}
    return handle(event, agent, payload, os.environ)


def _give_up(*_: object) -> NoReturn:
    raise _OutOfTime
