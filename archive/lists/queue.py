"""The page of the runs that wait for a lead: a rerun did not match, or the claim is doubted."""

from dataclasses import dataclass

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from archive.lists.bulk import bulk_context
from replays.models import Rerun, State
from sealcase.format.report import Verdict
from sealcase_web import live
from sealcase_web.paging import page_of
from seals.models import Conclusion, Run
from seals.search import dependencies
from teams.models import Membership, Team
from teams.pages.access import team_page

_DEPENDANTS_SHOWN = 3
# Each has an index of its own, so they are asked for one by one.
_REASONS = (Q(conclusion=Conclusion.NEEDS_REVERIFICATION, purged_at=None), Q(claim_queued=True))


@dataclass(frozen=True)
class QueueEntry:
    """Holds a run in the queue, with its reruns and the runs that read its files."""

    run: Run
    latest: Rerun | None
    """Its latest finished rerun."""
    mismatch: Rerun | None
    """Its latest rerun that changed or failed, which is what a lead would accept."""
    unfinished: Rerun | None
    dependants: list[dependencies.Link]


def queue_length(team: Team) -> int:
    """Counts the runs in the queue, up to 100."""
    newest = team.runs.order_by("-pk").values_list("pk", flat=True)
    waiting = {pk for reason in _REASONS for pk in newest.filter(reason)[:100]}
    return min(len(waiting), 100)


@team_page
def review_queue(request: HttpRequest, member: Membership) -> HttpResponse:
    page = page_of(member.team.runs.all(), request, size=20, any_of=_REASONS)
    bulk = bulk_context(request, page.rows)
    reruns = Rerun.objects.filter(run__in=page.rows, witness=False)
    jobs = list(reruns.order_by("finished_at", "pk").values_list("pk", "run", "state", "verdict", "errors"))
    live.watch(request, bulk["versions"], jobs, queue_length(member.team))
    # Each dict keeps a run's last rerun of its kind, so only those reports are loaded.
    latest, mismatches, unfinished = {}, {}, {}
    for pk, run, state, verdict, _ in jobs:
        if state != State.DONE:
            unfinished[run] = pk
            continue
        latest[run] = pk
        if verdict in (Verdict.CHANGED, Verdict.FAILED):
            mismatches[run] = pk
    shown = reruns.select_related("run__team", "team").in_bulk(
        {*latest.values(), *mismatches.values(), *unfinished.values()}
    )
    entries = [
        QueueEntry(
            run,
            shown.get(latest.get(run.pk)),
            shown.get(mismatches.get(run.pk)),
            shown.get(unfinished.get(run.pk)),
            dependencies.dependants(run, _DEPENDANTS_SHOWN),
        )
        for run in page.rows
    ]
    return render(request, "queue.html", {"member": member, "page": page, "entries": entries, **bulk})
