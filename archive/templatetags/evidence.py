"""The template filters that show a status, a hash, a time, a report and a recording's models."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import cycle

from django import template
from django.db.models import Model
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from archive.run.colours import coloured
from archive.run.forge import forge_links
from sealcase.format.claims.shortening import headline, without_markup
from sealcase.format.report import Cause, Output
from sealcase.format.text import printable

register = template.Library()
register.filter("printable", printable)
register.filter("coloured", coloured)
register.filter("headline", headline)
register.filter("without_markup", without_markup)
register.filter("forge_links", forge_links)

_TONES = {
    "good": ("verified", "reproduced", "same", "held", "witnessed", "active", "registered", "sent"),
    "warn": ("needs_reverification", "changed", "extra", "flaky", "withheld", "not uploaded", "no hash", "legal hold"),
    "bad": ("failed", "missing", "lost", "corrupt", "revoked"),
    "busy": ("queued", "running", "signed"),
}
_TONE = {word: tone for tone, words in _TONES.items() for word in words}
_TONE |= {"supported": "good", "unsupported": "warn", "contradicted": "bad"}
_WORDS = {"needs_reverification": "needs re-verification", "held": "stored"}


@register.filter
def status(word: str) -> SafeString:
    return format_html('<span class="status {}">{}</span>', _TONE.get(word, "plain"), _WORDS.get(word, word))


@register.filter
def short_hash(digest: str | None) -> SafeString | str:
    """Shows the first digits, as a button that copies all of them."""
    if not digest:
        return ""
    button = '<button type="button" class="hash" data-copy="{0}" title="Copy {0}">{1}</button>'
    return format_html(button, digest, digest[:12])


@register.filter
def moment(when: datetime | None) -> SafeString | str:
    if when is None:
        return ""
    return format_html('<time datetime="{0}" title="{0}">{1}</time>', when.isoformat(), f"{when:%Y-%m-%d %H:%M} UTC")


@register.filter
def age(when: datetime) -> str:
    """Says how long ago something was, in the largest unit of which at least two have passed."""
    seconds = max((timezone.now() - when).total_seconds(), 0)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{int(seconds)} s"


@register.filter
def ticked(text: str) -> SafeString:
    """Shows the words between backticks as code."""
    html = SafeString()
    for markup, part in zip(cycle(["{}", "<code>{}</code>"]), text.split("`")):
        html += format_html(markup, part)
    return html


@register.filter
def prose(text: str) -> str:
    """Shows what a person typed. A note that was logged with a browser's line breaks keeps them for good."""
    return printable(text.replace("\r\n", "\n"))


@register.filter
def without_host(repository: str) -> str:
    return repository.partition("/")[2] or repository


@register.filter
def of_row(values: Mapping[int, str], row: Model) -> str:
    return values[row.pk]


@register.filter
def by_layer(causes: Iterable[Cause]) -> list[tuple[str, list[Cause]]]:
    """Groups causes by their layer. The layers keep the order of their most likely causes."""
    layers: dict[str, list[Cause]] = {}
    for cause in causes:
        layers.setdefault(cause.layer, []).append(cause)
    return list(layers.items())


@register.filter
def differing(outputs: Iterable[Output]) -> list[Output]:
    return [output for output in outputs if output.status != "same"]


@register.filter
def matching(outputs: Iterable[Output]) -> list[Output]:
    return [output for output in outputs if output.status == "same"]


@register.filter
def diff_lines(diff: str) -> list[tuple[str, str]]:
    """Returns each line of a unified diff, after its CSS class."""
    return [(_diff_class(line), line) for line in printable(diff).removesuffix("\n").split("\n")]


def _diff_class(line: str) -> str:
    if line.startswith(("+++ ", "--- ", "@@", "… ")):
        return "hunk"
    return {"+": "added", "-": "removed"}.get(line[:1], "")


@register.filter
def pairs(mapping: Mapping[str, str | None] | None) -> list[tuple[str, str | None]]:
    # In a template, `.items` would find a package or a label of that name first.
    return sorted((mapping or {}).items())


@register.filter
def scripted(models: Iterable[str]) -> list[str]:
    """Returns the models that are mere scripts. Such a model says so in the version that it reports."""
    return [model for model in models if model.lower().startswith("scripted")]
