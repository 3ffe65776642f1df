"""The pages of one run, which a share link opens too."""

from contextlib import suppress
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase

from archive.export import proofs
from archive.run import browsing, outputs, previews, reads
from archive.run.claim import claim_context
from archive.run.forms import forms_for, keeping_version
from archive.run.lineage import lineage_of
from archive.run.story import opening_of
from archive.run.visits import Visit, run_page
from archive.sessions.summaries import session_url
from archive.story.recorded import steps_by_path
from replays import queue
from replays.models import Rerun, State, find_rerun
from sealcase.format.tree import FILE, FOLDER
from sealcase_web import live
from sealcase_web.attachments import attachment
from sealcase_web.hashes import pasted_hash
from sealcase_web.problems import Problem
from sealcase_web.words import fold
from seals import conclusions
from seals.downloads import blob_response, document_response, stored_seal
from seals.models import DOUBTFUL, Keeper, Remains, Run
from seals.retention import purge
from seals.search import dependencies, reading
from seals.storage.reading import TeamBlobs
from teams.models import Action, Role

_RERUNS_SHOWN = 20
_AT_RISK_SHOWN = 10
_FILES_A_PAGE = 500
_ARTIFACTS_A_PAGE = 200


@run_page
def run_detail(visit: Visit) -> HttpResponse:
    """Shows a run, or its tombstone if it was purged."""
    run = visit.run
    version = conclusions.versions_of([run])[run.pk]
    live.watch(visit.request, version, _progress(run))
    reruns = list(run.reruns.filter(witness=False).order_by("-pk")[: _RERUNS_SHOWN + 1])
    context = {"reruns": reruns[:_RERUNS_SHOWN], "resolutions": run.resolutions.order_by("-pk")[:50], **_proof(run)}
    if visit.member and (run.purged_at or run.recording_purged_at):
        context |= _remains(run)
    if run.purged_at:
        context["purge"] = run.team.events.filter(subject=run.seal_id, action=Action.PURGED).last()
        return visit.render("tombstone.html", context)
    seal = stored_seal(run)
    source = TeamBlobs(run.team)
    listed = Paginator(outputs.deletions_first(seal), _ARTIFACTS_A_PAGE).get_page(visit.request.GET.get("page"))
    context |= {
        "listed": listed,
        "seal": seal,
        "predicate": seal.predicate,
        **claim_context(seal),
        "artifacts": outputs.artifacts(seal, source, listed, steps_by_path(seal)),
        "story": opening_of(visit, seal),
        "streams": outputs.streams(seal, source),
        # A link opens this run alone, and says nothing of others.
        "lineage": lineage_of(run, seal, with_runs=visit.member is not None),
        "has_older_reruns": len(reruns) > _RERUNS_SHOWN,
        "latest": next((rerun for rerun in reruns if rerun.verdict and rerun.verdict == run.last_verdict), None),
        **_witness(run, reruns),
        "shares": [link for link in run.shares.order_by("-pk")[:50] if link.state == "active"],
        "version": version,
        "keeping_version": keeping_version(run),
    }
    if visit.member and visit.member.role == Role.LEAD:
        context |= forms_for(visit.request, run)
    if visit.member and run.session:
        context["session_url"] = session_url(run.team, run.session, run.seal_id)
    if seal.predicate.turn:
        return visit.render("turn.html", context)
    with suppress(*browsing.UNREADABLE):
        context["workspace"] = browsing.find(seal, source, "workspace", "")
    if run.complete_at is None:
        context["awaited"] = run.awaited.count()
    if visit.member and run.conclusion in DOUBTFUL:
        at_risk = dependencies.downstream(run, _AT_RISK_SHOWN + 1)
        context |= {"at_risk": at_risk[:_AT_RISK_SHOWN], "more_at_risk": len(at_risk) > _AT_RISK_SHOWN}
    return visit.render("run.html", context)


@run_page
def rerun_detail(visit: Visit, uid: str) -> HttpResponse:
    """Shows a rerun's report. The page follows the rerun until it is done."""
    rerun = find_rerun(visit.run.reruns.all(), uid)
    if rerun.state != State.DONE:
        live.watch(visit.request, rerun.state, rerun.attempt, rerun.errors)
    return visit.render("rerun.html", {"rerun": rerun})


@run_page
def files(visit: Visit, area: str) -> HttpResponseBase:
    """Lists a folder of the run, previews a file, or with `?download` sends it."""
    query = visit.request.GET
    source = TeamBlobs(visit.run.team)
    node = browsing.find(stored_seal(visit.run), source, area, query.get("path", ""))
    if "download" in query and node.kind == FILE:
        response = blob_response(visit.run.team, node.ref, node.name[:200])
        visit.record_download(f"{area}: {node.path}")
        return response
    names = node.path.split("/")
    context: dict[str, Any] = {"area": area, "area_title": browsing.AREAS[area], "node": node}
    context["parents"] = [("/".join(names[: index + 1]), name) for index, name in enumerate(names[:-1]) if name]
    if node.kind == FOLDER:
        context["listed"] = Paginator(node.children, _FILES_A_PAGE).get_page(query.get("page"))
    elif node.kind == FILE:
        blob = next(iter(source.find([node.ref])), None)
        context["blob"] = blob
        if blob and blob.size <= previews.MAX_BYTES:
            context["preview"] = previews.preview(node.name, source.read(node.ref))
            visit.record_download(f"a preview of {area}: {node.path}")
    return visit.render("file.html", context)


@run_page
def files_read(visit: Visit) -> HttpResponse:
    """Lists the files that a run read or may have read, or with `?q=` those with such a path or hash."""
    seal = stored_seal(visit.run)
    query = visit.request.GET.get("q", "").strip()
    found = list(reads.files_read(seal, TeamBlobs(visit.run.team).read))
    if query:
        start = pasted_hash(query)
        found = [use for use in found if fold(query) in fold(use.name) or (start and use.digest.startswith(start))]
    # The workspace's own files come before those outside it.
    found.sort(key=lambda use: (use.name.startswith("/"), use.name))
    context = {
        "listed": Paginator(found, _FILES_A_PAGE).get_page(visit.request.GET.get("page")),
        "query": query,
        "is_traced": reading.is_traced(seal),
        "has_system": seal.predicate.files.system is not None,
    }
    return visit.render("reads.html", context)


@run_page
def download_seal(visit: Visit) -> HttpResponse:
    response = document_response(visit.run)
    visit.record_download("the seal")
    return response


@run_page
def download_bundle(visit: Visit) -> HttpResponseBase:
    response = proofs.bundle_response(visit.run, with_notes=visit.reads_notes)
    visit.record_download("the bundle")
    return response


@run_page
def download_proof(visit: Visit) -> HttpResponse:
    document = proofs.evidence_of(visit.run, with_notes=visit.reads_notes).document
    visit.record_download("the log proof")
    headers = attachment(f"{visit.run.seal_id[:12]}-evidence.json")
    return HttpResponse(document, content_type="application/json", headers=headers)


def _progress(run: Run) -> list[object]:
    """Returns what changes on a run's page other than by a verdict or a resolution."""
    jobs = run.reruns.order_by("-pk").values_list("pk", "state", "errors")[:_RERUNS_SHOWN]
    checked = Remains.objects.filter(run=run).values_list("checked_at")
    return [run.complete_at, run.purged_at, keeping_version(run), run.awaited.count(), list(jobs), list(checked)]


def _remains(run: Run) -> dict[str, Any]:
    """Returns where something of a purged run or recording can still be read: in its forks, and in others' files."""
    keepers = Keeper.objects.filter(remains__run=run, run__purged_at=None).select_related("run__team").order_by("pk")
    return {
        "forks_left": purge.forks_holding(run, only_recording=not run.purged_at),
        "remains": Remains.objects.filter(run=run).defer("made", "had").first(),
        "keepers": list(keepers),
    }


def _witness(run: Run, reruns: list[Rerun]) -> dict[str, Any]:
    """Returns what the page says of the run's latest witness, which may be one of its ordinary `reruns`."""
    finished = list(run.reruns.filter(witness=True, state=State.DONE).order_by("-pk")[:_RERUNS_SHOWN])
    candidates = [*finished, *(rerun for rerun in reruns if rerun.report().is_witness)]
    return {
        "witness": max(candidates, key=lambda rerun: (rerun.verdict != "error", rerun.finished_at), default=None),
        "witness_state": run.witness_state,
        "is_being_witnessed": queue.open_witnesses(run).exists(),
    }


def _proof(run: Run) -> dict[str, Any]:
    """Returns what the page says of the log: the proof or why there is none, and whether the row was edited."""
    try:
        proof = proofs.evidence_of(run)
    except Problem as problem:
        return {"proof_problem": problem.detail}
    logged = proof.statement.conclusion
    differs = logged != run.conclusion and not run.purged_at
    # A rerun may have finished since the row was read. Only a row that still differs from the log was edited.
    if differs and Run.objects.filter(pk=run.pk, conclusion=run.conclusion).exists():
        return {"proof": proof, "logged_conclusion": logged}
    return {"proof": proof}
