"""The four metrics: which rows are counted, and which counts make each fraction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q

from sealcase.format.claims.results import CONTRADICTED, SUPPORTED, UNCHECKED, UNSUPPORTED
from sealcase.format.report import Verdict
from seals.models import Blob, Conclusion

CLAIM_COUNTS = {f"claims_{result}": Q(claim_check=result) for result in (SUPPORTED, CONTRADICTED, UNSUPPORTED)}
TALLIED = Q(counted=True) | ~Q(claim_check=UNCHECKED)
"""The record of an agent's turn is no run, and counts in no metric, but its claim is counted."""
# Each count's condition. Runs and their artifacts count on the run's day, and reruns on the day that they finished.
RUN_COUNTS = {
    "runs": Q(),
    "covered": Q(lacks=""),
    "late": Q(late=True),
    # A receipt holds nothing to rerun, though asking for that gives it the verdict `blocked`.
    "never_rerun": Q(last_verdict="") | Q(kind="receipt"),
    "needs_reverification": Q(conclusion=Conclusion.NEEDS_REVERIFICATION, purged_at=None),
    **CLAIM_COUNTS,
}
# A purge notes in `was_held` whether the bytes were stored. Until then, the blobs say so.
ARTIFACT_COUNTS = {"artifacts": Q(), "unmatched": Q(was_held=False) | Q(~Blob.is_held(), was_held=None)}
# An error is the server's own fault, and says nothing of the run.
RERUN_COUNTS = {verdict.value: Q(verdict=verdict) for verdict in Verdict if verdict != Verdict.ERROR}
# These are the columns of a CSV file too, so the newer ones come last.
COUNTS = (*(name for name in RUN_COUNTS if name not in CLAIM_COUNTS), *ARTIFACT_COUNTS, *RERUN_COUNTS, *CLAIM_COUNTS)

AGE = "age"
"""Begins the names under which reruns are counted by their verdict and their run's age."""

_SMALL_SAMPLE = 20


def age_name(days: float, verdict: str) -> str:
    return f"{AGE}:{float(days)!r}:{verdict}"


@dataclass(frozen=True)
class Metric:
    """Defines one rate as a fraction of `COUNTS`."""

    name: str
    title: str
    heading: str
    """The title in a word or two, for a narrow column."""
    counts: str
    """Completes "3 of 4 …"."""
    numerator: str
    denominator: tuple[str, ...]
    higher_is_better: bool
    target: float
    """Unless the team sets its own."""
    denominator_figure: str
    """The figure of `metrics.figures` that lists the denominator."""
    faults_figure: str
    """The one that lists what went wrong."""

    def read(self, counts: Mapping[str, int]) -> "Reading":
        return Reading(self, counts[self.numerator], sum(counts[name] for name in self.denominator))


@dataclass(frozen=True)
class Reading:
    """Holds a metric's fraction for some set of runs."""

    metric: Metric
    numerator: int
    denominator: int

    @property
    def value(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None

    @property
    def is_small(self) -> bool:
        return 0 < self.denominator < _SMALL_SAMPLE

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval: the rates that a sample of this size can't tell from its own."""
        size = self.denominator
        z = 1.96
        if not size:
            return 0.0, 1.0
        middle = (self.numerator + z * z / 2) / (size + z * z)
        margin = z * math.sqrt(self.numerator * (size - self.numerator) / size + z * z / 4) / (size + z * z)
        return max(middle - margin, 0.0), min(middle + margin, 1.0)

    @property
    def percent(self) -> str:
        """The value as text. Only all is 100% and only none is 0%, however the rest would round."""
        if self.value is None:
            return "no data"
        if self.numerator in (0, self.denominator):
            return f"{self.value:.0%}"
        return f"{min(max(self.value, 0.001), 0.999):.1%}"


METRICS = (
    Metric(
        name="replay_success_rate",
        title="Reruns that reproduced",
        heading="Reproduced",
        counts="scheduled reruns",
        numerator="reproduced",
        denominator=("reproduced", "changed", "failed", "blocked"),
        higher_is_better=True,
        target=0.95,
        denominator_figure="reruns",
        faults_figure="unreproduced",
    ),
    Metric(
        name="rerun_delta_rate",
        title="Reruns whose results changed",
        heading="Changed",
        counts="compared reruns",
        numerator="changed",
        denominator=("reproduced", "changed"),
        higher_is_better=False,
        target=0.05,
        denominator_figure="compared",
        faults_figure="changed",
    ),
    Metric(
        name="env_snapshot_coverage",
        title="Runs with a full snapshot",
        heading="Full snapshot",
        counts="runs",
        numerator="covered",
        denominator=("runs",),
        higher_is_better=True,
        target=0.9,
        denominator_figure="runs",
        faults_figure="uncovered",
    ),
    Metric(
        name="artifact_hash_miss_rate",
        title="Artifacts without stored bytes",
        heading="Not stored",
        counts="written artifacts",
        numerator="unmatched",
        denominator=("artifacts",),
        higher_is_better=False,
        target=0.01,
        denominator_figure="artifacts",
        faults_figure="unmatched",
    ),
)

RATE_COUNTS = tuple(dict.fromkeys(name for metric in METRICS for name in (metric.numerator, *metric.denominator)))
"""Those of `COUNTS` of which the four rates are made."""
