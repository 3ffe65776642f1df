"""Decides where a replay's or a fork's live call goes, when its client asked for a server by its own address.

The sealed code may be a stranger's, and so may the address. It is followed only to a provider's own host, or to one
that this machine's user configured.
"""

import re
from collections.abc import Mapping, Sequence

from sealcase.errors import UsageError
from sealcase.recording.calls import Step
from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.providers import PROVIDERS, provider_at, provider_of_api
from sealcase.recording.providers.hosted import Hosted
from sealcase.recording.scope import users_addresses
from sealcase.recording.variables import Route, missing_key, require_keys, route_to, routes

_KEYLESS = Hosted("the server", "")
# The part of a path that follows a base URL.
_BELOW_BASE = re.compile(
    r"/(?:chat/completions|completions|responses|embeddings)\b.*|/v1(?:beta|alpha)?/(?:messages|models/).*"
)


def live_route(origin: Origin, target: str, environ: Mapping[str, str]) -> tuple[Route, str]:
    """Returns the route and the target for a live call, or raises `UsageError` if it may go nowhere."""
    set_by_user = [route for route in routes(environ).values() if any(map(environ.get, route.variables))]
    owner = provider_at(origin)
    for route in set_by_user:
        if route.origin == origin:
            return route_to(origin, route.provider), target
    setting = users_addresses(environ).get(origin)
    if setting:
        named = (provider for provider in PROVIDERS if setting.startswith(provider.name.upper()))
        return route_to(origin, owner or next(named, _KEYLESS)), target
    # The user's base URL stands for its provider's own address, and for any server that we don't know.
    speaks = owner or provider_of_api(target.partition("?")[0])
    tail = _BELOW_BASE.search(target)
    for route in set_by_user:
        if route.provider is speaks and tail:
            return route, route.provider.version + tail[0]
    if owner and owner.owns(origin):
        if not owner.key_variables:
            raise UsageError(f"a live call to {owner.name} needs a login, and a fork or a replay can use only a key")
        return route_to(origin, owner), target
    advice = "the variable that your client reads for its address"
    if speaks and speaks.base_variables:
        advice = speaks.base_variables[0]
    raise UsageError(f"a live call goes only where you point it, and the sealed run chose {origin}; set {advice}")


def require_live_routes(steps: Sequence[Step], environ: Mapping[str, str]) -> None:
    """Raises `UsageError` if none of these calls could go live."""
    if not all(step.request.origin for step in steps):
        require_keys({step.request.provider for step in steps}, environ)
        return
    problem = None
    for text, target in dict.fromkeys((step.request.origin, step.request.target) for step in steps):
        origin = origin_of(text)
        assert origin, "a recording's origins are checked when it is read"
        try:
            route, _ = live_route(origin, target, environ)
            if route.is_providers_own and not route.provider.has_key(environ):
                raise missing_key(route.provider)
            return
        except UsageError as error:
            problem = problem or error
    if problem:
        raise problem
