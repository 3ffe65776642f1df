"""Recognises an agent's requests for a token, and has a recorded reply fit the dummy login of a rerun."""

import re

from sealcase.recording.calls import Reply, Request, header
from sealcase.recording.origins import origin_of
from sealcase.recording.providers.hosted import LOGIN_HOSTS
from sealcase.recording.rewriting import with_body
from sealcase.recording.storage.credentials import ACCOUNT_HEADER, ACCOUNT_NAME
from sealcase.secrets.dummies import dummy_web_token

_LOGIN_PATH = re.compile(r"/oauth2?/.*token|^/token(?:info)?\Z")
_MASKED_ID_TOKEN = re.compile(rb'("id_token"\s*:\s*")\[secret:[^\]]*\]')


def is_login(request: Request) -> bool:
    """Tells whether a request asks for a token. All that it sends is a credential, so its body is never kept."""
    origin = origin_of(request.origin)
    return bool(origin and origin.host in LOGIN_HOSTS) or _LOGIN_PATH.search(request.path) is not None


def for_dummy_login(reply: Reply, request: Request) -> Reply:
    """Replaces the two masks that a client would stumble over. `request` is the rerun's own, unmasked."""
    body = reply.body
    if is_login(request):
        # Clients read from this token who has logged in.
        body = _MASKED_ID_TOKEN.sub(rb"\g<1>%b" % dummy_web_token().encode(), body)
    account = header(request.headers, ACCOUNT_HEADER)
    if account:
        # Codex looks for its own account in a list.
        body = body.replace(f"[secret:{ACCOUNT_NAME}]".encode(), account.encode("latin-1", "replace"))
    return with_body(reply, body)
