"""Finds the cookies, tokens and signatures in recorded traffic, so that they are masked wherever they appear."""

import re
from collections.abc import Iterator
from typing import Final
from urllib.parse import unquote_plus

from sealcase.recording.calls import Headers, Reply, Request, header
from sealcase.recording.loose_json import loads, text_of
from sealcase.secrets.values import is_strong, worth_hiding

ACCOUNT_HEADER: Final = "chatgpt-account-id"
ACCOUNT_NAME: Final = "account_id"

# Narrower than the names of secret variables: `nextPageToken` and `js-tokens` name no secrets.
_SECRET_FIELD = (
    rb"(?!next|prev|page|pagination|continuation|sync|cursor|idempotency)(?:[a-z]{1,20}[_-]?)?token"
    rb"|(?:client[_-]?)?assertion|j?sessionid|access[_-]?key"
    rb"|(?:client[_-]?|app[_-]?)?secret|secret[_-]?(?:access[_-]?)?key|(?:api|private)[_-]?key|passw(?:or)?d|jwt"
    rb"|code[_-]?verifier|device[_-]?code|authorization"
)
_IN_JSON = re.compile(rb'"(%b)"\s*:\s*("(?:[^"\\]|\\.)*+")' % _SECRET_FIELD, re.IGNORECASE)
_IN_XML = re.compile(rb"<(%b)>([^<]++)<" % _SECRET_FIELD, re.IGNORECASE)
_IN_QUERY = re.compile(
    rb"(?:^|[?&;#]|\\u0026)(%b|sig|(?:x-(?:amz|goog)-)?(?:signature|credential|security-token))=([^&\s\"'<>\\]++)"
    % _SECRET_FIELD,
    re.IGNORECASE,
)
# Anywhere but in a redirect, a `code` is as likely to be a product's.
_OAUTH_CODE = re.compile(r"[?&#]code=([^&\s]{16,})")
_MAX_SEARCHED = 16 << 20


def in_headers(headers: Headers) -> dict[str, str]:
    """Finds the values of cookies, and what signs an address, each with the name for its mask."""
    found: dict[str, str] = {}
    for name, value in headers:
        name = name.lower()
        cookies = {"cookie": value.split(";"), "set-cookie": value.split(";")[:1]}.get(name, [])
        values = (cookie.partition("=")[2].strip(' "') for cookie in cookies)
        # Most cookies hold a language or a date, which would be masked all over the seal.
        found.update((value, "COOKIE") for value in values if len(value) >= 16 and is_strong(value))
        if name == ACCOUNT_HEADER and is_strong(value):
            found[value] = ACCOUNT_NAME
        elif name in ("location", "link"):
            found.update(_named_values(value.encode("latin-1", "replace")))
            found.update((code, "code") for code in _OAUTH_CODE.findall(value) if is_strong(code))
    return found


def in_request(request: Request) -> dict[str, str]:
    """Finds the secrets in the address and the body of a request that is no model call."""
    return dict(_named_values(request.target.encode(errors="replace"))) | dict(_named_values(request.content()))


def in_reply(reply: Reply) -> dict[str, str]:
    """Does the same for its reply."""
    # Source code is full of made-up tokens, and a download that is masked is no longer the same.
    if re.search(r"json|xml|urlencoded|text/(?:plain|html)|^$", header(reply.headers, "content-type")):
        return dict(_named_values(reply.body))
    return {}


def _named_values(data: bytes) -> Iterator[tuple[str, str]]:
    data = data[:_MAX_SEARCHED]
    pairs = [(name, text.decode(errors="replace")) for name, text in _IN_XML.findall(data)]
    # Each is learnt as it is spelt here, and as the client will read it.
    for name, text in _IN_JSON.findall(data):
        pairs += [(name, text[1:-1].decode(errors="replace")), (name, text_of(loads(text)))]
    for name, text in _IN_QUERY.findall(data):
        spelled = text.decode(errors="replace")
        pairs += [(name, spelled), (name, unquote_plus(spelled))]
    for name, value in pairs:
        is_password = name.lower().startswith(b"passw")
        if worth_hiding(value) and (is_password or is_strong(value)) and "[secret:" not in unquote_plus(value):
            yield value, name.decode()
