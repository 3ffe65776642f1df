"""The pages of runs and reruns."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from replays import evidence, queue, tasks
from replays.api import find_rerun
from replays.models import State
from sealcase.format.digest import parse_digest
from seals import conclusions
from seals.downloads import blob_response, document_response, stored_seal
from seals.models import Conclusion
from seals.search import find_run, find_runs
from seals.serializers import ResolutionSerializer
from teams.models import Membership
from teams.pages import page, require_lead
from teams.paging import page_of

_RERUNS_SHOWN = 20


@require_safe
@page
def run_list(request: HttpRequest, member: Membership) -> HttpResponse:
    found = page_of(find_runs(member.team, request.GET), request)
    return render(request, "runs.html", {"member": member, "page": found, "conclusions": Conclusion.choices})


@require_safe
@page
def run_detail(request: HttpRequest, member: Membership, id: str) -> HttpResponse:
    run = find_run(member.team, id)
    seal = stored_seal(run)
    reruns = list(run.reruns.order_by("-pk")[: _RERUNS_SHOWN + 1])
    context = {
        "member": member,
        "run": run,
        "seal": seal,
        "predicate": seal.predicate,
        "artifacts": evidence.artifacts(run, seal),
        "streams": evidence.streams(run, seal),
        "awaited": run.awaited.count() if run.complete_at is None else 0,
        "reruns": reruns[:_RERUNS_SHOWN],
        "has_older_reruns": len(reruns) > _RERUNS_SHOWN,
        "latest": next((rerun for rerun in reruns if rerun.verdict and rerun.verdict == run.last_verdict), None),
        "resolutions": run.resolutions.order_by("-pk")[:50],
        "choices": conclusions.open_to(run),
    }
    return render(request, "run.html", context)


@require_safe
@page
def rerun_detail(request: HttpRequest, member: Membership, id: str, uid: str) -> HttpResponse:
    run = find_run(member.team, id)
    rerun = find_rerun(run.reruns.all(), uid)
    response = render(request, "rerun.html", {"member": member, "run": run, "rerun": rerun})
    if rerun.state != State.DONE:
        response["Refresh"] = "2"
    return response


@require_POST
@page
def ask_for_rerun(request: HttpRequest, member: Membership, id: str) -> HttpResponse:
    require_lead(member)
    rerun = queue.ask(find_run(member.team, id), member.user.username)
    tasks.wake()
    return redirect(rerun)


@require_POST
@page
def resolve(request: HttpRequest, member: Membership, id: str) -> HttpResponse:
    require_lead(member)
    run = find_run(member.team, id)
    asked = ResolutionSerializer(data=request.POST)
    asked.is_valid(raise_exception=True)
    resolution = conclusions.resolve(run, resolved_by=member.user.username, **asked.validated_data)
    messages.success(request, f"The run is now {resolution.conclusion}.")
    return redirect(run)


@require_safe
@page
def download_seal(request: HttpRequest, member: Membership, id: str) -> HttpResponse:
    return document_response(find_run(member.team, id))


@require_safe
@page
def download_file(request: HttpRequest, member: Membership, sha256: str) -> HttpResponseBase:
    name = request.GET.get("name", "").rpartition("/")[2][:200]
    return blob_response(member.team, parse_digest(sha256, "sha256"), name)
