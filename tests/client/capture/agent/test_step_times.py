"""Which model call an edit is credited to, though a recording holds only whole milliseconds."""

import pytest

from sealcase.capture.agent.requests import Conversation
from sealcase.recording.calls import Recording, Reply, Request, Step


def step_at(milliseconds, waited_ms):
    """The second call began within the millisecond after 1,100."""
    request = Request(provider="openai", method="POST", target="/v1/chat/completions")
    steps = tuple(Step(request=request, reply=Reply(waited_ms=waited_ms), started_ms=start) for start in (0, 100))
    return Conversation(Recording(steps=steps, started_ms=1000)).step_at(int(milliseconds * 1_000_000))


@pytest.mark.parametrize("waited_ms", [0, 1, 50])
def test_an_edit_just_before_a_call_is_not_its_work_however_quick_the_reply(waited_ms):
    assert step_at(1100.9, waited_ms) == 1


def test_an_edit_is_the_work_of_the_latest_reply_that_had_begun():
    assert [step_at(moment, waited_ms=50) for moment in (1049, 1050, 1149, 1150)] == [None, 1, 1, 2]
