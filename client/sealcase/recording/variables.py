"""Reads the variables by which clients find their provider, and makes those that point them at the proxy."""

import secrets
from collections.abc import Collection, Mapping
from typing import Final
from urllib.parse import urlsplit

from msgspec import Struct

from sealcase.errors import UsageError
from sealcase.recording.calls import Headers
from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.providers import ALL_PROVIDERS, PROVIDERS, provider_at
from sealcase.recording.providers.provider import Provider

PROXY_VARIABLE: Final = "SEALCASE_RECORDING_PROXY"
"""Tells `sealcase.record()` and `@sealcase.tool` where the proxy of the run around them listens."""
REPLAY_VARIABLE: Final = "SEALCASE_REPLAYING"
"""Set when that proxy answers from a recording."""
CONTROL: Final = "sealcase"
"""The route at which those two talk to the proxy."""

_USER_PROXY_VARIABLES = ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
_KEY_OWNERS = {name: provider for provider in ALL_PROVIDERS for name in provider.key_variables}
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


class Route(Struct, frozen=True):
    """Sends the requests below `/name` to `upstream`."""

    name: str
    provider: Provider
    upstream: str
    variables: tuple[str, ...]
    is_whole_server: bool = False
    """Its upstream is an origin, to which a request's target goes as it is."""

    @property
    def origin(self) -> Origin:
        origin = origin_of(self.upstream)
        assert origin, "an upstream is checked when its route is made"
        return origin

    @property
    def owner(self) -> Provider | None:
        """The provider at whose host the upstream lies."""
        return provider_at(self.origin)

    @property
    def is_providers_own(self) -> bool:
        return self.owner is self.provider

    def base_url(self, port: int) -> str:
        return f"http://127.0.0.1:{port}/{self.name}{self.provider.version}"


def route_to(origin: Origin, provider: Provider) -> Route:
    """Makes the route for a client that asks for a server by its own address."""
    return Route(str(origin), provider, str(origin), (), is_whole_server=True)


def routes(environ: Mapping[str, str]) -> dict[str, Route]:
    """Makes a route for each upstream. Two of one provider get a route each, so no key goes to the other's host."""
    found = {}
    for provider in PROVIDERS:
        given = {name: _base_url(name, environ[name]) for name in provider.base_variables if environ.get(name)}
        fallback = next(iter(given.values()), provider.address + provider.version)
        by_upstream: dict[str, list[str]] = {}
        for variable in provider.base_variables:
            by_upstream.setdefault(given.get(variable, fallback), []).append(variable)
        for number, (upstream, variables) in enumerate(by_upstream.items(), 1):
            name = provider.name if number == 1 else f"{provider.name}-{number}"
            found[name] = Route(name, provider, upstream, tuple(variables))
    return found


def to_redirect(environ: Mapping[str, str], settings: Collection[str], *, is_traced: bool) -> list[str]:
    """Chooses the base URL variables that are to lead to the proxy, where it is the command's HTTP proxy too.

    Setting one that the user didn't can change what an agent does. `settings` names those that give a model's address.
    """
    chosen = []
    for provider in PROVIDERS:
        given = [name for name in provider.base_variables if environ.get(name)]
        if given:
            # Vercel's client adds the version to its provider's own address, and to no other.
            is_default = all(environ[name].strip().rstrip("/") == provider.address for name in given)
            chosen += [] if is_default and is_traced else given
        # Without a tracer, nothing else reaches a client that ignores proxies.
        elif not is_traced and not settings and provider.may_preset_base:
            chosen += provider.base_variables
    return chosen


def pointing_at(
    port: int, routes: Mapping[str, Route], environ: Mapping[str, str], only: Collection[str] | None = None
) -> dict[str, str]:
    """Makes the variables that send a command's model calls to the proxy at `port`: all, or `only` some."""
    variables = {name: route.base_url(port) for route in routes.values() for name in route.variables}
    if only is not None:
        variables = {name: value for name, value in variables.items() if name in only}
    variables[PROXY_VARIABLE] = f"http://127.0.0.1:{port}/{CONTROL}"
    # Clients would otherwise ask the user's own proxy for our loopback address.
    exempt = environ.get("no_proxy") or environ.get("NO_PROXY")
    if any(map(environ.get, _USER_PROXY_VARIABLES)) and exempt != "*":
        variables["no_proxy"] = variables["NO_PROXY"] = ",".join(filter(None, [exempt, "127.0.0.1"]))
    return variables


class DummyKeys:
    """Makes keys for a command that must not hold real ones, and puts the real ones back in a live call.

    They can't be guessed, so another user of this machine can't spend the real key through the proxy's port.
    """

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._stem = f"sealcase-dummy-{secrets.token_hex(12)}"
        self.issued: dict[str, str] = {}
        """Each dummy key, and its variable."""

    def issue(self, names: Collection[str] | None, sent: Collection[str] = ()) -> dict[str, str]:
        """Makes a dummy for those of `names` that hold an API key, or else for each provider's usual variable.

        `sent` names further variables that the recorded run used as keys.
        """
        if names is None:
            names = [provider.key_variables[0] for provider in PROVIDERS]
        wanted = [name for name in names if _is_api_key(name) or name in sent]
        dummies = {name: f"{self._stem}-{name.encode(errors='replace').hex()}-0" for name in wanted}
        # A new dictionary, since the proxy's threads may be reading the old one.
        self.issued = self.issued | {dummy: name for name, dummy in dummies.items()}
        return dummies

    def swap(self, text: str, route: Route) -> str:
        """Puts real keys in `text`. Raises `UsageError` if the provider's own address would get a dummy."""
        if self._stem not in text:
            return text
        for dummy, name in self.issued.items():
            if dummy in text:
                text = text.replace(dummy, (self._real_key(name, route) or dummy).strip())
        return text

    def in_place_of_others(self, headers: Headers, route: Route) -> Headers:
        """Puts a dummy of ours where a client sent one from its copy of a settings file, so that `swap` finds it."""
        names = [name for name in route.provider.key_variables if self._environ.get(name)]
        if not names:
            return headers
        dummy = self.issue(names[:1])[names[0]]
        swapped = []
        for name, value in headers:
            if name.lower() in _KEY_HEADERS and self._stem not in value:
                value = f"Bearer {dummy}" if name.lower() == "authorization" else dummy
            swapped.append((name, value))
        return tuple(swapped)

    def _real_key(self, name: str, route: Route) -> str | None:
        names = list(route.provider.key_variables)
        # A provider's key goes to that provider alone, and any other key only to an upstream that the user set.
        if name in _KEY_OWNERS:
            may_go = _KEY_OWNERS[name] in (route.provider, route.owner)
        else:
            may_go = _is_api_key(name) and not route.is_providers_own
        if may_go:
            names.insert(0, name)
        key = next(filter(None, map(self._environ.get, names)), None)
        if key is None and route.is_providers_own:
            raise missing_key(route.provider)
        return key


def require_keys(providers: Collection[str], environ: Mapping[str, str]) -> None:
    """Raises `UsageError` if none of these providers could take a live call."""
    used = [route for route in routes(environ).values() if route.provider.name in providers]
    # An upstream of the user's own may need no key.
    if used and all(route.is_providers_own and not route.provider.has_key(environ) for route in used):
        raise missing_key(used[0].provider)


def missing_key(provider: Provider) -> UsageError:
    return UsageError(f"a live call to {provider.name} needs your key; set {provider.key_variables[0]}")


def _is_api_key(name: str) -> bool:
    return name in _KEY_OWNERS or name.endswith("_API_KEY")


def _base_url(name: str, value: str) -> str:
    try:
        address = urlsplit(value.strip())
        if origin_of(value) and address.port != 0:
            return value.strip().rstrip("/")
    except ValueError:
        pass
    raise UsageError(f"{name} must be an http:// or https:// address; correct it or unset it")
