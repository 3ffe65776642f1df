"""Keeps the tallies true. A block that changed is counted again from its rows, so a tally never drifts.

Pages read the sums over all blocks, which are kept as one more block. Those are added up again in the same way.
New runs share a block whatever their team, so several teams are counted at once, in as many queries as one takes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import BooleanField, Count, ExpressionWrapper, Q, Sum

from metrics.definitions import ARTIFACT_COUNTS, CLAIM_COUNTS, COUNTS, RERUN_COUNTS, RUN_COUNTS, TALLIED, age_name
from metrics.models import ALL_BLOCKS, CauseTally, Detail, Tally
from replays.models import Rerun, State
from sealcase_web import plain_sql
from sealcase_web.batches import batches
from seals.changes import BLOCK
from seals.models import Artifact, PendingRecount, Run, Term
from seals.search import terms
from teams.models import Team, ids_of

_Values = tuple[Any, ...]
# Each team's leads wait while it is counted.
_TEAMS_AT_ONCE = 50


class _Scope(NamedTuple):
    """Says which of a day's runs a tally counts. See `ScopedTally`."""

    label: str
    detail: int
    repository: str = ""
    branch: str = ""
    agent: str = ""
    model: str = ""


@dataclass(frozen=True)
class _Table:
    """Names the columns that tell the rows of a block apart, and those that are added up."""

    model: Any
    keys: tuple[str, ...]
    counts: tuple[str, ...]


_TALLIES = _Table(Tally, ("team_id", "day", *_Scope._fields), COUNTS)
_CAUSES = _Table(CauseTally, ("team_id", "day", *_Scope._fields, "cause"), ("count",))


def refresh(teams: Sequence[Team] | None = None) -> None:
    """Brings these teams' tallies, or all, up to every write that was committed before this call."""
    changes = PendingRecount.objects.all()
    if teams is not None:
        changes = changes.filter(team__in=ids_of(teams))
    teams_by_block = defaultdict(list)
    for team_id, block in changes.values_list("team", "block").distinct():
        teams_by_block[block].append(team_id)
    for block, team_ids in teams_by_block.items():
        for batch in batches(team_ids, _TEAMS_AT_ONCE):
            _recount(batch, block)


def span_of(block: int) -> tuple[int, int]:
    """Returns the first and the last primary key that a run in this block can have."""
    return block * BLOCK, (block + 1) * BLOCK - 1


@transaction.atomic
def _recount(team_ids: Sequence[int], block: int) -> None:
    # Recounts of one team take turns, so an older count can't overwrite a newer one. Seals go on arriving.
    # Whoever locks several teams does so in this order, and so can't deadlock.
    list(Team.objects.select_for_update(no_key=True).filter(pk__in=team_ids).order_by("pk").values_list("pk"))
    # The notes go first: a write that commits from here on keeps its own.
    deleted, _ = PendingRecount.objects.filter(team__in=team_ids, block=block).delete()
    if not deleted:
        return
    totals: dict[_Values, Counter[str]] = defaultdict(Counter)
    for team_id, day, scopes, counts in _contributions(team_ids, block):
        for scope in scopes:
            totals[team_id, day, *scope].update(counts)
    tallies: set[_Values] = set()
    causes: set[_Values] = set()
    for keys, total in totals.items():
        tallies.add((*keys, *(total[name] for name in COUNTS)))
        causes.update((*keys, name, count) for name, count in total.items() if ":" in name)
    for table, wanted in ((_TALLIES, tallies), (_CAUSES, causes)):
        changed = _store(table, block, Q(team__in=team_ids), wanted)
        _add_up(table, changed)


def _contributions(team_ids: Sequence[int], block: int) -> Iterator[tuple[int, date, list[_Scope], dict[str, int]]]:
    """Yields what each run and rerun adds, after its team, its day and its run's scopes. A cause's name has a colon."""
    flags = {f"is_{name}": ExpressionWrapper(condition, BooleanField()) for name, condition in RUN_COUNTS.items()}
    rows = Run.objects.filter(TALLIED, team__in=team_ids, pk__range=span_of(block))
    columns = ("pk", "team_id", "day", "counted", "lacks", "repository", "branch", "agent", "model_names")
    runs: dict[int, Any] = {run["pk"]: run for run in rows.values(*columns, **flags)}
    # By row number alone, so that no plan goes through all of a team's rows.
    of_runs = Q(run__in=list(runs))
    run_terms: dict[tuple[int, str], list[str]] = defaultdict(list)
    counted_terms = Term.objects.filter(of_runs, kind__in=(terms.LABEL, terms.GAP))
    for pk, kind, text in counted_terms.values_list("run", "kind", "text"):
        run_terms[pk, kind].append(text)
    scopes = {pk: list(_scopes_of(run, run_terms[pk, terms.LABEL])) for pk, run in runs.items()}
    sums = {f"count_{name}": Count("pk", filter=condition or None) for name, condition in ARTIFACT_COUNTS.items()}
    artifacts = {row["run"]: row for row in Artifact.objects.filter(of_runs).values("run").annotate(**sums)}

    for pk, run in runs.items():
        counts = {name: int(run[f"is_{name}"]) for name in RUN_COUNTS}
        if not run["counted"]:
            yield run["team_id"], run["day"], scopes[pk], {name: counts[name] for name in CLAIM_COUNTS}
            continue
        if pk in artifacts:
            counts |= {name: artifacts[pk][f"count_{name}"] for name in ARTIFACT_COUNTS}
        # `no_gap` is left out, since each gap is a cause of its own.
        lacks = [lack for lack in run["lacks"].split(",") if lack not in ("", "no_gap")]
        counts |= {f"lacks:{lack}": 1 for lack in lacks}
        if lacks:
            counts[f"snapshot:{','.join(lacks)}"] = 1
        counts |= {f"gap:{kind}": 1 for kind in run_terms[pk, terms.GAP]}
        yield run["team_id"], run["day"], scopes[pk], counts

    reruns = Rerun.objects.filter(of_runs, scheduled=True, state=State.DONE, verdict__in=list(RERUN_COUNTS))
    for pk, day, verdict, cause, age in reruns.values_list("run", "day", "verdict", "cause", "age_days"):
        counts = {verdict: 1}
        if cause:
            counts[cause] = 1
        if age is not None:
            counts[age_name(age, verdict)] = 1
        if day and runs[pk]["counted"]:
            yield runs[pk]["team_id"], day, scopes[pk], counts


def _scopes_of(run: dict[str, Any], labels: Iterable[str]) -> Iterator[_Scope]:
    origin = (run["repository"], run["branch"], run["agent"])
    first_model, *later_models = run["model_names"] or [""]
    # The empty label stands for all runs.
    for label in ("", *labels):
        yield _Scope(label, Detail.NONE)
        yield _Scope(label, Detail.ORIGIN, *origin, first_model)
        for model in later_models:
            yield _Scope(label, Detail.LATER_MODEL, *origin, model)


def _add_up(table: _Table, changed: set[_Values]) -> None:
    """Adds all blocks up again, for the teams, days and labels of these rows."""
    teams_by_day: dict[date, set[int]] = defaultdict(set)
    labels_by_day: dict[date, set[str]] = defaultdict(set)
    for team_id, day, label, *_ in changed:
        teams_by_day[day].add(team_id)
        labels_by_day[day].add(label)
    sums = [Sum(name) for name in table.counts]
    for day, labels in labels_by_day.items():
        for batch in batches(sorted(labels)):
            # Every level of detail is named, so that the indexes reach as far as the day.
            part = Q(team__in=teams_by_day[day], day=day, label__in=batch, detail__in=Detail.values)
            blocks = table.model.objects.filter(part).exclude(block=ALL_BLOCKS)
            _store(table, ALL_BLOCKS, part, set(blocks.values_list(*table.keys).annotate(*sums)))


def _store(table: _Table, block: int, part: Q, wanted: set[_Values]) -> set[_Values]:
    """Makes a part of a block's rows equal `wanted`, and returns the values of the rows that came or went."""
    fields = (*table.keys, *table.counts)
    rows = table.model.objects
    # Only what differs is written: a label of its own on every run makes thousands of rows in a block.
    held = {tuple(values): pk for pk, *values in rows.filter(part, block=block).values_list("pk", *fields)}
    for batch in batches(pk for values, pk in held.items() if values not in wanted):
        rows.filter(pk__in=batch).delete()
    plain_sql.insert_values(table.model, ("block", *fields), ((block, *values) for values in wanted - held.keys()))
    return wanted ^ held.keys()
