"""Runs `sealcase push`, and the push that follows a run."""

import argparse
import fcntl
import time
from contextlib import ExitStack

from sealcase.cli import OWN_FAILURE, explained
from sealcase.cli.terminal import Progress, counted, say, show, show_json, size
from sealcase.errors import SealcaseError
from sealcase.format.seal import Seal
from sealcase.remote.connection import Refused, ServerDown
from sealcase.remote.log import LogFollower, Rewritten
from sealcase.repository import SealRepository

_BACKLOG_SECONDS = 5.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("seals", metavar="SEAL", nargs="*", help="send these, even if they were sent before")
    parser.add_argument("--all", action="store_true", help="offer every seal again, to repair what the server lost")
    parser.add_argument("--queued", action="store_true", help="only those that a run or a session left to be sent")


def main(arguments: argparse.Namespace) -> int:
    pushed = []
    failed = {}
    with SealRepository(progress=Progress()) as repository, ExitStack() as stack:
        server = repository.require_server()
        if arguments.queued:
            # A session and its hooks may each start one, and they would send the same bytes side by side.
            fcntl.flock(stack.enter_context(open(repository.store.folder / "push.lock", "wb")), fcntl.LOCK_EX)
        if arguments.seals:
            waiting = [repository.seal(name).id for name in arguments.seals]
        elif arguments.all:
            waiting = repository.catalog.ids()[::-1]
        else:
            waiting = repository.catalog.unsent(server.url, queued_only=arguments.queued)
        for index, seal_id in enumerate(waiting):
            try:
                pushed.append(repository.push(seal_id))
            except SealcaseError as error:
                if _concerns_every_seal(error):
                    failed.update(dict.fromkeys(waiting[index:], str(error)))
                    _warn(repository, f"NOT SENT: {counted(len(waiting) - index, 'seal')}: {error}")
                    break
                repository.catalog.unqueue(seal_id, server.url)
                failed[seal_id] = str(error)
                _warn(repository, f"NOT SENT: {seal_id[:12]}: {error}")
        # A session asks for its queue often, and mostly finds it empty.
        is_idle = arguments.queued and not waiting
        succeeded = is_idle or (not failed and _follow_log(repository))
    if arguments.json:
        show_json({"pushed": pushed, "failed": [{"id": key, "reason": reason} for key, reason in failed.items()]})
    elif waiting:
        show(*(f"{sent.id[:12]}  {counted(sent.blobs, 'new file')}, {size(sent.bytes)}  {sent.url}" for sent in pushed))
    else:
        show("The server has every seal.")
    return 0 if succeeded else OWN_FAILURE


def push_after_run(seal: Seal, progress: Progress) -> str | None:
    """Sends a new seal, and then for a few seconds those that earlier runs could not. Returns its page's address."""
    url = None
    with SealRepository(progress=progress) as repository:
        try:
            server = repository.require_server()
            server.patient = False
            url = _push_queued(repository, seal.id)
            deadline = time.monotonic() + _BACKLOG_SECONDS
            for seal_id in repository.catalog.unsent(server.url, queued_only=True):
                if time.monotonic() < deadline:
                    _push_queued(repository, seal_id)
            _follow_log(repository)
        except Exception as error:
            # Whatever went wrong, the command's own exit code must pass through.
            advice = "It is safe here. The next run, or `sealcase push`, sends it."
            _warn(repository, f"NOT SENT: {explained(error)}\n{advice}")
    return url


def _follow_log(repository: SealRepository) -> bool:
    """Checks the server's log, and returns False if its history was rewritten. The seals are sent either way."""
    try:
        LogFollower(repository.store, repository.require_server()).follow()
    except Rewritten as error:
        _warn(repository, str(error))
        return False
    except SealcaseError as error:
        _warn(repository, f"the server's log was not checked: {error}")
    return True


def _push_queued(repository: SealRepository, seal_id: str) -> str | None:
    """Sends a seal. One that fails for a reason of its own leaves the queue, so that later runs don't try it again."""
    try:
        return repository.push(seal_id).url
    except SealcaseError as error:
        if _concerns_every_seal(error):
            raise
        repository.catalog.unqueue(seal_id, repository.require_server().url)
        _warn(repository, f"NOT SENT: {seal_id[:12]}: {error}")
        return None


def _concerns_every_seal(error: SealcaseError) -> bool:
    if isinstance(error, Refused):
        # A redirect, or a refusal of the token or the address.
        return error.status < 400 or 401 <= error.status <= 405
    return isinstance(error, ServerDown)


def _warn(repository: SealRepository, message: str) -> None:
    """Clears the line of progress, and then says something."""
    repository.progress("")
    say(message)
