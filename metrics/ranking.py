"""Ranks what spoils a team's metrics across its runs, and says what would fix each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db.models import Sum
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils.text import get_text_list

from metrics.definitions import AGE
from metrics.models import CauseTally
from metrics.summary import Window
from sealcase.format.gap_kinds import gap_kind
from teams.models import Team

_LACK_FIXES = {
    "runtime": "Seal with `sealcase run`, or give `env_snapshot.python_version` or `runtime`.",
    "deps": "Seal with `sealcase run`, or put the output of `pip freeze` in `env_snapshot.deps`.",
    "workdir": "Seal with `sealcase run`, or give `env_snapshot.workdir` as a map of path to hash.",
    "env": "Seal with `sealcase run`, or give `env_snapshot.env`. An empty map counts.",
    "source_inputs": "Seal with `sealcase run`, or list each artifact's `source_inputs`. An empty list counts.",
}
_LAYER_FIXES = {
    "environment": "Give the workers what the run had. A rerun's report says what was sealed.",
    "state": "Seal what the run depends on with `--input`, or make it within the command.",
    "artifact": "Read the difference. If it doesn't matter, add a rule to `sealcase.toml`.",
    "nondeterminism": "Seed or sort what varies, or add a mask or a tolerance to `sealcase.toml`.",
    "model": "Keep times and random values out of the prompts, or mask them, and record the run again.",
}
_NO_FIX = "Open one of them: its page says what happened."
# Who is to blame, by the cause's layer, or else by its subject.
_LAYER_CULPRITS = {
    "nondeterminism": "Chance in `{}`",
    "artifact": "A difference in `{}`",
    "model": "A model call that differs",
    "unknown": "An unknown cause",
}
_SUBJECT_CULPRITS = {"sealed bytes": "Missing bytes", "unsealed state": "Unsealed state"}
# What it did, and to what, by the rerun's verdict.
_EFFECTS = {"changed": ("changed", "result"), "failed": ("failed", "rerun"), "blocked": ("blocked", "rerun")}


@dataclass(frozen=True)
class RankedCause:
    """Describes a cause, and how often it occurred in a window."""

    team: Team
    window: Window
    cause: str
    """`lacks:PART`, `snapshot:ALL,THAT,IT,LACKS` or `gap:KIND` for a run, and `VERDICT:LAYER:SUBJECT` for a rerun."""
    count: int

    @property
    def layer(self) -> str:
        kind, _, rest = self.cause.partition(":")
        if kind in _EFFECTS:
            return rest.partition(":")[0]
        return "snapshot"

    @property
    def headline(self) -> str:
        """A sentence with the count, in which words between backticks are code."""
        kind, _, rest = self.cause.replace("`", "'").partition(":")
        runs = f"{self.count:,} run{pluralize(self.count)}"
        if kind in ("lacks", "snapshot"):
            parts = get_text_list([f"`{part}`" for part in rest.split(",")], "and")
            return f"{runs} lack{pluralize(self.count, 's,')} {parts}"
        if kind == "gap" and gap_kind(rest).did:
            return f"{runs} {gap_kind(rest).did}"
        if kind == "gap":
            return f"{runs} had a gap of the kind `{rest}`"
        layer, _, subject = rest.partition(":")
        culprit = _LAYER_CULPRITS.get(layer) or _SUBJECT_CULPRITS.get(subject, "`{}`")
        verb, noun = _EFFECTS.get(kind, ("spoiled", "rerun"))
        return f"{culprit.format(subject)} {verb} {self.count:,} {noun}{pluralize(self.count)}"

    @property
    def fix(self) -> str:
        kind, _, rest = self.cause.partition(":")
        if kind == "snapshot" and "," in rest:
            return "Seal with `sealcase run`, or post a plain seal that has these."
        if kind in ("lacks", "snapshot"):
            return _LACK_FIXES.get(rest, _NO_FIX)
        if kind == "gap":
            return gap_kind(rest).fix or _NO_FIX
        variable = re.fullmatch(r"environment:([A-Z_][A-Z0-9_]*)", rest)
        if variable:
            return f"Seal the variable with `--env {variable[1]}`. A secret is never sealed, so no result may need one."
        # A name and a version, such as `pandas 2.3.0`.
        if re.fullmatch(r"environment:\S+ \d\S*", rest):
            return "Another version was sealed. Give the workers that one, or seal the runs again on this one."
        if rest == "state:sealed bytes":
            return "Run `sealcase push` on the machine that sealed it."
        return _LAYER_FIXES.get(self.layer, _NO_FIX)

    def get_absolute_url(self) -> str:
        path = reverse("figure", args=[self.team.slug, "cause"])
        return f"{path}?{self.window.query}&{urlencode({'is': self.cause})}"


def rank_causes(
    teams: Sequence[Team], window: Window, limit: int, kinds: tuple[str, ...] = (), *, by_part: bool = False
) -> list[RankedCause]:
    """Returns the most frequent causes, or those that start with one of `kinds`. The tallies must be fresh.

    A run counts once for all that its snapshot lacks, or `by_part` once for each part.
    """
    by_id = {team.pk: team for team in teams}
    rows = CauseTally.objects.filter(window.sums_filter(), team__in=list(by_id))
    rows = rows.exclude(cause__startswith=f"{AGE}:")
    rows = rows.exclude(cause__startswith="snapshot:" if by_part else "lacks:")
    if kinds:
        rows = rows.filter(cause__regex=f"^({'|'.join(kinds)}):")
    totals = rows.values_list("team", "cause").annotate(total=Sum("count")).order_by("-total", "cause", "team")
    return [RankedCause(by_id[team_id], window, cause, count) for team_id, cause, count in totals[:limit]]
