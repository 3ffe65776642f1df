"""Takes off, and puts back, the envelope in which Google's Code Assist carries a call to generateContent.

Without it, the call is recorded as Gemini's own is, with its history stored once.
"""

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from sealcase.recording.calls import Request

_ENVELOPE = ("model", "project", "enabled_credit_types")
# The client draws these anew for each run.
_TRACKING = ("user_prompt_id", "session_id")
_MEMBERS = msgspec.json.Decoder(dict[str, Raw])


def unwrapped(request: Request) -> Request:
    if not _is_wrapped(request):
        return request
    try:
        outer = _MEMBERS.decode(request.content())
        members = outer | _MEMBERS.decode(outer.pop("request"))
    except (KeyError, ValueError, RecursionError, msgspec.DecodeError):
        return request
    kept = {name: value for name, value in members.items() if name not in ("request", *_TRACKING)}
    return replace(request, body=msgspec.json.encode(kept))


def wrapped(request: Request) -> Request:
    if not _is_wrapped(request):
        return request
    inner = _MEMBERS.decode(request.content())
    outer = {name: inner.pop(name) for name in _ENVELOPE if name in inner}
    return replace(request, body=msgspec.json.encode({**outer, "request": inner}))


def _is_wrapped(request: Request) -> bool:
    return request.path.endswith(("/v1internal:generateContent", "/v1internal:streamGenerateContent"))
