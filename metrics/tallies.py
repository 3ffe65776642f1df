"""Keeps the tallies true. A block that changed is counted again from its rows, so a tally never drifts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import BooleanField, Count, ExpressionWrapper, Q, QuerySet

from metrics.definitions import ARTIFACT_COUNTS, CLAIM_COUNTS, COUNTS, RERUN_COUNTS, RUN_COUNTS, TALLIED
from metrics.models import CauseTally, Tally
from replays.models import Rerun, State
from sealcase_web.batches import batches
from seals.changes import BLOCK
from seals.models import Artifact, PendingRecount, Run, Term
from seals.search import terms
from teams.models import Team

_Values = tuple[Any, ...]


def refresh(team: Team | None = None) -> None:
    """Brings one team's tallies, or all, up to every write that was committed before this call."""
    changes = PendingRecount.objects.all()
    if team:
        changes = changes.filter(team=team)
    for team_id, block in list(changes.values_list("team", "block").distinct()):
        _recount(team_id, block)


def span_of(block: int) -> tuple[int, int]:
    """Returns the first and the last primary key that a run in this block can have."""
    return block * BLOCK, (block + 1) * BLOCK - 1


@transaction.atomic
def _recount(team_id: int, block: int) -> None:
    # Recounts of one team take turns, so an older count can't overwrite a newer one. Seals go on arriving.
    Team.objects.select_for_update(no_key=True).get(pk=team_id)
    # The notes go first: a write that commits from here on keeps its own.
    deleted, _ = PendingRecount.objects.filter(team_id=team_id, block=block).delete()
    if not deleted:
        return
    totals: dict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for day, labels, counts in _contributions(team_id, block):
        # The empty label stands for all runs.
        for label in ("", *labels):
            totals[day, label].update(counts)
    tallies: set[_Values] = set()
    causes: set[_Values] = set()
    for (day, label), total in totals.items():
        tallies.add((day, label, *(total[name] for name in COUNTS)))
        causes.update((day, label, name, count) for name, count in total.items() if ":" in name)
    place = {"team_id": team_id, "block": block}
    _store(Tally.objects.all(), place, ("day", "label", *COUNTS), tallies)
    _store(CauseTally.objects.all(), place, ("day", "label", "cause", "count"), causes)


def _contributions(team_id: int, block: int) -> Iterator[tuple[date, list[str], dict[str, int]]]:
    """Yields what each run and each rerun adds, after its day and its run's labels. A cause's name has a colon."""
    flags = {f"is_{name}": ExpressionWrapper(condition, BooleanField()) for name, condition in RUN_COUNTS.items()}
    rows = Run.objects.filter(TALLIED, team_id=team_id, pk__range=span_of(block))
    runs: dict[int, Any] = {run["pk"]: run for run in rows.values("pk", "day", "counted", "lacks", **flags)}
    # By row number alone, so that no plan goes through all of a team's rows.
    of_runs = Q(run__gte=min(runs, default=0), run__lte=max(runs, default=0))
    run_terms: dict[tuple[int, str], list[str]] = defaultdict(list)
    for pk, kind, text in Term.objects.filter(of_runs).values_list("run", "kind", "text"):
        run_terms[pk, kind].append(text)
    sums = {f"count_{name}": Count("pk", filter=condition or None) for name, condition in ARTIFACT_COUNTS.items()}
    artifacts = {row["run"]: row for row in Artifact.objects.filter(of_runs).values("run").annotate(**sums)}

    for pk, run in runs.items():
        counts = {name: int(run[f"is_{name}"]) for name in RUN_COUNTS}
        if not run["counted"]:
            yield run["day"], run_terms[pk, terms.LABEL], {name: counts[name] for name in CLAIM_COUNTS}
            continue
        if pk in artifacts:
            counts |= {name: artifacts[pk][f"count_{name}"] for name in ARTIFACT_COUNTS}
        # `no_gap` is left out, since each gap is a cause of its own.
        lacks = [lack for lack in run["lacks"].split(",") if lack not in ("", "no_gap")]
        counts |= {f"lacks:{lack}": 1 for lack in lacks}
        if lacks:
            counts[f"snapshot:{','.join(lacks)}"] = 1
        counts |= {f"gap:{kind}": 1 for kind in run_terms[pk, terms.GAP]}
        yield run["day"], run_terms[pk, terms.LABEL], counts

    reruns = Rerun.objects.filter(of_runs, scheduled=True, state=State.DONE, verdict__in=list(RERUN_COUNTS))
    for pk, day, verdict, cause in reruns.values_list("run", "day", "verdict", "cause"):
        if pk in runs and day:
            yield day, run_terms[pk, terms.LABEL], {name: 1 for name in (verdict, cause) if name}


def _store(table: QuerySet[Any], place: dict[str, int], fields: tuple[str, ...], wanted: set[_Values]) -> None:
    """Makes a block's rows equal `wanted`, which holds the values of `fields` for each."""
    rows = table.filter(**place)
    # Only what differs is written: a label of its own on every run makes thousands of rows in a block.
    held = {tuple(values): pk for pk, *values in rows.values_list("pk", *fields)}
    for batch in batches(pk for values, pk in held.items() if values not in wanted):
        rows.filter(pk__in=batch).delete()
    rows.bulk_create(rows.model(**place, **dict(zip(fields, values, strict=True))) for values in wanted - held.keys())
