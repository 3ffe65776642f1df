"""Reads one page of a story, or of a search in it."""

from collections.abc import Callable
from dataclasses import dataclass

from django import forms
from django.http import QueryDict

from archive.story.cost import Total, total_of
from archive.story.events import Edit, Event, Story
from archive.story.reading import Reader
from sealcase_web.forms import FilterField, cleaned
from sealcase_web.words import fold, words_of
from seals.search.runs import MAX_TEXT

_EVENTS_A_PAGE = 50
_CHAPTERS_A_PAGE = 5000


class StoryForm(forms.Form):
    q = FilterField(max_length=MAX_TEXT)
    file = forms.CharField(required=False, strip=False)
    at = forms.IntegerField(required=False, min_value=0)
    run = FilterField()


@dataclass(frozen=True)
class Told:
    """Holds an event, with the position of its chapter."""

    event: Event
    at: int
    opens_chapter: bool


@dataclass(frozen=True)
class StoryPage:
    events: list[Told]
    total: Total
    words: str
    path: str
    start: int
    earlier: int
    later: int | None
    """Where the next page starts, if there is one."""

    @property
    def is_search(self) -> bool:
        return bool(self.words or self.path)


def read_page(story: Story, reader: Reader, query: QueryDict) -> StoryPage:
    """Reads from the chapter `?at=`, or near the `?run=`, until the page is full or has done its share of work.

    With `?q=` it keeps the events that have those words, and with `?file=` the edits of that file.
    """
    asked = cleaned(StoryForm(query))
    start = asked["at"]
    place = 0
    if start is None:
        # The edits that led up to a run are in the chapter before it. An early run is shown with the story's start.
        place = story.places.get(asked["run"], 0)
        start = place - 1 if place > _EVENTS_A_PAGE // 2 else 0
    start = min(start, len(story.chapters))
    is_wanted = _filter(asked["q"], asked["file"])
    events: list[Told] = []
    at = start
    end = min(len(story.chapters), start + _CHAPTERS_A_PAGE)
    while at < end and (len(events) < _EVENTS_A_PAGE or at <= place) and not reader.is_spent:
        wanted = filter(is_wanted, story.chapters[at]())
        events += [Told(event, at, position == 0) for position, event in enumerate(wanted)]
        at += 1
    later = at if at < len(story.chapters) else None
    earlier = max(start - _EVENTS_A_PAGE, 0)
    return StoryPage(events, total_of(story.spendings), asked["q"], asked["file"], start, earlier, later)


def _filter(query: str, path: str) -> Callable[[Event], bool]:
    words = words_of(query)

    def is_wanted(event: Event) -> bool:
        if path and not (isinstance(event, Edit) and event.path == path):
            return False
        text = fold(" ".join(event.texts)) if words else ""
        return all(word in text for word in words)

    return is_wanted
