"""Defines what Sealcase must know of a model provider."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from sealcase.recording.loose_json import Object
from sealcase.recording.origins import Origin
from sealcase.recording.providers.dialect import Dialect


class Provider(ABC):
    """Holds all that is particular to one provider.

    Gateways mix providers' habits, so the names of keys, headers and opaque values apply to every call.
    """

    name: str
    """Names the provider's route at the proxy, and is stored with each step."""
    address: str
    """Gets the calls when no variable names another upstream."""
    hosts: tuple[str, ...] = ()
    """Globs for the hosts that are the provider's alone. They are opened, and may be sent its key."""
    tenant_hosts: tuple[str, ...] = ()
    """Globs for the hosts that its customers get. They are opened too, but anyone may own one."""
    version = ""
    """The part of a path that the provider's clients expect in their base URL."""
    base_variables: tuple[str, ...]
    may_preset_base = True
    """Whether its clients behave the same when a base URL variable is set for them."""
    key_variables: tuple[str, ...]
    """The usual one comes first."""
    dialects: tuple[Dialect, ...] = ()
    client_class = ("", "")
    """The module and the name of its Python clients' base class, whose instances `sealcase.record()` redirects."""

    key_headers: tuple[str, ...] = ()
    """In lower case. Any other header whose name looks secret is taken for a key too."""
    key_parameters: tuple[str, ...] = ()
    kept_request_headers: tuple[str, ...] = ()
    """Regular expressions for the headers that are stored, beside the standard ones."""
    kept_reply_headers: tuple[str, ...] = ()
    opaque_keys: tuple[str, ...] = ()
    """Keys of base64 values, such as signatures, which masking would break."""
    binary_holders: tuple[str, ...] = ()
    """The objects whose `data` is such a value, each by its key, or by `=` and its `type`."""

    copied_endpoints: tuple[str, ...] = ()
    """Paths below `version` that other servers offer too. A posted call to one is this provider's on any host."""

    def has_key(self, environ: Mapping[str, str]) -> bool:
        return any(map(environ.get, self.key_variables))

    def owns(self, origin: Origin) -> bool:
        """Tells whether a server can only be the provider's own, and so may be sent its key."""
        return origin.matches(self.hosts) and (origin.scheme, origin.port) == ("https", 443)

    @abstractmethod
    def error_body(self, status: int, message: str) -> Object:
        """Builds an error in the shape that the provider's clients read."""

    def client_settings(self, client: Any) -> Any:
        """Finds the object that holds a Python client's `base_url`."""
        return client

    def serves(self, host: str, path: str) -> bool:
        """Tells whether a posted call to this address is the provider's."""
        return host == urlsplit(self.address).hostname

    def infer_call(self, body: Object, reply: Object, stream_start: str) -> tuple[str, Object] | None:
        """Recognises a call that was posted without an address, and returns its target and the body to store."""
        return None
