"""Asks the OpenID Connect provider who a person is. Authlib checks the state, the nonce and the ID token."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from requests import RequestException

from sealcase.format.text import printable
from sealcase_web.problems import Problem

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 15
_USUAL_SCOPES = ("openid", "profile", "email")


@dataclass(frozen=True)
class Person:
    """Holds what the provider says of someone. Only `subject` identifies them: they may choose the rest themselves."""

    subject: str
    wished_name: str
    verified_email: str
    groups: list[str]


def send_to_provider(request: HttpRequest, callback: str) -> HttpResponse:
    with _explained():
        client = _client()
        # Some providers refuse a scope that they don't know, and others name groups only when asked.
        offered = {"groups"}.intersection(client.server_metadata.get("scopes_supported") or ())
        scopes = dict.fromkeys(["openid", *(settings.OIDC_SCOPES or (*_USUAL_SCOPES, *offered))])
        response: HttpResponse = client.authorize_redirect(request, callback, scope=" ".join(scopes))
        return response


def person_returning(request: HttpRequest) -> Person:
    """Reads the provider's answer at the callback. Raises a `Problem` unless it is for a sign-in that began here."""
    with _explained():
        client = _client()
        token = client.authorize_access_token(request)
        if "userinfo" not in token:
            raise Problem(502, "sign_on_failed", "The provider sent no ID token.")
        claims = dict(token["userinfo"])
        # Many providers keep the profile and the groups out of the token.
        if client.server_metadata.get("userinfo_endpoint"):
            claims = {**client.userinfo(token=token), **claims}
    email = _text(claims.get("email"))
    return Person(
        subject=str(claims["sub"]),
        wished_name=_text(claims.get("preferred_username")) or email.partition("@")[0] or _text(claims.get("name")),
        verified_email=email if claims.get("email_verified") in (True, "true") else "",
        groups=_groups_in(claims),
    )


def _client() -> Any:
    """Reads the provider's settings anew for each step, so that new keys or addresses need no restart."""
    issuer = settings.OIDC_ISSUER
    client = OAuth().register(
        "provider",
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET,
        server_metadata_url=f"{issuer}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": _TIMEOUT_SECONDS},
    )
    # This also refuses a provider that calls itself by another name.
    client.load_server_metadata()
    return client


def _groups_in(claims: dict[str, Any]) -> list[str]:
    name = settings.OIDC_GROUPS_CLAIM
    # Microsoft Entra does this past 200 groups. Taking it for "none" would end the person's access.
    if name not in claims and name in claims.get("_claim_names", ()):
        detail = "The provider left your groups out, as there are too many. Have it send only this application's."
        raise Problem(502, "sign_on_failed", detail)
    groups = claims.get(name)
    if not isinstance(groups, list):
        groups = [groups]
    return sorted(set(filter(None, map(_text, groups))))


def _text(claim: object) -> str:
    return printable(claim) if isinstance(claim, str) else ""


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        detail = "This sign-in has run out, or began in another browser. Start it again."
        raise Problem(400, "sign_on_failed", detail) from None
    except (AuthlibBaseError, JoseError) as error:
        # Authlib writes a colon after the error's name even where no description follows.
        reason = printable(str(error))[:300].removesuffix(": ")
        log.warning("A sign-in was refused: %s", reason)
        raise Problem(403, "sign_on_failed", f"The sign-in was refused: {reason}") from None
    except RequestException as error:
        log.warning("The sign-on provider failed: %s", error)
        detail = f"The provider at {settings.OIDC_ISSUER} gave no usable answer. The server's log says why."
        raise Problem(502, "sign_on_failed", detail) from None
