import html
import re
from datetime import timedelta

import pytest
from django.db import transaction
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from metrics import figures, tallies
from metrics.figures import FIGURES, Listing, figure_of_cause, run_of
from metrics.ranking import rank_causes
from metrics.summary import Window, summarise
from replays import queue
from sealcase.format.predicate import Gap, Receipt
from sealcase.format.report import Cause, Report
from seals import changes
from seals.retention import purge as retention
from seals.retention import sweep as sweeping
from tests.services.pages import bytes_of, table_of, text_of
from tests.services.samples import plain_seal, signed_seal

PANDAS = Cause("environment", "pandas", "2.2.3 was sealed, 2.3.0 ran")
FILES = st.sampled_from([b"a", b"b", b"c"])
WHICH = st.integers(0, 20)
ORIGINS = st.sampled_from([{}, {"branch": "a"}, {"branch": "b", "agent": "x"}])
STEPS = st.one_of(
    st.tuples(st.sampled_from(["plain", "bare", "gap", "fork"]), st.integers(0, 3), st.sampled_from("xy"), FILES),
    st.tuples(st.just("upload"), FILES),
    st.tuples(st.just("rerun"), WHICH, st.sampled_from(["reproduced", "changed", "failed", "blocked"]), st.booleans()),
    st.tuples(st.just("purge"), WHICH),
    st.tuples(st.sampled_from(["night", "look"])),
)


class Story:
    def __init__(self, agent, clock):
        self.agent, self.clock, self.team, self.runs = agent, clock, agent.team, []

    def take(self, step, *details):
        if step in ("plain", "bare", "gap", "fork"):
            self.runs.append(self.agent.seal(self.document(step, *details)))
        elif step == "upload":
            self.agent.upload(*details)
        elif step == "night":
            self.clock.advance(days=1)
        elif step == "look":
            tallies.refresh()
        elif kept := [run for run in self.runs if not run.purged_at]:
            getattr(self, step)(kept[details[0] % len(kept)], *details[1:])

    def document(self, kind, days_late, label, made):
        labels, outputs = {"job": label, "n": str(len(self.runs))}, {"one": made, "two": b"c"}
        if kind in ("gap", "fork"):
            own = {"gaps": (Gap("network", "", ""),)} if kind == "gap" else {"parent": "0" * 64}
            times = {"finished_utc": (self.clock.now - timedelta(days=days_late)).strftime("%Y-%m-%dT%H:%M:%SZ")}
            receipt = Receipt(command="job", exit_code=0, outcome="exited", started_utc=times["finished_utc"], **times)
            return signed_seal(outputs=outputs, labels=labels, receipt=receipt, **own).seal.document
        finished = (self.clock.now - timedelta(days=days_late)).isoformat()
        fields = {"source": {"branch": made.decode()}, "session": {"agent": label}}
        if kind == "bare":
            fields["env_snapshot"] = {}
        return plain_seal(outputs=outputs, labels=labels, finished_utc=finished, **fields)

    def rerun(self, run, verdict, scheduled):
        run.reruns.create(team=self.team, scheduled=scheduled, created_at=self.clock.now, due_at=self.clock.now)
        queue.finish(queue.claim("a test"), Report(id="", seal="", verdict=verdict, causes=(PANDAS,)))

    def purge(self, run):
        everything = Window(self.clock.now.date() - timedelta(days=99), self.clock.now.date())
        before = summarise(self.team, everything).by_day
        run.refresh_from_db()
        if run.counted and run.conclusion == "needs_reverification":
            before[run.day]["needs_reverification"] -= 1
        retention.purge(run, "a test", "")
        sweeping.sweep(self.team)
        run.refresh_from_db()
        assert summarise(self.team, everything).by_day == before


def paged(listing):
    rows = []
    while more := list(listing.rows(figures.Cursor(run_of(rows[-1]).pk, rows[-1].pk) if rows else None, 3)):
        rows += more
    assert len({row.pk for row in rows}) == len(rows)
    return len(rows)


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=8, max_size=16), st.integers(0, 3), st.sampled_from(["", "job=x"]), ORIGINS)
@example(
    [
        *[("plain", 0, "x", b"a"), ("upload", b"a"), ("bare", 2, "x", b"b"), ("gap", 0, "x", b"b"), ("look",)],
        *[("rerun", 0, "changed", True), ("purge", 0), ("purge", 0), ("upload", b"b"), ("fork", 0, "x", b"a")],
    ],
    3,
    "job=x",
    {"branch": "a"},
)
def test_each_figure_is_the_length_of_its_list(agent, clock, monkeypatch, steps, days, label, origin):
    for module in (changes, tallies, figures):
        monkeypatch.setattr(module, "BLOCK", 3)
    with transaction.atomic():
        story, team = Story(agent, clock), agent.team
        for step in steps:
            story.take(*step)
        window = Window(clock.now.date() - timedelta(days=days), clock.now.date(), label, origin)
        summary = summarise(team, window)
        shown = {FIGURES[name].title: (FIGURES[name], count) for name, count in summary.counts.items()}
        for reading in summary.readings:
            metric = reading.metric
            faults = reading.denominator - reading.numerator if metric.higher_is_better else reading.numerator
            shown |= {metric.denominator_figure: (FIGURES[metric.denominator_figure], reading.denominator)}
            shown |= {metric.faults_figure: (FIGURES[metric.faults_figure], faults)}
        shown |= {each.cause: (figure_of_cause(each.cause), each.count) for each in rank_causes([team], window, 100)}
        every_block = sorted({run.pk // 3 for run in story.runs}, reverse=True)
        for name, (figure, count) in shown.items():
            listing = Listing.of(team, window, figure)
            # A list looks only where the tallies point, so it is also read without their help.
            with monkeypatch.context() as patch:
                patch.setattr(Listing, "blocks", lambda *_: every_block)
                unaided = len(list(listing.rows()))
            assert (listing.total, paged(listing), unaided) == (count,) * 3, name
        transaction.set_rollback(True)


def test_each_number_on_a_page_opens_that_many_rows(agent, conclude, browse_as):
    for verdict in ("reproduced", "changed", "changed", "failed"):
        conclude(agent.whole_run(), verdict, scheduled=True, causes=(PANDAS,))
    agent.seal(plain_seal(outputs={"lost": b"lost"}, env_snapshot={}))
    client = browse_as("auditor")
    page = text_of(client, "/teams/pricing/")
    assert "<code>pandas 2.3.0</code> changed 2 results" in page
    assert "1 run lacks <code>runtime</code>, <code>deps</code>, <code>workdir</code> and <code>env</code>" in page
    links = re.findall(r'href="([^"]*/figures/[^"]*)">(?:<code>.*?</code>|[^\d])*(\d+)', page)
    assert len(links) == 23
    for url, number in links:
        assert f'data-total="{number}"' in text_of(client, html.unescape(url))
        assert len(table_of(bytes_of(client, f"{html.unescape(url)}&csv=1"))) == int(number)


@pytest.mark.parametrize("query", ["cause/?is=lacks:(", "cause/?is=%00", "runs/?cursor=x", "late/?to=0001-01-01"])
def test_an_odd_address_lists_nothing(browse_as, query):
    assert "None in this period" in text_of(browse_as("auditor"), f"/teams/pricing/figures/{query}")
