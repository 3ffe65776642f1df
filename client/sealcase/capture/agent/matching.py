"""Finds, among the programs that an agent started, those that ran a command which its model had asked for.

The others are the agent's own housekeeping. Whatever a command starts belongs to it.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from sealcase.capture.agent.requests import Request, script_in
from sealcase.capture.trace.timeline import SHELLS, Launch, Timeline
from sealcase.format.text import from_os
from sealcase.recording.storage.masking import MASKS

# What stands before and after a command in an agent's script around it.
_BEFORE = r"(?:^|[\n;{(]|&&|\|\|)[ \t]*+"
_AFTER = r"[ \t]*(?:$|[\n;})]|&&|\|\||2>&1|< ?/dev/null)"
_START_LENGTH = 40
_OPERATORS = re.compile(r"[\n;&|!`(]")


class Ran(Struct, eq=False):
    """A command that was asked for, and ran."""

    request: Request
    started_ns: int
    ended_ns: int | None
    exit_code: int | None


class Matches:
    """Making one fills `commands`, in the order of their starts."""

    def __init__(self, requests: Sequence[Request], timeline: Timeline) -> None:
        self.commands: list[Ran] = []
        self._launches = timeline.launches
        self._requests = requests
        self._starts = {request: _start(request.text) for request in requests}
        """Looking for these first spares nearly all comparisons."""
        self._scripts = {(launch.parent, (script_in(launch.arguments) or "").strip()) for launch in self._launches}
        self._used: set[Request] = set()
        self._owners: dict[int | None, Ran] = {}
        """The command to which each launch belongs."""
        self._typed: dict[int, list[Ran]] = {}
        """The commands that were typed into each lasting shell."""
        self._hosts: set[int] = set()
        """The launches that led to a command."""
        # A program without a shell comes second, since an agent's own `git status` looks just like the model's.
        self._match_launches(self._by_script)
        self._match_launches(self._by_arguments)
        self._match_typed(timeline)
        self.commands.sort(key=lambda ran: ran.started_ns)

    def owner(self, launch: int | None, moment_ns: int) -> Ran | None:
        """Returns the command for which a launch acted at some moment, or None if that was the agent's own doing."""
        if launch in self._typed:
            typed = (ran for ran in reversed(self._typed[launch]) if ran.started_ns <= moment_ns)
            return next((ran for ran in typed if moment_ns <= ran.request.latest_ns), None)
        return self._owners.get(launch)

    def led_to_a_command(self, launch: int | None) -> bool:
        return launch in self._hosts

    def _match_launches(self, request_for: Callable[[Launch], Request | None]) -> None:
        for position, launch in enumerate(self._launches):
            if position in self._owners or position in self._hosts:
                continue
            ran = self._owners.get(launch.parent)
            if ran is None and (request := request_for(launch)):
                ran = self._add(Ran(request, launch.started_ns, launch.ended_ns, launch.exit_code), launch.parent)
            if ran:
                self._owners[position] = ran

    def _add(self, ran: Ran, host: int | None) -> Ran:
        self.commands.append(ran)
        self._used.add(ran.request)
        while host is not None and host not in self._hosts:
            self._hosts.add(host)
            host = self._launches[host].parent
        return ran

    def _by_script(self, launch: Launch) -> Request | None:
        script = script_in(launch.arguments)
        if script is None:
            return None
        fitting = []
        for request in self._requests:
            if request.earliest_ns > launch.started_ns:
                break
            # Until it answers the model, an agent may try a command again, as outside its sandbox.
            is_open = launch.started_ns <= request.latest_ns or (request.is_named_command and request not in self._used)
            if is_open and self._starts[request] in script and self._fits(script, request, launch):
                fitting.append(request)
        # A command that was refused may be asked for again. Of `ls` and `ls; pwd`, the longer is the whole.
        return max(fitting, key=lambda each: (each.step, len(each.text), each not in self._used), default=None)

    def _fits(self, script: str, request: Request, launch: Launch) -> bool:
        if _spells(script, request.text):
            return True
        # If the agent runs this command bare, a longer script that holds it too is housekeeping.
        is_run_bare = (launch.parent, from_os(request.text).strip()) in self._scripts
        return request.is_named_command and not is_run_bare and _wraps(script, request.text)

    def _by_arguments(self, launch: Launch) -> Request | None:
        for request in self._waiting(launch.started_ns):
            words = _words(request.text)
            if len(words) == len(launch.arguments) > 0 and all(map(_spells, launch.arguments[1:], words[1:])):
                is_same_program = os.path.basename(words[0]) == os.path.basename(launch.arguments[0])
                if is_same_program and not self._is_lasting_shell(launch.parent):
                    return request
        return None

    def _match_typed(self, timeline: Timeline) -> None:
        """Matches what a lasting shell did between a reply and the next call with the commands in that reply."""
        children: dict[Ran, list[Launch]] = {}
        for moment_ns, shell, position in sorted(self._acts_of_lasting_shells(timeline)):
            child = self._launches[position] if position >= 0 else None
            ran = self._typed_command(shell, moment_ns, child)
            if ran and child:
                self._owners[position] = ran
                children.setdefault(ran, []).append(child)
        for ran, started in children.items():
            ends = [child.ended_ns for child in started]
            ran.ended_ns = None if None in ends else max(filter(None, ends))
            # The shell tells nobody what it made of several programs' codes, or of its own commands'.
            if len(started) == 1 and not _OPERATORS.search(ran.request.text.strip().replace("2>&1", "")):
                ran.exit_code = started[0].exit_code
        for position, launch in enumerate(self._launches):
            if position not in self._owners and launch.parent in self._owners:
                self._owners[position] = self._owners[launch.parent]

    def _acts_of_lasting_shells(self, timeline: Timeline) -> Iterator[tuple[int, int, int]]:
        """Yields the time, the shell, and the launch that it made, or -1 for a change that it made itself."""
        for position, launch in enumerate(self._launches):
            if launch.parent is not None and self._is_lasting_shell(launch.parent):
                yield launch.started_ns, launch.parent, position
        for changes in timeline.changes.values():
            for change in changes:
                if change.launch is not None and self._is_lasting_shell(change.launch):
                    yield change.first_ns, change.launch, -1

    def _typed_command(self, shell: int, moment_ns: int, child: Launch | None) -> Ran | None:
        current = self.owner(shell, moment_ns) if shell in self._typed else None
        waiting = list(self._waiting(moment_ns))
        if child:
            # A shell's start-up files and its prompt run programs too, which no command names.
            name = os.path.basename(child.arguments[0]) if child.arguments else "\0"
            waiting = [request for request in waiting if name in request.text]
            if current and name in current.request.text and _OPERATORS.search(current.request.text.strip()):
                return current
        elif current:
            waiting = [request for request in waiting if ">" in request.text and ">" not in current.request.text]
        if not waiting:
            return current
        ran = self._add(Ran(waiting[0], moment_ns, moment_ns, None), shell)
        self._typed.setdefault(shell, []).append(ran)
        return ran

    def _waiting(self, moment_ns: int) -> Iterator[Request]:
        """Yields the commands of the reply that the agent is working on, as far as they have not run."""
        for request in self._requests:
            is_current = request.earliest_ns <= moment_ns <= request.latest_ns
            if is_current and request.is_named_command and request not in self._used:
                yield request

    def _is_lasting_shell(self, position: int | None) -> bool:
        """Tells whether a launch is a shell that takes its commands from its standard input."""
        if position is None:
            return False
        program, *options = self._launches[position].arguments or [""]
        is_shell = os.path.basename(program).lstrip("-") in SHELLS
        return is_shell and all(option.startswith("-") for option in options)


def _spells(ran: str, asked: str) -> bool:
    """Tells whether a text that ran is the one that was asked for, in which each secret is masked."""
    if "[" not in asked:
        return ran.strip() == from_os(asked).strip()
    return re.fullmatch(_pattern(asked), ran.strip()) is not None


def _wraps(script: str, asked: str) -> bool:
    """Tells whether a script holds a command whole, and not as a part of a longer one."""
    if re.search(_BEFORE + _pattern(asked) + _AFTER, script):
        return True
    # An agent may quote the command as one word.
    return "eval" in script and any(
        first == "eval" and _spells(word, asked) for first, word in pairwise(_words(script))
    )


def _start(asked: str) -> str:
    """Returns a command's first characters, up to any that masking or quoting may have changed."""
    return from_os(re.split(r"""['"\\$`!\[]""", asked.strip()[:_START_LENGTH])[0])


def _pattern(asked: str) -> str:
    pieces = MASKS.split(asked.strip())[::2]
    # Each mask takes as little as it can, and never tries again, so that many masks can't make the search slow.
    first, *rest = (re.escape(from_os(piece)) for piece in pieces)
    return first + "".join(f"(?>(?s:.+?){piece})" if piece else "(?s:.+?)" for piece in rest)


@lru_cache(maxsize=64)
def _words(script: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(script)
    return []
