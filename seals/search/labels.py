"""Reads a label as it was typed into a filter, and says why it finds nothing."""

from collections.abc import Sequence

from sealcase.format.text import printable
from sealcase_web.words import fold
from seals.models import Run, Term
from seals.search import terms
from teams.models import Team

_RUNS_LOOKED_AT = 500


def meant(teams: Sequence[Team], typed: str) -> str:
    """Drops the spaces in `key = value`, unless a run has a label with just those."""
    tidied = "=".join(part.strip() for part in typed.split("=", 1))
    if tidied == typed or _is_used(teams, typed):
        return typed
    return tidied


def hints(teams: Sequence[Team], label: str) -> list[str]:
    """Returns a sentence if no run has this label, with those that may have been meant."""
    if not label or _is_used(teams, label):
        return []
    hint = f"No run has the label `{printable(label)[:200]}`. A label is `key=value`, in its exact case."
    known = sorted(recent(teams, _RUNS_LOOKED_AT))
    alike = [text for text in known if fold(label) in fold(text)]
    alike = alike or [text for text in known if fold(text).startswith(f"{fold(label).partition('=')[0]}=")]
    if alike:
        hint += f" Did you mean {' or '.join(f'`{printable(text)}`' for text in alike[:3])}?"
    return [hint]


def recent(teams: Sequence[Team], runs: int) -> set[str]:
    """Returns the labels of these teams' latest runs."""
    newest = list(Run.objects.filter(team__in=teams).order_by("-pk").values_list("pk", flat=True)[:runs])
    return set(Term.objects.filter(run__in=newest, kind=terms.LABEL).values_list("text", flat=True))


def _is_used(teams: Sequence[Team], label: str) -> bool:
    return Term.objects.filter(team__in=teams, kind=terms.LABEL, text=terms.fitted(label)).exists()
