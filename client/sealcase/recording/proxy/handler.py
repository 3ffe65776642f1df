"""Serves one connection to the proxy: routes each request, and has the session decide it."""

import re
import socket
from contextlib import suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler
from typing import Any

from msgspec.structs import replace

from sealcase.errors import FormatError, SealcaseError, UsageError
from sealcase.recording.calls import ABANDONED, JSON_HEADERS, TOOL, UNREACHABLE, Headers, Reply, Request, header
from sealcase.recording.live_routes import live_route
from sealcase.recording.loose_json import at, dumps, loads, text_of
from sealcase.recording.origins import Origin, origin_of
from sealcase.recording.providers import error_reply, is_model_call, provider_at, provider_of_api
from sealcase.recording.providers.code_assist import unwrapped, wrapped
from sealcase.recording.proxy.codings import Decoder
from sealcase.recording.proxy.downstream import Downstream, end_to_end
from sealcase.recording.proxy.relay import relay_live, relay_recorded, tunnel
from sealcase.recording.proxy.session import Session
from sealcase.recording.replay.replayer import Refuse, Serve
from sealcase.recording.storage.masking import without_keys
from sealcase.recording.variables import CONTROL, Route, route_to

_ROUTED = re.compile(r"/([^/?]*)/*(.*)", re.DOTALL)
_WHOLE_ADDRESS = re.compile(r"(https?://[^/?]+)(.*)", re.DOTALL)


class Handler(BaseHTTPRequestHandler):
    """Answers each request on a connection, from the moment that it is made until the connection ends.

    `origin` is the server that the client believes it talks to, if any. With `once`, only one request is answered.
    """

    protocol_version = "HTTP/1.1"

    def __init__(
        self, connection: socket.socket, session: Session, origin: Origin | None = None, *, once: bool = False
    ) -> None:
        self.asked_to_connect: Origin | None = None
        """The server for which the client has asked with CONNECT. It still waits for the answer."""
        self._session = session
        self._origin = origin
        self._once = once
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since standard error belongs to the command."""

    def handle(self) -> None:
        if self._once:
            self.close_connection = True
            self.handle_one_request()
        else:
            super().handle()

    def do_CONNECT(self) -> None:
        self.close_connection = True
        if self._origin is None and self._session.traffic.scope:
            self.asked_to_connect = origin_of(f"https://{self.path}")
        if self.asked_to_connect is None:
            self.send_error(400)

    def _handle(self) -> None:
        name, route, target = self._routed()
        provider = route.provider.name if route else ""
        headers = tuple(self.headers.items())
        self._client = client = Downstream(
            self.connection,
            self._session.closing,
            http_1_0=self.request_version < "HTTP/1.1",
            head=self.command == "HEAD",
        )
        try:
            content = client.read_body(self.rfile, headers)
            if name == CONTROL:
                client.send(self._control(target, content))
            elif route is None:
                known = ", ".join(f"/{name}" for name in self._session.routes)
                client.send(error_reply(provider, f"the recording proxy serves only {known}", 404))
            elif self._is_only_passing(route):
                self._pass_on(route, target, headers, content)
            elif "websocket" in header(headers, "upgrade").lower():
                self._upgrade(route, target, headers)
            else:
                self._call(route, target, headers, content)
        except OSError:
            self.close_connection = True
        except Exception as error:
            # Whatever it was, this call is not in the recording, and neither a seal nor a report may hide that.
            message = str(error) if isinstance(error, SealcaseError) else f"the proxy failed: {type(error).__name__}"
            self._session.fault(f"{self.command} {provider} {target.partition('?')[0][:200]}", message)
            self.close_connection = True
            if not client.begun:
                with suppress(OSError):
                    client.send(error_reply(provider, message))
        if not client.reusable:
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_PROPFIND = _handle

    def _routed(self) -> tuple[str, Route | None, str]:
        """Returns the name of the request's route, the route itself, and the target below it."""
        origin, path = self._origin, self.path
        whole_address = _WHOLE_ADDRESS.fullmatch(path)
        if whole_address and self._session.traffic.scope:
            # So a client asks its HTTP proxy, even for one of the proxy's own routes.
            origin, path = origin_of(whole_address[1]), whole_address[2] or "/"
            if self._origin is None and origin == Origin("http", *self.connection.getsockname()[:2]):
                origin = None
        if origin:
            self._session.traffic.note_request(origin)
            return "", route_to(origin, provider_at(origin) or provider_of_api(path.partition("?")[0])), path
        name, target = _split_path(path)
        return name, self._session.routes.get(name), target

    def _is_only_passing(self, route: Route) -> bool:
        """Tells whether a client asks us, as its HTTP proxy, for a server that is not recorded."""
        origin = route.origin
        return route.is_whole_server and self._origin is None and not self._session.traffic.opens(origin)

    def _pass_on(self, route: Route, target: str, headers: Headers, content: bytes) -> None:
        """Sends a request on unrecorded, as the last of its connection, since the next may be for another server."""
        self._session.traffic.note_tunnel(route.origin)
        kept = ("accept-encoding", "host", "upgrade")
        sent = (*end_to_end(headers), *((name, value) for name, value in headers if name.lower() in kept))
        sent += (("Connection", "Upgrade" if header(headers, "upgrade") else "close"),)
        if content:
            sent += (("Content-Length", str(len(content))),)
        self._hand_over(route, target, sent, content)

    def _call(self, route: Route, target: str, headers: Headers, content: bytes) -> None:
        """Answers a request from the recording, with a refusal, or live."""
        session = self._session
        origin = route.upstream if route.is_whole_server else ""
        request = Request(route.provider.name, self.command, target, headers, content, origin)
        encoding = header(headers, "content-encoding")
        decoder = Decoder(encoding)
        if not decoder.readable:
            problem = f"its body has the encoding {encoding[:20]}, which we can't read"
            if session.replayer:
                raise FormatError(problem)
            session.gap("recording", f"{request.method} {request.path}", f"not recorded: {problem}")
            self._go_live(route, request)
            return
        decoded = replace(request, body=decoder.feed(content))
        is_step = not origin or is_model_call(decoded, route.origin)
        if is_step:
            index, decision = session.begin(unwrapped(decoded), self._client.present)
        else:
            index, decision = session.begin_exchange(replace(decoded, provider=origin))
        if isinstance(decision, Serve):
            relay_recorded(decision.step.reply, self._client, paced=decision.paced, retried=decision.retried)
        elif isinstance(decision, Refuse):
            self._client.send(error_reply(request.provider, decision.message))
        elif is_step:
            if decision.changed:
                request = replace(wrapped(decision.changed), headers=end_to_end(headers, "content-encoding"))
            session.end(index, self._go_live(route, request))
        else:
            session.end_exchange(index, self._go_live(route, request, is_download=True))

    def _go_live(self, route: Route, request: Request, *, is_download: bool = False) -> Reply:
        """Sends a request on with real keys, relays its reply, and returns that as it is to be recorded."""
        session = self._session
        target, headers = request.target, end_to_end(request.headers)
        try:
            if route.is_whole_server and session.replayer:
                route, target = live_route(route.origin, target, session.environ)
                # Only a sandbox keeps this machine's other users from the proxy, and so from spending the key.
                if session.upstreams.is_offline:
                    headers = session.dummies.in_place_of_others(headers, route)
            elif route.is_whole_server:
                headers += _signed_for_one_hop(request.headers)
            headers = tuple((name, session.dummies.swap(value, route)) for name, value in headers)
            target = session.dummies.swap(target, route)
            with session.upstreams.send(route, request.method, target, headers, request.content()) as live:
                reply, problem = relay_live(live, self._client, is_download=is_download)
        except (OSError, HTTPException, UsageError, ValueError) as error:
            return self._unreachable(route, error)
        subject = f"{request.method} {request.origin}{request.path}"
        if problem:
            session.gap("recording", subject, problem)
        # A client that has us for its HTTP proxy comes back with the new address.
        elif reply.status in (301, 302, 303, 307, 308) and not route.is_whole_server:
            session.gap("network", subject, "redirected to an address where nothing is recorded")
        return reply

    def _unreachable(self, route: Route, error: Exception) -> Reply:
        """Tells the client why no reply came, and returns that as it is to be recorded."""
        waited = self._client.waited_ms()
        if not self._client.present():
            return Reply(waited_ms=waited, ending=ABANDONED)
        provider = route.provider.name
        upstream = route.upstream if route.is_whole_server else f"the {provider} upstream"
        if isinstance(error, UsageError):
            reply = error_reply(provider, str(error))
        else:
            # The text of an error about a header or a URL would quote the key.
            reason = str(error) if isinstance(error, OSError) else type(error).__name__
            reply = error_reply(provider, f"no reply from {upstream}: {reason}", 502)
        with suppress(OSError):
            self._client.send(reply)
        return replace(reply, waited_ms=waited, ending=UNREACHABLE)

    def _upgrade(self, route: Route, target: str, headers: Headers) -> None:
        """Passes a WebSocket connection through, and notes it as a gap."""
        # On this answer Codex makes the same calls over HTTP. It names itself in this header.
        if header(headers, "originator") and target.partition("?")[0].endswith("/responses"):
            self._client.send(error_reply(route.provider.name, "a WebSocket can't be recorded; use HTTP", 426))
            return
        if self._session.replayer:
            raise SealcaseError("a WebSocket connection is never recorded, so it can't be replayed")
        subject = f"{route.provider.name} {without_keys(target)}"
        self._session.gap("network", subject, "a WebSocket connection passed through unrecorded")
        headers = (*end_to_end(headers), ("Connection", "Upgrade"), ("Upgrade", header(headers, "upgrade")))
        self._hand_over(route, target, headers, b"")

    def _hand_over(self, route: Route, target: str, headers: Headers, content: bytes) -> None:
        """Sends a request, and leaves the rest of the connection to its client and its server."""
        self.close_connection = True
        try:
            upstream = self._session.upstreams.upgrade(route, self.command, target, headers)
        except (OSError, HTTPException, ValueError) as error:
            self._unreachable(route, error)
            return
        with upstream:
            self._client.begun = True
            upstream.sendall(content)
            tunnel(self.connection, upstream)

    def _control(self, target: str, content: bytes) -> Reply:
        """Answers `@sealcase.tool`, which asks at `/tools/NAME` and, if told to run, reports to `/results/NUMBER`."""
        kind, _, name = target[1:].partition("/")
        session = self._session
        if kind == "tools":
            index, decision = session.begin(Request(TOOL, "CALL", name, (), content), self._client.present)
            if isinstance(decision, Refuse):
                return error_reply(TOOL, decision.message)
            if isinstance(decision, Serve):
                return Reply(status=200, headers=JSON_HEADERS, body=decision.step.reply.body)
            return Reply(status=202, headers=JSON_HEADERS, body=dumps(index))
        if kind == "results" and name.isdecimal():
            status = 200
            unrecordable = at(loads(content), "unrecordable")
            if unrecordable:
                session.gap("recording", f"tool call {int(name) + 1}", text_of(unrecordable)[:500])
                # A replay runs the tool again unless its status is 200.
                status = 501
            session.end_tool(int(name), Reply(status=status, body=content))
            return Reply(status=204)
        if kind == "patterns":
            session.add_patterns([text_of(pattern) for pattern in loads(content)])
            return Reply(status=204)
        return error_reply(TOOL, "no such route", 404)


def _signed_for_one_hop(headers: Headers) -> Headers:
    """Keeps the Host header, which may name another host than the address, and any that Amazon's signature covers."""
    signed = re.search(r"SignedHeaders=([^,]+)", header(headers, "authorization"))
    kept = {"host"}
    if signed:
        kept |= {"accept-encoding"}.intersection(signed[1].split(";"))
    return tuple((name, value) for name, value in headers if name.lower() in kept)


def _split_path(path: str) -> tuple[str, str]:
    """Splits a path into the route's name and the target below it."""
    routed = _ROUTED.fullmatch(path)
    if routed is None:
        return "", "/"
    return routed[1], "/" + routed[2]
