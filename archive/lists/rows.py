"""The rows of the table of runs, `parts/run_table.html`."""

from collections.abc import Sequence
from dataclasses import dataclass

from archive.run.reads import Use, UseFinder
from seals.models import AgentText, Run
from seals.search import agent_texts, dependencies


@dataclass(frozen=True)
class Row:
    """Holds a run, and what its row says about it."""

    run: Run
    used_doubtful_artifact: bool
    uses: list[Use]
    """What the run did with the file that was searched for."""
    match: AgentText | None
    """The agent's command or task that has the words which were searched for."""


def rows_of(runs: Sequence[Run], searched_digests: Sequence[str] = (), words: str = "", command: str = "") -> list[Row]:
    """Returns a row for each of one team's runs."""
    if not runs:
        return []
    flagged = dependencies.fed_by_doubt(runs)
    finders = [UseFinder(runs, digest) for digest in searched_digests]
    matches = agent_texts.first_matches(runs, words, only_commands=False)
    matches |= agent_texts.first_matches(runs, command, only_commands=True)
    return [
        Row(run, run.pk in flagged, [use for finder in finders for use in finder.uses(run)], matches.get(run.pk))
        for run in runs
    ]
