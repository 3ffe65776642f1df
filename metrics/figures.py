"""Every figure on the board, and the list of rows behind it.

The tallies say which blocks of runs add to a figure, so a list reads those blocks alone, however rare its rows are.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum

from metrics import tallies
from metrics.ages import describe_age
from metrics.definitions import AGE, ARTIFACT_COUNTS, RERUN_COUNTS, RUN_COUNTS, age_name
from metrics.models import ALL_BLOCKS
from metrics.summary import Window
from replays.models import Rerun, State
from seals.changes import BLOCK
from seals.models import Artifact, Run, Term
from seals.search import terms
from teams.models import Team

_LAST_BLOCK = 2**62


class Cursor(NamedTuple):
    """Marks a place in a list by the primary keys of the last row shown and of its run."""

    run: int
    row: int


@dataclass(frozen=True)
class Figure:
    """Defines a number on the board by the rows that it counts."""

    unit: str
    """`run`, `rerun` or `artifact`."""
    title: str
    condition: Q
    from_tally: Any = None
    """The expression that gives it from a `Tally`, unless it is a cause."""
    cause: str = ""
    explained_by: tuple[str, ...] = ()
    """The kinds of cause that its page ranks."""
    fix: str = ""
    """What would mend its rows, where no cause says so."""
    among: Q = field(default_factory=lambda: Q(counted=True))
    """The runs that it may count."""


def _runs(name: str, title: str) -> Figure:
    return Figure("run", title, RUN_COUNTS[name], F(name))


def _claims(name: str, title: str) -> Figure:
    return Figure("run", title, RUN_COUNTS[name], F(name), among=Q())


def _reruns(title: str, *verdicts: str) -> Figure:
    total = reduce(add, map(F, verdicts))
    return Figure("rerun", title, Q(verdict__in=verdicts), total, explained_by=verdicts)


FIGURES = {
    "runs": _runs("runs", "Runs"),
    "covered": _runs("covered", "Runs with a full snapshot"),
    "uncovered": Figure(
        "run",
        "Runs without a full snapshot",
        ~RUN_COUNTS["covered"],
        F("runs") - F("covered"),
        explained_by=("snapshot", "gap"),
    ),
    "late": _runs("late", "Runs that arrived late"),
    "never_rerun": _runs("never_rerun", "Runs that were never rerun"),
    "needs_reverification": _runs("needs_reverification", "Runs that need re-verification"),
    "claims_supported": _claims("claims_supported", "Runs whose tests bear out their claim"),
    "claims_contradicted": _claims("claims_contradicted", "Runs whose tests contradict their claim"),
    "claims_unsupported": _claims("claims_unsupported", "Runs that say that tests pass, and don't show it"),
    "artifacts": Figure("artifact", "Written artifacts", ARTIFACT_COUNTS["artifacts"], F("artifacts")),
    "unmatched": Figure(
        "artifact",
        "Artifacts without stored bytes",
        ARTIFACT_COUNTS["unmatched"],
        F("unmatched"),
        fix="Run `sealcase push --all` on the machine that sealed each, or upload the files of a plain seal. "
        "One that was withheld or has no hash needs a new seal.",
    ),
    "reruns": _reruns("Scheduled reruns", *RERUN_COUNTS),
    "compared": _reruns("Reruns whose results were compared", "reproduced", "changed"),
    "unreproduced": _reruns("Reruns that did not reproduce", "changed", "failed", "blocked"),
    "differed": _reruns("Reruns that gave another result", "changed", "failed"),
    "reproduced": _reruns("Reruns that reproduced", "reproduced"),
    "changed": _reruns("Reruns whose results changed", "changed"),
    "failed": _reruns("Reruns that failed", "failed"),
    "blocked": _reruns("Reruns that were blocked", "blocked"),
}


def figure_of_cause(cause: str) -> Figure:
    """Returns the figure of a cause, which is named as in `RankedCause.cause`, or of an `age_name`."""
    kind, _, name = cause.partition(":")
    if kind == "lacks":
        # The name comes from an address, and goes into a regular expression.
        if not name.isidentifier():
            name = "-"
        return Figure("run", "", Q(lacks__regex=f"(^|,){name}(,|$)"), cause=cause)
    if kind == "snapshot":
        return Figure("run", "", Q(lacks__in=(name, f"{name},no_gap")), cause=cause)
    if kind == "gap":
        has_gap = Exists(Term.objects.filter(run=OuterRef("pk"), kind=terms.GAP, text=name))
        return Figure("run", "", Q(has_gap), cause=cause)
    age = re.fullmatch(rf"{AGE}:([0-9]+(?:\.[0-9]+)?(?:e-[0-9]+)?):({'|'.join(RERUN_COUNTS)})", cause)
    if age:
        days, verdict = float(age[1]), age[2]
        title = f"{FIGURES[verdict].title} {describe_age(days)}"
        return Figure("rerun", title, Q(age_days=days, verdict=verdict), cause=age_name(days, verdict))
    return Figure("rerun", "", Q(cause=cause), cause=cause)


@dataclass(frozen=True)
class Listing:
    """Lists the rows behind a figure, for one team and window."""

    team: Team
    window: Window
    figure: Figure
    total: int

    @classmethod
    def of(cls, team: Team, window: Window, figure: Figure) -> "Listing":
        tallies.refresh([team])
        sums = _tallies_of(team, figure).filter(window.sums_filter())
        return cls(team, window, figure, sums.aggregate(total=Sum("adds", default=0))["total"])

    def blocks(self, highest: int) -> Iterator[int]:
        """Yields the blocks that add to the figure, from this one back."""
        adding = _tallies_of(self.team, self.figure).filter(self.window.tally_filter(), adds__gt=0)
        # One at a time, since a page seldom needs more than the first.
        while highest > ALL_BLOCKS:
            lower = adding.filter(block__range=(0, highest)).order_by("-block")
            block = lower.values_list("block", flat=True).first()
            if block is None:
                return
            yield block
            highest = block - 1

    def rows(self, after: Cursor | None = None, limit: int | None = None) -> Iterator[Any]:
        """Yields runs, reruns or artifacts, those of the newest runs first."""
        run_key = "pk" if self.figure.unit == "run" else "run__pk"
        for block in self.blocks(after.run // BLOCK if after else _LAST_BLOCK):
            rows = self._in_block(block).filter(self.figure.condition)
            for kind, text in self.window.filters.items():
                having = terms.having(self.team, kind, text).filter(_of_runs_in(block))
                rows = rows.filter(**{f"{run_key}__in": having})
            if after:
                rows = rows.filter(Q(**{f"{run_key}__lt": after.run}) | Q(**{run_key: after.run}, pk__lt=after.row))
            found = list(rows.order_by(f"-{run_key}", "-pk")[:limit])
            yield from found
            if limit is not None:
                limit -= len(found)
                if not limit:
                    return

    def _in_block(self, block: int) -> QuerySet[Any]:
        """Returns the rows of the figure's unit that count in the window."""
        days = (self.window.first, self.window.last)
        if self.figure.unit == "run":
            return self.team.runs.filter(self.figure.among, pk__range=tallies.span_of(block), day__range=days)
        of_runs = _of_runs_in(block) & Q(run__team=self.team, run__counted=True)
        rows: QuerySet[Any]
        if self.figure.unit == "rerun":
            rows = Rerun.objects.filter(of_runs, scheduled=True, state=State.DONE, day__range=days)
        else:
            rows = Artifact.objects.filter(of_runs, run__day__range=days)
        return rows.prefetch_related("run__team", "team")


def _tallies_of(team: Team, figure: Figure) -> QuerySet[Any]:
    """Returns the team's tallies that bear on a figure, each with what it `adds`."""
    if figure.cause:
        return team.cause_tallies.filter(cause=figure.cause).annotate(adds=F("count"))
    return team.tallies.annotate(adds=figure.from_tally)


def _of_runs_in(block: int) -> Q:
    first, last = tallies.span_of(block)
    return Q(run__gte=first, run__lte=last)


def run_of(row: Run | Rerun | Artifact) -> Run:
    return row if isinstance(row, Run) else row.run
