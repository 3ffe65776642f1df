"""Makes the variables that lead a command's HTTP through the proxy, and notes those that its rerun will need."""

import re
import socket
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from sealcase.recording.calls import Step
from sealcase.recording.origins import Origin, is_loopback, origin_of
from sealcase.recording.providers import PROVIDERS_HOSTS
from sealcase.recording.scope import Scope

# A recording may set only these in a rerun, since it is a stranger's data.
_ADDRESS_VARIABLE = re.compile(
    r"[A-Z][A-Z0-9_]*(?:URL|BASE|ENDPOINT|HOST|REGION|REGION_NAME|LOCATION|PROJECT|PROJECT_ID|API_VERSION|DEPLOYMENT"
    r"|DEPLOYMENT_NAME|RESOURCE_NAME|MODEL|MODEL_ID|MODEL_NAME|INDEX|REGISTRY)|AWS_ENDPOINT_URL_[A-Z0-9_]+|URL"
    r"|npm_config_registry"
)
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def proxy_variables(port: int, scope: Scope, environ: Mapping[str, str], *, diverts: bool) -> dict[str, str]:
    """Makes the proxy at `port` a command's HTTP proxy. `diverts` says that loopback reaches it without these."""
    address = f"http://127.0.0.1:{port}"
    variables = {"HTTPS_PROXY": address, "https_proxy": address}
    chosen = [glob.removeprefix("[") for glob in (*scope.named, *scope.configured)]
    hosts = [re.sub(r"\]?:[\d*]+\Z", "", glob) for glob in chosen]
    on_loopback = [host for host in hosts if is_loopback(host) and not diverts]
    # Providers speak TLS, so plain HTTP is left alone unless it may have to be recorded.
    if on_loopback or not all(map(is_loopback, hosts)):
        variables |= {"HTTP_PROXY": address, "http_proxy": address}
    theirs = re.findall(r"[^,\s]+", environ.get("no_proxy") or environ.get("NO_PROXY") or "")
    if "HTTP_PROXY" in variables or not any(map(environ.get, ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"))):
        # The proxy itself obeys the user's list. The command's must not hide a host that is to be recorded.
        theirs = [entry for entry in theirs if not _hides_a_host(entry, hosts)]
    # The run's own servers are out of the proxy's reach in a sandbox.
    own = [host for host in (*_OWN_HOSTS, socket.gethostname()) if host not in on_loopback]
    variables["NO_PROXY"] = variables["no_proxy"] = ",".join(dict.fromkeys([*theirs, *own]))
    return variables


def address_settings(calls: Sequence[Step], environ: Mapping[str, str]) -> dict[str, str]:
    """Finds the variables from which clients built the recorded addresses, such as an endpoint or a region."""
    origins = {origin_of(call.request.origin) for call in calls} - {None}
    urls = {call.request.origin + call.request.target for call in calls if call.request.origin}
    settings = {}
    for name, value in environ.items():
        if value and _ADDRESS_VARIABLE.fullmatch(name):
            origin = origin_of(value)
            is_piece = re.compile(rf"(?<=[/.=]){re.escape(value)}(?![^/.?&:-])").search
            if (origin and _reached(origin, origins) and not re.search("[@?]", value)) or any(map(is_piece, urls)):
                settings[name] = value
    return settings


def allowed_settings(settings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in settings.items() if _ADDRESS_VARIABLE.fullmatch(name)}


def _reached(origin: Origin, origins: set[Origin | None]) -> bool:
    # A client that was told `localhost` is recorded at the address that it found for that.
    return any(
        other == origin or (other.port == origin.port and other.is_loopback and origin.is_loopback)
        for other in filter(None, origins)
    )


def _hides_a_host(entry: str, hosts: Sequence[str]) -> bool:
    """Tells whether an entry of NO_PROXY and the glob of a host that is to be opened may name the same one."""
    domain = "." + entry.lower().lstrip("*.").partition(":")[0]
    if entry == "*":
        return True
    return any(f".{host}".endswith(domain) or fnmatchcase(domain[1:], host) for host in (*hosts, *PROVIDERS_HOSTS))
