"""`sealcase session` starts an agent so that its commands are sealed one by one."""

import argparse
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sealcase.agents.launch import run_agent
from sealcase.agents.payloads import Payload
from sealcase.agents.sending import Sender, push_for
from sealcase.agents.settings import AGENTS
from sealcase.agents.turns import open_session
from sealcase.agents.wrap.folder import write_wrap
from sealcase.agents.wrap.variables import wrapped
from sealcase.capture.process.program import CannotStart
from sealcase.cli import explained
from sealcase.cli.commands.run import callers_environment, exit_as
from sealcase.cli.terminal import say
from sealcase.config import store_folder, text
from sealcase.errors import UsageError
from sealcase.gate.policy import parse_policy
from sealcase.project_file import PROJECT_FILE, read_text_file, session_settings
from sealcase.store.fallback import open_store
from sealcase.workspace.git import workspace_root

_LAST_PUSH_SECONDS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "sealcase session [options] -- AGENT..."
    parser.epilog = "The agent's streams, terminal, signals and exit code pass through."
    parser.add_argument("--agent", metavar="NAME", help="which agent it is (default: the name of its program)")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError("name the agent to start, as in: sealcase session -- codex")
    environ = callers_environment()
    environ["SEALCASE_SESSION"] = text("SESSION", str(uuid.uuid4()))
    environ["SEALCASE_AGENT"] = arguments.agent or text("AGENT", _agent_in(command))
    agents_environ = environ
    with _reporting("NOT SEALED: the agent runs as it would without Sealcase", arguments):
        agents_environ = _with_wrap(environ)
        with _reporting("the session's start was not stored", arguments), open_session(environ) as session:
            session.prompt(Payload())
    try:
        ending = run_agent(command, environ.get("PATH", os.defpath), agents_environ, Sender(environ))
    except CannotStart as error:
        say(str(error))
        return error.exit_code
    if agents_environ is not environ:
        with _reporting("the session's end was not stored", arguments):
            _finish(environ)
    return exit_as(ending)


def _finish(environ: dict[str, str]) -> None:
    with open_session(environ) as session:
        session.end()
    is_pushed = push_for(_LAST_PUSH_SECONDS, environ)
    with open_session(environ) as session:
        if session.unsent() or not is_pushed:
            say("NOT SENT: some seals are only here so far. `sealcase push` sends them, or says why not.")


def _agent_in(command: list[str]) -> str:
    """Names the agent, also behind a launcher, as in `npx @openai/codex`."""
    names = [os.path.basename(word).partition("@")[0] for word in command[:3]]
    for name in names:
        for agent in AGENTS.values():
            if name in (agent.program, f"{agent.name}-cli", f"{agent.name}-code", f"{agent.name}-ai"):
                return agent.name
    return names[0]


def _with_wrap(environ: dict[str, str]) -> dict[str, str]:
    """Writes the wrap, and returns the variables for the agent."""
    root = workspace_root(os.getcwd())
    settings = session_settings(Path(root))
    gated = [rule.command for rule in parse_policy(read_text_file(Path(root, PROJECT_FILE))).rules]
    known = AGENTS.get(environ["SEALCASE_AGENT"])
    with_shims = not (known and known.uses_bash_or_zsh)
    with open_store(root, environ) as store:
        folder = write_wrap(store, root, settings, gated, environ.get("PATH", os.defpath) if with_shims else "")
    # `HOME=/tmp/empty pytest` must not get a store of its own.
    return wrapped({**environ, "SEALCASE_HOME": str(store_folder(environ))}, str(folder), with_shims=with_shims)


@contextmanager
def _reporting(what: str, arguments: argparse.Namespace) -> Iterator[None]:
    """No fault of ours keeps the agent from running, or changes its exit code."""
    try:
        yield
    except Exception as error:
        say(f"{what}: {explained(error, verbose=arguments.verbose)}")
