"""Answers, in a replay, the requests that are no model calls: downloads, API calls, logins and telemetry."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sealcase.format.report import Cause
from sealcase.recording.calls import Request, Step
from sealcase.recording.matching.matcher import Matcher
from sealcase.recording.matching.volatile import Excuses

_READING = ("GET", "HEAD", "OPTIONS")


class RecordedExchanges:
    """Finds recorded replies. The session holds the lock."""

    def __init__(self, exchanges: Sequence[Step], moved: Mapping[str, str]) -> None:
        self.masked: set[str] = set()
        """The kinds of value that were excused in matching."""
        self._exchanges = exchanges
        self._matcher = Matcher(exchanges, moved)
        self._by_path: dict[tuple[str, str, str], list[int]] = defaultdict(list)
        for index, exchange in enumerate(exchanges):
            self._by_path[_place(exchange.request)].append(index)

    def same(self, request: Request, excuses: Excuses) -> Step | None:
        """Finds the reply to this very request. One that only reads may be repeated, as a colder cache would."""
        match = self._matcher.find(request, excuses)
        if match:
            self._matcher.take(match.index)
            self.masked |= match.masked
            return self._exchanges[match.index]
        if request.method in _READING:
            for index in reversed(self._by_path.get(_place(request), ())):
                recorded = self._exchanges[index].request
                if (recorded.target, recorded.body) == (request.target, request.body):
                    return self._exchanges[index]
        return None

    def similar(self, request: Request) -> Step | None:
        """Finds the next reply at a request's path, whatever was sent. An agent's side talk never repeats exactly."""
        indexes = self._by_path.get(_place(request))
        if not indexes:
            return None
        index = next((index for index in indexes if index in self._matcher.unused), None)
        if index is None:
            return self._exchanges[indexes[-1]]
        self._matcher.take(index)
        return self._exchanges[index]

    def why_not(self, request: Request) -> str:
        if _place(request) in self._by_path:
            return "the recorded requests to this address had another query or body, or were fewer"
        return "the recorded run made no request to this address"

    def unsent(self) -> Iterator[tuple[Request, Cause]]:
        """Yields the recorded requests that would change something, and were never made."""
        for index in self._matcher.unused:
            request = self._exchanges[index].request
            if request.method not in _READING:
                yield request, Cause("model", subject_of(request), "the run never made this request")


def subject_of(request: Request) -> str:
    return f"{request.method} {request.origin}{request.path}"[:300]


def _place(request: Request) -> tuple[str, str, str]:
    return request.origin, request.method, request.path
