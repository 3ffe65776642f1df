"""Lists the model providers, and reads a call in whichever of their APIs it uses.

To add a provider, write its `Provider` in a file of this folder, and add it to `PROVIDERS`. A call to an API without a
dialect is recorded and matched all the same, but not taken apart.
"""

import re
from functools import lru_cache
from typing import Final

from msgspec.structs import replace

from sealcase.recording.calls import JSON_HEADERS, Reply, Request
from sealcase.recording.events import objects_in
from sealcase.recording.loose_json import at, dumps, loads, object_of, objects_of, text_of
from sealcase.recording.origins import Origin
from sealcase.recording.providers.anthropic import Anthropic
from sealcase.recording.providers.conversation import Answer
from sealcase.recording.providers.dialect import Dialect
from sealcase.recording.providers.gemini import Gemini
from sealcase.recording.providers.hosted import HOSTED, LOGIN_HOSTS, WITH_SIDE_TALK
from sealcase.recording.providers.openai import OpenAI
from sealcase.recording.providers.provider import Provider

PROVIDERS: Final[tuple[Provider, ...]] = (OpenAI(), Anthropic(), Gemini())
"""The first stands for any server that no other claims."""
ALL_PROVIDERS: Final = (*PROVIDERS, *HOSTED)
PROVIDERS_HOSTS: Final = (*LOGIN_HOSTS, *(glob for each in ALL_PROVIDERS for glob in (*each.hosts, *each.tenant_hosts)))

# A gateway may serve one provider's API under another's variables, so a dialect goes by the path alone.
_DIALECTS = [dialect for provider in ALL_PROVIDERS for dialect in provider.dialects]
_STOP_REASONS = {theirs: ours for dialect in _DIALECTS for theirs, ours in dialect.stop_reasons.items()}
_BY_NAME = {provider.name: provider for provider in ALL_PROVIDERS}
# The calls without a dialect that still ask a model: OpenAI's, Anthropic's, Google's, Amazon's, Ollama's, llama.cpp's.
_OTHER_MODEL_PATHS = re.compile(
    r"(?:/(?:completions?|embeddings?|rerank|count_tokens|responses/compact|invoke(?:-with-response-stream)?|api/(?:chat|generate|embed))"
    r"|:(?:countTokens|embedContent|batchEmbedContents|predict|rawPredict|streamRawPredict))\Z"
)
_MODEL_LOOKUPS = re.compile(r"(?:/models(?:/.+)?|^/(?:health|props|tokenize|api/(?:tags|show|version)))\Z")
_NAMES_A_MODEL = re.compile(r"/models?/|/deployments/")


@lru_cache(maxsize=1024)
def provider_at(origin: Origin) -> Provider | None:
    return next((each for each in ALL_PROVIDERS if origin.matches((*each.hosts, *each.tenant_hosts))), None)


def provider_of_api(path: str) -> Provider:
    """Finds the provider whose API a call to some other server uses."""
    for provider in ALL_PROVIDERS:
        if any(dialect.serves(path) for dialect in provider.dialects):
            return provider
    return PROVIDERS[0]


def is_model_servers_path(method: str, path: str) -> bool:
    """Tells whether a request may be for a model's server. Only its body can show that it is."""
    if _MODEL_LOOKUPS.search(path):
        return True
    return method == "POST" and _is_model_path(path)


def is_model_call(request: Request, origin: Origin) -> bool:
    """Tells whether a request to a server is a step of the recording. Its body must not be split yet."""
    if request.method != "POST":
        return False
    owner = provider_at(origin)
    if owner in PROVIDERS and request.path.startswith(("/v1/", "/v1beta/", "/upload/")):
        return not request.path.startswith(("/v1/oauth/", "/v1/traces/"))
    # An API that we don't know must be matched as strictly as one that we do.
    if owner and owner not in PROVIDERS and owner.name not in WITH_SIDE_TALK:
        return True
    if not _is_model_path(request.path):
        return False
    # A shop's server may have a path such as `/messages` too.
    content = request.content()
    is_telling = b'"model"' in content or b'"prompt"' in content or request.path.endswith("/chat/completions")
    return owner is not None or is_telling or _NAMES_A_MODEL.search(request.path) is not None


def _is_model_path(path: str) -> bool:
    return any(dialect.serves(path) for dialect in _DIALECTS) or _OTHER_MODEL_PATHS.search(path) is not None


def dialect_of(request: Request) -> Dialect | None:
    if request.method != "POST" or isinstance(request.body, bytes):
        return None
    return next((dialect for dialect in _DIALECTS if dialect.reads(request)), None)


def model_asked(request: Request) -> str:
    """Finds the model that a request names, also in an API without a dialect, such as embeddings."""
    names = (dialect.model(request) for dialect in _DIALECTS)
    return next(filter(None, names), "")


def wants_stream(request: Request) -> bool:
    return any(dialect.wants_stream(request) for dialect in _DIALECTS)


def read_answer(request: Request, reply: Reply) -> Answer:
    """Takes a reply apart, whether it is whole, streamed or an error."""
    if reply.status >= 400:
        message = _error_text(loads(reply.body)) or reply.body[:500].decode(errors="replace")
        return Answer(error=message or f"HTTP {reply.status}")
    dialect = dialect_of(request)
    if reply.streamed:
        events = objects_in(reply.body)
        answer = dialect.streamed_answer(events, reply.body) if dialect else Answer()
        for event in events:
            if event.get("error") or event.get("type") == "error":
                return replace(answer, error=_error_text(event))
        return answer
    value = loads(reply.body)
    if dialect is None:
        return Answer(model=text_of(at(value, "model")))
    # Some APIs stream one JSON list in place of server-sent events.
    if isinstance(value, list):
        return dialect.streamed_answer(objects_of(value), reply.body)
    return dialect.answer(object_of(value))


def stop_reason_of(answer: Answer) -> str:
    """Gives our word for why a reply ended, or else the provider's own."""
    reason = _STOP_REASONS.get(answer.stop_reason.lower(), answer.stop_reason)
    if reason == "end" and answer.message.tool_calls:
        return "tool_calls"
    return reason


def error_reply(provider_name: str, message: str, status: int = 400) -> Reply:
    """Puts an error of ours in the provider's own shape, so that its client shows the message. A 400 is not retried."""
    provider = _BY_NAME.get(provider_name, PROVIDERS[0])
    headers = JSON_HEADERS
    if status == 400:
        headers += (("x-should-retry", "false"),)
    return Reply(status=status, headers=headers, body=dumps(provider.error_body(status, f"sealcase: {message}")))


def _error_text(value: object) -> str:
    return text_of(at(value, "error", "message") or at(value, "error") or at(value, "message"))
