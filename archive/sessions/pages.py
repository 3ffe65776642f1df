"""The list of a team's sessions, and the page of one."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from archive.sessions import summaries
from archive.story.paging import read_page
from archive.story.reading import Reader
from archive.story.turns import Turns
from sealcase.format.claims.results import DOUBTED
from sealcase_web.forms import FilterField, cleaned
from sealcase_web.paging import page_of
from sealcase_web.problems import not_found
from seals.models import AgentSession
from seals.search import sessions
from seals.search.runs import MAX_TEXT
from teams import audit
from teams.models import Membership
from teams.pages.access import team_page

# The records of a part's turns are all read for each of its pages, to order its runs and add up its tokens.
_RUNS_A_PART = 500
_DOUBTED_SHOWN = 3


class SessionSearchForm(forms.Form):
    q = FilterField(max_length=MAX_TEXT)


@team_page
def session_list(request: HttpRequest, member: Membership) -> HttpResponse:
    words = cleaned(SessionSearchForm(request.GET))["q"]
    found, is_cut = AgentSession.objects.filter(team=member.team), False
    if words:
        found, is_cut = summaries.search(member.team, words)
    page = page_of(found, request)
    context = {"member": member, "page": page, "words": words, "is_cut": is_cut}
    return render(request, "sessions.html", context | {"sessions": summaries.summaries_of(member.team, page.rows)})


@team_page
def session_detail(request: HttpRequest, member: Membership, id: str) -> HttpResponse:
    team = member.team
    session = sessions.find_session(team, request.GET.get("id", id))
    summary = next(iter(summaries.summaries_of(team, [session])), None)
    if summary is None:
        raise not_found("session")
    runs = sessions.runs_of(team, session.name)
    part_number: int | str | None = request.GET.get("part")
    wanted = runs.filter(seal_id=request.GET.get("run", "").replace("\0", "")).first()
    if wanted and not part_number:
        before = runs.filter(finished_at__lte=wanted.finished_at)
        before = before.exclude(finished_at=wanted.finished_at, pk__gte=wanted.pk)
        part_number = before.count() // _RUNS_A_PART + 1
    part = Paginator(runs, _RUNS_A_PART).get_page(part_number)
    reader = Reader(team)
    story = read_page(Turns(reader).story(list(part)), reader, request.GET)
    if request.method == "GET":
        # The trail outlasts a purge, so it names a run and not the session.
        audit.record_visit(team, member.user.username, summary.first.seal_id, "the story of its session")
    context = {
        "member": member,
        "session": summary,
        "story": story,
        "part": part,
        "doubted": runs.filter(claim_check__in=DOUBTED).reverse()[:_DOUBTED_SHOWN],
    }
    return render(request, "session.html", context)
