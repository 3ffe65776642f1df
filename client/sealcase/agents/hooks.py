"""Answers one call of an agent's hook."""

import os
from collections.abc import Mapping

from sealcase.agents.payloads import Payload
from sealcase.agents.sending import push_for, start_push
from sealcase.agents.turns import open_session
from sealcase.agents.wrap.variables import FOLDER, unwrapped
from sealcase.config import text

_PUSH_SECONDS = 5


def handle(event: str, agent: str, payload: Payload, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the JSON that the agent expects. An empty object lets every agent go on as it would."""
    if payload.folder:
        os.chdir(payload.folder)
    environ = unwrapped(given)
    environ["SEALCASE_SESSION"] = text("SESSION", payload.session or agent, given)
    environ["SEALCASE_AGENT"] = text("AGENT", _true_agent(agent, payload, given), given)
    reason = None
    with open_session(environ) as session:
        if event == "prompt":
            session.prompt(payload)
        elif event == "tool":
            session.tool(payload)
        elif event == "message":
            session.message(payload)
        else:
            reason = session.stop(payload)
    # The state is saved by now, so an agent is never sent back without our remembering it.
    if event == "stop":
        # The agent may be about to exit, and its container with it.
        push_for(_PUSH_SECONDS, environ)
    elif FOLDER not in given:
        # Under `sealcase session`, that command does it.
        start_push(environ)
    if reason is None:
        return {}
    if agent == "cursor":
        return {"followup_message": reason}
    return {"decision": "deny" if agent == "gemini" else "block", "reason": reason}


def _true_agent(agent: str, payload: Payload, environ: Mapping[str, str]) -> str:
    """Cursor and Copilot also run the hooks in Claude Code's settings."""
    if agent == "claude" and payload.is_from_cursor:
        return "cursor"
    if agent == "claude" and environ.get("COPILOT_CLI"):
        return "copilot"
    return agent
