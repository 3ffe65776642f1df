"""Excuses the ids of the commits, seals and keys that a run made."""

import itertools
import re
from collections.abc import Iterator

from sealcase.format.git_state import first_reference, object_references
from sealcase.rerun.compare.excuses.made_trees import EarlierTrees
from sealcase.rerun.compare.excuses.tokens import Excuse, Facing, Renaming
from sealcase.rerun.compare.excuses.window import Window
from sealcase.rerun.made import Made

HEX_ID = rb"[0-9a-f](?<![0-9a-f]{2})[0-9a-f]{6,63}(?![0-9a-z])"
_SHORT_SEAL_ID = 12
_SHORT_COMMIT_ID = 7
_SIGNED_AT = re.compile(rb"^((?:author|committer|tagger) .*> )(\d{1,12})(?= [+-]\d{4}$)", re.MULTILINE)
_MAX_HASHED_BYTES = 200 << 20
_MAX_CHAIN = 200
_MAX_AUTHOR_LEAD = 30


def id_excuses(made: Made, first: Window, second: Window, trees: EarlierTrees) -> list[Excuse]:
    """Returns the excuse for the ids of what the second run made, which is none if it can't have made any."""
    if not made.git_folders and not made.own_ids:
        return []
    commits = _Commits(made, first, second, trees)
    renaming = Renaming()

    def accepts(old: bytes, new: bytes) -> bool:
        if len(old) != len(new):
            return False
        if len(new) >= _SHORT_SEAL_ID and any(own.startswith(new.decode()) for own in made.own_ids):
            return renaming(old[:_SHORT_SEAL_ID], new[:_SHORT_SEAL_ID])
        return trees.earlier_id(new) == old or commits.are_alike(old, new)

    return [Facing("id", HEX_ID, accepts)]


def _with_ids(text: bytes, replacements: dict[bytes, bytes]) -> bytes:
    """Replaces ids in a text, also where they are cut short."""

    def replaced(match: re.Match[bytes]) -> bytes:
        short = match[0]
        return next((new[: len(short)] for old, new in replacements.items() if old.startswith(short)), short)

    return re.sub(HEX_ID, replaced, text)


class _Commits:
    """Works out which ids the second run's commits and tags would have had in the first run.

    A commit may have been dropped by the run's end, and only its id printed. But an id is a hash of tree, message,
    parents and times, so trying each second of the first run proves that all the rest was the same.
    """

    def __init__(self, made: Made, first: Window, second: Window, trees: EarlierTrees) -> None:
        self._made = made
        self._trees = trees
        self._first = first
        self._second = second
        self._known: dict[bytes, dict[bytes, int]] = {}
        self._bytes_left = _MAX_HASHED_BYTES

    def are_alike(self, old: bytes, new: bytes) -> bool:
        """Tells whether two ids, which may be cut short, name objects that differ only in when they were made."""
        matching = {each: made_at for each, made_at in self._earlier_ids(new).items() if each.startswith(old)}
        if matching:
            # That settles this object, which leaves far fewer ids to try for its children.
            self._known[new[:_SHORT_COMMIT_ID]] = matching
        return bool(matching)

    def _earlier_ids(self, prefix: bytes, depth: int = 0) -> dict[bytes, int]:
        """Returns each such id, with the second at which it would have been made. An older object has none."""
        key = prefix[:_SHORT_COMMIT_ID]
        if key not in self._known and depth < _MAX_CHAIN:
            self._known[key] = dict(self._candidates(prefix, depth))
        return self._known.get(key, {})

    def _candidates(self, prefix: bytes, depth: int) -> Iterator[tuple[bytes, int]]:
        found = self._made.git_object(prefix.decode())
        if found is None or found.kind not in (b"commit", b"tag"):
            return
        header = found.content.partition(b"\n\n")[0]
        stamps = [int(stamp) for _, stamp in _SIGNED_AT.findall(header) if self._second.holds(int(stamp), 1)]
        if not 1 <= len(stamps) <= 2:
            return
        parents = object_references(header)
        choices = [(self._earlier_ids(parent, depth + 1) or {parent: 0}).items() for parent in parents]
        for chosen in itertools.product(*choices):
            earlier = dict(zip(parents, (candidate for candidate, _ in chosen), strict=True))
            if found.kind == b"commit":
                tree = first_reference(header).encode()
                earlier[tree] = self._trees.earlier_id(tree)
            # The message of a stash or a revert names a parent too.
            header, gap, message = _with_ids(found.content, earlier).partition(b"\n\n")
            self._bytes_left -= len(found.content)
            if self._bytes_left < 0:
                return
            for times in self._times(stamps, max((made_at for _, made_at in chosen), default=0)):
                content = self._dated(header, times) + gap + message
                self._bytes_left -= len(content) + 500
                if self._bytes_left < 0:
                    return
                yield found._replace(content=content).id, times[-1]

    def _times(self, stamps: list[int], not_before: int) -> Iterator[list[int]]:
        """Yields the times that the first run can have given a commit: its author's, if new, and its committer's."""
        for start, end in self._first.periods:
            # An amended commit keeps its author's time. In a long run there would be too many pairs to try.
            longest_lead = _MAX_AUTHOR_LEAD if stamps[0] != stamps[-1] and end - start < _MAX_AUTHOR_LEAD else 1
            for committed in range(max(int(start) - 1, not_before), int(end) + 2):
                if len(stamps) == 1:
                    yield [committed]
                    continue
                for authored in range(max(int(start) - 1, committed - longest_lead), committed + 1):
                    yield [authored, committed]

    def _dated(self, header: bytes, times: list[int]) -> bytes:
        left = iter(times)

        def dated(match: re.Match[bytes]) -> bytes:
            return b"%b%d" % (match[1], next(left)) if self._second.holds(int(match[2]), 1) else match[0]

        return _SIGNED_AT.sub(dated, header)
