"""Finds what a recorded agent said last to its user.

That is not always the last reply. Agents make side calls, as for a title or a summary, and some come after the work.
Those offer the model no tools, and start a conversation of their own. A sub-agent does have tools, but it ends before
the agent that waits for it.
"""

from msgspec import Struct

from sealcase.recording.calls import Recording, Request
from sealcase.recording.providers import dialect_of, read_answer
from sealcase.recording.providers.conversation import Message


class _Turn(Struct, frozen=True):
    request: Request
    reply: Message

    @property
    def history(self) -> tuple[bytes, ...]:
        dialect = dialect_of(self.request)
        items = self.request.member(dialect.history) if dialect else None
        return items if isinstance(items, tuple) else ()

    @property
    def has_tools(self) -> bool:
        return bool(self.reply.tool_calls) or isinstance(self.request.member("tools"), tuple)


def last_message(recording: Recording) -> str:
    """Returns the text of the last reply in the agent's main conversation, which may be empty."""
    turns = []
    for step in recording.steps:
        answer = read_answer(step.answered, step.reply)
        if not answer.error and (answer.message.text or answer.message.tool_calls):
            turns.append(_Turn(step.answered, answer.message))
    if not turns:
        return ""
    with_tools = [position for position, turn in enumerate(turns) if turn.has_tools]
    if not with_tools:
        # An agent that reads its commands from the model's text has its work in the longest conversation.
        return max(reversed(turns), key=lambda turn: len(turn.history)).reply.text.strip()
    last = turns[with_tools[-1]]
    if last.reply.tool_calls:
        # An agent that has run out of steps may ask for its last word with the tools taken away.
        last = next((turn for turn in turns[with_tools[-1] + 1 :] if _continues(turn, last)), last)
    return last.reply.text.strip()


def _continues(later: _Turn, earlier: _Turn) -> bool:
    return len(later.history) > len(earlier.history) and later.history[:1] == earlier.history[:1]
