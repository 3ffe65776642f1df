"""Turns events into deliveries. Each event is used up in the transaction that queues it, so it is announced once."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.text import Truncator

from metrics.gauges import Gauge
from metrics.models import Channel
from metrics.summary import Window, summarise
from sealcase.format.text import printable
from seals.models import ConclusionChange, Run, UnannouncedClaim
from teams.models import Team


def announce_conclusions() -> None:
    """Queues an alert for each run whose conclusion has changed."""
    for change in ConclusionChange.objects.select_related("run__team").order_by("pk")[:1000]:
        run = change.run
        event = {"type": "conclusion.turned", "seal": run.seal_id, "before": change.before, "after": change.after}
        with transaction.atomic():
            deleted, _ = ConclusionChange.objects.filter(pk=change.pk).delete()
            if deleted:
                headline = f"{change.get_after_display()}: {_name_of(run)}"
                channels = run.team.channels.filter(of_conclusions=True)
                _queue(channels, headline, change.why, run.get_absolute_url(), event, run)


def announce_claims() -> None:
    """Queues an alert for each run that arrived with a contradicted or unsupported claim."""
    for pending in UnannouncedClaim.objects.select_related("run__team").order_by("pk")[:1000]:
        run = pending.run
        event = {"type": "claim.doubted", "seal": run.seal_id, "claim_check": run.claim_check}
        with transaction.atomic():
            deleted, _ = UnannouncedClaim.objects.filter(pk=pending.pk).delete()
            if deleted:
                headline = f"Claim {run.claim_check}: {_name_of(run)}"
                channels = run.team.channels.filter(of_conclusions=True)
                _queue(channels, headline, f"The claim {run.claim_reason}.", run.get_absolute_url(), event, run)


def announce_crossings() -> None:
    """Queues an alert for each metric that has crossed its target, over the board's own window."""
    for team in Team.objects.filter(channels__of_metrics=True).distinct():
        with transaction.atomic():
            team = team.locked()
            summary = summarise(team, Window.of({}))
            missed = set(team.misses.values_list("metric", flat=True))
            for reading in summary.readings:
                gauge = Gauge(reading, summary=summary)
                # A metric with nothing to count stays on the side where it was.
                if reading.denominator and (gauge.shortfall > 0) != (reading.metric.name in missed):
                    _announce_crossing(team, gauge)


def announce_test(channel: Channel, actor: str) -> None:
    path = reverse("team", args=[channel.team.slug])
    _queue([channel], "A test of this channel", f"{actor} asked for it.", path, {"type": "test"})


def _name_of(run: Run) -> str:
    # No purge reaches an alert, so it must not quote a recording. A recorded run's claim may be its last message.
    claim = "" if run.recording else run.claim
    return Truncator(claim or run.command or run.seal_id[:12]).chars(200)


def _announce_crossing(team: Team, gauge: Gauge) -> None:
    metric = gauge.metric
    reading = gauge.reading
    if gauge.shortfall:
        team.misses.create(metric=metric.name)
        event_type = "metric.missed"
        headline = f"{metric.name} is off target at {reading.percent}"
    else:
        team.misses.filter(metric=metric.name).delete()
        event_type = "metric.met"
        headline = f"{metric.name} is back on target at {reading.percent}"
    detail = (
        f"{metric.title}: {reading.numerator:,} of {reading.denominator:,} {metric.counts} in "
        f"{gauge.summary.window.days} days. The target is {gauge.target_text}."
    )
    event = {
        "type": event_type,
        "metric": metric.name,
        "target": gauge.target,
        "value": reading.value,
        "numerator": reading.numerator,
        "denominator": reading.denominator,
    }
    _queue(team.channels.filter(of_metrics=True), headline, detail, gauge.faults_url, event)


def _queue(
    channels: Iterable[Channel], headline: str, detail: str, path: str, event: dict[str, Any], run: Run | None = None
) -> None:
    now = timezone.now()
    for channel in channels:
        channel.deliveries.create(
            team=channel.team,
            run=run,
            to=str(channel)[:400],
            # It is the subject of an e-mail, which can't hold a line break.
            headline=" ".join(printable(headline).split()),
            detail=printable(detail),
            event=event | {"team": channel.team.slug, "url": settings.PUBLIC_URL + path, "at": now.isoformat()},
            created_at=now,
            due_at=now,
        )
