"""Indexes the tasks and commands inside a seal, so that a run is found by what its agent was asked and ran."""

from collections.abc import Sequence

from django.db.models import Min, Q, QuerySet

from sealcase.format.seal import Seal
from sealcase_web.words import fold, having_words, words_of
from seals.models import AgentText, Run
from teams.models import Team

_MAX_SHOWN = 2000


def texts_of(run: Run, seal: Seal) -> list[AgentText]:
    """Makes the run's unsaved rows. A command that was run many times gets one."""
    predicate = seal.predicate
    texts = [(AgentText.Kind.COMMAND, each.command) for each in predicate.commands or ()]
    if predicate.turn:
        texts.append((AgentText.Kind.TASK, predicate.turn.task or ""))
        texts += [(AgentText.Kind.COMMAND, each.command) for each in predicate.turn.unsealed]
    return [
        AgentText(run=run, team_id=run.team_id, kind=kind.value, text=text[:_MAX_SHOWN], words=fold(text))
        for kind, text in dict.fromkeys(texts)
        if text
    ]


def are_edited(run: Run, seal: Seal) -> bool:
    """Tells whether the stored rows no longer say what the seal says."""
    stored = sorted((row.kind, row.text, row.words) for row in run.agent_texts.all())
    return stored != sorted((row.kind, row.text, row.words) for row in texts_of(run, seal))


def having(team: Team, query: str, *, only_commands: bool) -> QuerySet[AgentText, int]:
    """Returns the row numbers of the runs with every word in one text, for use as a subquery."""
    return AgentText.objects.filter(_matching(query, only_commands), team=team).values_list("run", flat=True)


def first_matches(runs: Sequence[Run], query: str, *, only_commands: bool) -> dict[int, AgentText]:
    """Returns the first text with every word, for each of these runs that has one."""
    if not words_of(query):
        return {}
    matches = AgentText.objects.filter(_matching(query, only_commands), run__in=runs)
    first = list(matches.values("run").annotate(first=Min("pk")).values_list("first", flat=True))
    return {text.run_id: text for text in AgentText.objects.filter(pk__in=first).defer("words")}


def _matching(query: str, only_commands: bool) -> Q:
    condition = having_words(query, "words")
    if only_commands:
        condition &= Q(kind=AgentText.Kind.COMMAND)
    return condition
