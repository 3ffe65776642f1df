"""Sessions for the server's tests, built without running anything."""

from datetime import UTC, datetime, timedelta
from itertools import count

from sealcase.format.agent import Turn
from sealcase.format.predicate import Receipt, Session, Source, Streams
from sealcase.format.times import format_time
from tests.services.samples import signed_seal

_seconds = count()


class SessionMaker:
    """Makes the seals of one session, each a second after the last. A seal is pushed unless `push=False`."""

    def __init__(self, api, name="one", agent="codex"):
        self.api = api
        self.origin = {"session": Session(name, agent), "source": Source("example.org/shop/cart")}

    def run(self, command, files, outputs=None, exit_code=0, printed=None, push=True, **fields):
        if printed:
            self.api.upload(printed)
            fields["streams"] = Streams(stdout=signed_seal(outputs={"x": printed}).seal.written[0].sha256)
        return self._seal(files, outputs, push, receipt=_receipt(command, exit_code, "exited"), **fields)

    def turn(self, start, files, runs=(), claim=None, tests=(), push=True, **turn):
        began = signed_seal(files=start, outputs={})
        self.api.upload(*began.blobs.values())
        seals = tuple(run.seal.id for run in runs)
        record = Turn(start=began.seal.predicate.env_snapshot.workdir, seals=seals, **turn)
        return self._seal(
            files, {}, push, receipt=_receipt("codex", None, "turn"), turn=record, claim=claim, tests=tests
        )

    def _seal(self, files, outputs, push, **fields):
        sample = signed_seal(files, outputs or {}, **self.origin | fields)
        if push:
            self.api.push(sample)
        return sample


def _receipt(command, exit_code, outcome):
    moment = format_time(datetime(2026, 1, 5, tzinfo=UTC) + timedelta(seconds=next(_seconds)))
    return Receipt(command=command, exit_code=exit_code, outcome=outcome, started_utc=moment, finished_utc=moment)


def outline(response):
    """Each event of a page, as its kind and what tells it from the others."""
    assert response.status_code == 200
    events = [told.event for told in response.context["story"].events]
    return [(each.kind, each.diff or each.remark) if each.kind == "edit" else (each.kind, each.text) for each in events]
