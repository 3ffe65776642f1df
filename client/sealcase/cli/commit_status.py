"""Tells a pull request what `check --status` found: as a commit status, and as the summary of CI's job."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

from sealcase.cli.terminal import counted, say
from sealcase.errors import SealcaseError, UsageError
from sealcase.format.text import printable
from sealcase.gate import history
from sealcase.gate.facts import Workspace
from sealcase.gate.judge import Judgement
from sealcase.gate.place import describe_command
from sealcase.remote.connection import Server
from sealcase.remote.forge import Status, find_forge


class StatusReporter:
    """Speaks for the commit that is checked out. Make it before judging, so that bad usage shows at once."""

    def __init__(self, root: str, server: Server | None) -> None:
        self._forge = find_forge(os.environ)
        self._server = server
        self._commit = history.head_of(root)
        if not self._commit:
            raise UsageError("--status needs a git repository with a commit.")

    def report(self, workspace: Workspace, judgements: Sequence[Judgement] | None, lines: Sequence[str]) -> None:
        """`judgements` include those of the policy's own rules, and are None if it has none."""
        refused = [judgement for judgement in judgements or () if judgement.exit]
        deciding = next(iter(refused or judgements or ()), None)
        url = self._page_of(deciding)
        if workspace.uncommitted or workspace.head != self._commit:
            paths = ", ".join(workspace.uncommitted[:3])
            status = Status("failure", f"The checked files are not this commit's. Uncommitted: {paths}")
        elif judgements is None:
            status = Status("failure", "sealcase.toml has no [[gate.rule]], so nothing says what must pass.")
        elif refused:
            status = Status("failure", _describe_refusal(refused[0]), url)
        else:
            status = Status("success", _describe_success(judgements), url)
        self._publish(status, lines)

    def report_error(self, error: SealcaseError) -> None:
        """Replaces any earlier success, which would otherwise stand for a check that came to no answer."""
        try:
            self._publish(Status("error", f"Nothing was judged: {error}"), [str(error)])
        except SealcaseError as further:
            say(str(further))

    def _publish(self, status: Status, lines: Sequence[str]) -> None:
        _write_summary(status, lines)
        self._forge.post(self._commit, status)
        say(f"posted {status.state} on commit {self._commit[:12]}: {printable(status.description)}")

    def _page_of(self, judgement: Judgement | None) -> str | None:
        if self._server and judgement and judgement.seal:
            # The status is worth more than its link, and the server may not have the run.
            with suppress(SealcaseError):
                return str(self._server.json("GET", f"/seals/{judgement.seal.id}")["sealcase"]["url"])
        return None


def _describe_refusal(judgement: Judgement) -> str:
    command = describe_command(judgement.wanted.command, judgement.wanted.folder)
    return f"{command}: {judgement.refusals[0].reason}"


def _describe_success(judgements: Sequence[Judgement]) -> str:
    commands = list(dict.fromkeys(describe_command(each.wanted.command, each.wanted.folder) for each in judgements))
    if not commands:
        return "No rule of the policy covers the changed paths."
    return f"{counted(len(commands), 'command')} passed on these files: {', '.join(commands)}"


def _write_summary(status: Status, lines: Sequence[str]) -> None:
    """Adds to the page of the job, where CI has one. GitLab has only the job's log."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    text = "\n".join([printable(status.description), "", *map(printable, lines)])
    # A path or a command may hold backticks, and must not end the block.
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    summary = f"### Sealcase: {status.state}\n\n{fence}text\n{text}\n{fence}\n"
    if status.url:
        summary += f"\n[Open the run](<{status.url}>)\n"
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary)
    except OSError as error:
        say(f"the job's summary can't be written to {path}: {error.strerror}")
