"""The story of one run: of a recorded one, or of the record of a turn."""

from django.conf import settings
from django.http import HttpResponse, QueryDict

from archive.run.visits import Visit, run_page
from archive.story.paging import StoryPage, read_page
from archive.story.reading import Reader
from archive.story.recorded import RecordedRun
from archive.story.turns import Turns
from sealcase.format.seal import Seal
from sealcase_web.problems import Problem
from seals.downloads import stored_seal

# A run's own page must open at once, so it leaves a longer recording to the story's.
_MAX_RECORDING_BYTES_ON_RUN_PAGE = 16 << 20


@run_page
def story_detail(visit: Visit) -> HttpResponse:
    seal = stored_seal(visit.run)
    story = _read(visit, seal, visit.request.GET, settings.MAX_RECORDING_BYTES)
    if story is None:
        raise Problem(404, "not_found", "This run has no story. `sealcase run --record` gives a run one.")
    return visit.render("story.html", {"story": story, "predicate": seal.predicate, "claim_check": seal.claim_check})


def opening_of(visit: Visit, seal: Seal) -> StoryPage | None:
    """Returns the first page of a run's story, if it has one."""
    return _read(visit, seal, QueryDict(), min(settings.MAX_RECORDING_BYTES, _MAX_RECORDING_BYTES_ON_RUN_PAGE))


def _read(visit: Visit, seal: Seal, query: QueryDict, max_recording_bytes: int) -> StoryPage | None:
    run = visit.run
    reader = Reader(run.team)
    if seal.predicate.turn and visit.member:
        story = Turns(reader).story([run])
    elif seal.predicate.turn:
        story = Turns(reader).story_alone(run, seal, visit.base)
    elif seal.predicate.recording:
        story = RecordedRun(run, seal, visit.base, reader, max_recording_bytes).story()
    else:
        return None
    visit.record_opened(run, "the story" if seal.predicate.turn else "the recording")
    return read_page(story, reader, query)
