"""Compares what an agent's commands print with the recording, while it runs, as a run's own output is compared."""

import re
from collections.abc import Mapping

from sealcase.format.text import from_bytes, to_bytes
from sealcase.recording.matching.results.outputs import Left
from sealcase.rerun.attempt import Attempt
from sealcase.rerun.result import sealed_result
from sealcase.rerun.session import RerunSession


class PrintedComparer:
    """Without `is_log`, only times and ids are excused: in today's code, a span or a port may have been edited."""

    def __init__(self, session: RerunSession, attempt: Attempt, *, is_log: bool) -> None:
        self.rules: set[str] = set()
        """The project's own rules that were needed."""
        self._session = session
        self._attempt = attempt
        self._is_log = is_log

    def compare(self, old: str, new: str, renamed: Mapping[str, str]) -> Left:
        sealed = sealed_result(self._session.run.seal, self._session.source)
        comparer = self._session.comparer(sealed, self._attempt.so_far())
        # Proving a commit's id takes a search over its parents' too, unless those were settled first.
        for old_id, new_id in renamed.items():
            if re.fullmatch("[0-9a-f]{7,12}", old_id):
                comparer.compare_texts(to_bytes(old_id), to_bytes(new_id), is_log=False)
        finding = comparer.compare_texts(to_bytes(old), to_bytes(new), is_log=self._is_log)
        if not finding.mismatches:
            self.rules.update(finding.rules)
            return Left(old, old, frozenset(finding.masked))
        excerpt = finding.mismatches[0].excerpt
        if excerpt is None or excerpt.first == excerpt.second:
            return Left(old, new)
        return Left(from_bytes(excerpt.first), from_bytes(excerpt.second))
