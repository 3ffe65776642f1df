"""Holds the state of one recorded or replayed run, which the proxy's threads share."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from sealcase.errors import SealcaseError
from sealcase.format.predicate import Gap
from sealcase.recording.calls import (
    ABANDONED,
    LIVE,
    RECORDED,
    REFUSED,
    TOOL,
    Parts,
    Recording,
    Reply,
    Request,
    Step,
    Transport,
)
from sealcase.recording.origins import origin_of
from sealcase.recording.providers import error_reply, provider_at
from sealcase.recording.proxy.exchanges import RecordedExchanges, subject_of
from sealcase.recording.proxy.logins import for_dummy_login, is_login
from sealcase.recording.proxy.traffic import Traffic
from sealcase.recording.proxy.upstream import Upstreams
from sealcase.recording.replay.plan import Findings, Replay
from sealcase.recording.replay.replayer import Decision, GoLive, Refuse, Replayer, Serve
from sealcase.recording.storage import credentials
from sealcase.recording.storage.blob import MAX_DIRECT
from sealcase.recording.storage.masking import Masker, keys_in
from sealcase.recording.storage.storing import masked_for_storing
from sealcase.recording.transport import address_settings
from sealcase.recording.variables import DummyKeys, routes
from sealcase.secrets.scanner import Scanner, secret_values

# An agent that retries a miss for ever is stopped after 256 small ones, or fewer large ones.
_REFUSAL_BYTES = 1 << 20
_MAX_REFUSED_BYTES = 256 << 20
_MAX_UNSENT = 10


class Session:
    """Notes each call of a run under one lock, and in a replay has the `Replayer` decide it."""

    def __init__(self, environ: Mapping[str, str], patterns: Sequence[str], replay: Replay | None) -> None:
        self.environ = environ
        self.routes = routes(environ)
        self.traffic = Traffic()
        self.redirected: tuple[str, ...] = ()
        """The base URL variables that lead to the proxy, if the command has it for its HTTP proxy too."""
        self.is_diverted = False
        self.upstreams = Upstreams(environ)
        self.dummies = DummyKeys(environ)
        self.stopped = threading.Event()
        self.closing = threading.Event()
        self._parts = Parts()
        self.replayer = Replayer(replay, self._parts) if replay else None
        self._replayed = replay.recording if replay else Recording()
        self._recorded_exchanges = RecordedExchanges(self._replayed.exchanges, replay.moved if replay else {})
        replayed_calls = (*self._replayed.steps, *self._replayed.tools, *self._replayed.exchanges)
        self._masked_parts = {part for step in replayed_calls for part in step.request.parts()}
        self._patterns = tuple(dict.fromkeys([*self._replayed.patterns, *patterns]))
        self._use_scanner(Scanner(secret_values(environ)))
        self._lock = threading.RLock()
        self._steps: list[Step] = []
        self._tools: list[Step] = []
        self._exchanges: list[Step] = []
        self._sent_keys: set[str] = set()
        self.learnt: dict[str, str] = {}
        """The secrets that only the traffic brought to light, each with the name for its mask."""
        self._gaps: dict[Gap, None] = {}
        # The clock starts on a whole millisecond, so that a step's start is rounded only once.
        self._started_ms, past_ns = divmod(time.time_ns(), 1_000_000)
        self._clock = time.monotonic() - past_ns / 1e9
        self._duration_ms = 0
        self._refused_bytes = 0

    def begin(self, request: Request, present: Callable[[], bool]) -> tuple[int, Decision]:
        """Gives a call its place among the steps or the tool calls, and decides it."""
        # A recorder takes a model call's body apart once the client has its reply, so that nobody waits for that.
        if self.replayer or request.provider == TOOL:
            request = self._split(request)
        with self._lock:
            self._learn_from(request)
            decision = self._decide(request, present)
            step = Step(request=request, reply=Reply(ending=ABANDONED), started_ms=self._milliseconds())
            if isinstance(decision, Serve):
                step = replace(step, reply=decision.step.reply, sent=decision.step.sent, source=RECORDED)
            elif isinstance(decision, Refuse):
                step = replace(step, reply=error_reply(request.provider, decision.message), source=REFUSED)
                self._refused_bytes += _REFUSAL_BYTES + sum(map(len, request.parts()))
                if self._refused_bytes > _MAX_REFUSED_BYTES:
                    self.stopped.set()
            else:
                step = replace(step, sent=decision.changed)
            if request.provider == TOOL:
                self._tools.append(replace(step, spans=(len(self._steps), len(self._steps))))
                return len(self._tools) - 1, decision
            self._steps.append(step)
            return len(self._steps) - 1, decision

    def end(self, index: int, reply: Reply) -> None:
        """Notes a live call's reply."""
        request = self._split(self._steps[index].request)
        with self._lock:
            step = replace(self._steps[index], request=request, reply=reply)
            self._steps[index] = step
            self._learn(credentials.in_headers(reply.headers))
            if self.replayer:
                self.replayer.note_live_reply(index + 1, step, self._masker.text)

    def begin_exchange(self, request: Request) -> tuple[int, Decision]:
        """Does as `begin`, for a request that is no model call. In a replay, it never goes live."""
        found = credentials.in_request(request)
        if is_login(request):
            request = replace(request, body=b"")
        request = self._split(request)
        with self._lock:
            self._learn(found)
            self._learn_from(request)
            decision = self._decide_exchange(request)
            if isinstance(decision, Refuse):
                return -1, decision
            step = Step(request=request, reply=Reply(ending=ABANDONED), started_ms=self._milliseconds())
            if isinstance(decision, Serve):
                step = replace(step, reply=decision.step.reply, source=RECORDED)
            self._exchanges.append(step)
            return len(self._exchanges) - 1, decision

    def end_exchange(self, index: int, reply: Reply) -> None:
        found = credentials.in_headers(reply.headers) | credentials.in_reply(reply)
        with self._lock:
            self._exchanges[index] = replace(self._exchanges[index], reply=reply)
            self._learn(found)

    def end_tool(self, index: int, reply: Reply) -> None:
        """Notes the outcome of a tool that really ran."""
        with self._lock:
            step = self._tools[index]
            if step.source == LIVE:
                reply = replace(reply, waited_ms=self._milliseconds() - step.started_ms)
                self._tools[index] = replace(step, reply=reply, spans=(step.spans[0], len(self._steps)))

    def add_patterns(self, patterns: Sequence[str]) -> None:
        with self._lock:
            merged = tuple(dict.fromkeys([*self._patterns, *patterns]))
            # This raises for an unusable pattern, which then must not be kept.
            self._masker = Masker(self._scanner, merged)
            self._patterns = merged

    def gap(self, kind: str, subject: str, message: str) -> None:
        with self._lock:
            self._gaps[Gap(kind, subject, message)] = None

    def fault(self, subject: str, message: str) -> None:
        """Notes a call that could be neither recorded nor replayed."""
        with self._lock:
            subject = self._scanner.mask_text(subject)
            message = self._scanner.mask_text(message)
            self.gap("recording", subject, message)
            if self.replayer:
                self.replayer.miss(subject, message)

    def stop_clock(self) -> None:
        self._duration_ms = self._milliseconds()

    def findings(self) -> Findings:
        with self._lock:
            if self.replayer is None:
                return Findings(live_calls=len(self._steps))
            findings = self.replayer.findings()
            exchanges = self._recorded_exchanges
            if findings.faithful and not self.replayer.fork:
                unsent = tuple(cause for request, cause in exchanges.unsent() if self._must_repeat(request))
                findings = replace(findings, causes=unsent[:_MAX_UNSENT])
            return replace(findings, masked=tuple(sorted({*findings.masked, *exchanges.masked})))

    def recorded_origins(self) -> set[str]:
        """Returns the servers whose traffic is kept. A loopback service that was never asked for a model is not one."""
        with self._lock:
            origins = {step.request.origin for step in self._steps}
            for text in {exchange.request.origin for exchange in self._exchanges}:
                origin = origin_of(text)
                if origin and self.traffic.scope and self.traffic.scope.opens(origin):
                    origins.add(text)
            return origins

    def recording(self, scanner: Scanner | None) -> Recording:
        """Gives the run's calls, masked with all that this session and `scanner` know."""
        with self._lock:
            known = (scanner or self._scanner).knowing(self._scanner.values).knowing(self.dummies.issued)
            # A replay finds the account by its mask, which must not be named after the file that holds it too.
            accounts = {value: name for value, name in self.learnt.items() if name == credentials.ACCOUNT_NAME}
            if accounts:
                known = Scanner({**known.values, **accounts}, known.public)
            origins = self.recorded_origins()
            exchanges = tuple(exchange for exchange in self._exchanges if exchange.request.origin in origins)
            raw = Recording(
                steps=tuple(replace(step, request=self._split(step.request)) for step in self._steps),
                tools=tuple(self._tools),
                exchanges=exchanges,
                transport=self._transport(origins, exchanges),
                started_ms=self._started_ms,
                duration_ms=self._duration_ms,
                utc_offset=time.localtime(self._started_ms / 1000).tm_gmtoff,
                patterns=self._patterns,
                gaps=(*self._gaps, *self.traffic.gaps()),
            )
            if self.replayer and self.replayer.fork:
                fork = self.replayer.fork
                raw = replace(raw, forked_at=fork.at, changes=tuple(change.typed for change in fork.changes))
        return masked_for_storing(raw, known)

    def _transport(self, origins: set[str], exchanges: tuple[Step, ...]) -> Transport | None:
        scope = self.traffic.scope
        if self.replayer or scope is None:
            return self._replayed.transport
        settings = address_settings((*self._steps, *exchanges), self.environ)
        keys = [name for name, value in self.environ.items() if value.strip() in self._sent_keys]
        # Amazon's clients send a signature, and never the key itself.
        if "AWS_ACCESS_KEY_ID" in keys:
            keys.append("AWS_SECRET_ACCESS_KEY")
        return Transport(
            redirected=self.redirected,
            named_hosts=scope.named,
            configured_hosts=scope.configured,
            is_diverted=self.is_diverted,
            direct=self.traffic.direct(origins)[:MAX_DIRECT],
            settings={name: value for name, value in settings.items() if name not in self.redirected},
            keys=tuple(keys),
        )

    def _learn_from(self, request: Request) -> None:
        keys = keys_in(request.target, request.headers)
        self._sent_keys.update(keys)
        self._learn(keys | credentials.in_headers(request.headers))

    def _learn(self, values: dict[str, str]) -> None:
        self.learnt = values | self.learnt
        scanner = self._scanner.knowing(values | self.dummies.issued)
        if scanner is not self._scanner:
            self._use_scanner(scanner)

    def _must_repeat(self, request: Request) -> bool:
        """Tells whether a request is the run's own work, which a rerun must repeat, and not an agent's side talk."""
        origin = origin_of(request.origin)
        scope = self.traffic.scope
        if origin is None or scope is None or is_login(request):
            return False
        # A gateway or a local server may offer a model through an API that we don't know.
        return origin.matches(scope.named) or (request.method == "POST" and provider_at(origin) is None)

    def _decide_exchange(self, request: Request) -> Decision:
        if self.replayer is None:
            return GoLive()
        masked = self._masker_for_matching.request(request, self._masked_parts)
        exchanges = self._recorded_exchanges
        must_repeat = self._must_repeat(request)
        step = exchanges.same(masked, self.replayer.excuses())
        if step is None and not must_repeat:
            step = exchanges.similar(masked)
        if step:
            return Serve(replace(step, reply=for_dummy_login(step.reply, request)))
        # Once a model has answered live, the run is no longer expected to keep to the recording.
        if must_repeat and not self.replayer.findings().live_calls:
            return self.replayer.miss(subject_of(masked), exchanges.why_not(masked))
        if must_repeat:
            self.gap("network", subject_of(masked), "It is not in the recording, and only model calls go live.")
        return Refuse("the recording doesn't hold this request")

    def _split(self, request: Request) -> Request:
        if isinstance(request.body, bytes):
            return replace(request, body=self._parts.split(request.body))
        return request

    def _decide(self, request: Request, present: Callable[[], bool]) -> Decision:
        if self.replayer is None:
            return GoLive()
        try:
            masked = self._masker_for_matching.request(request, self._masked_parts)
        except SealcaseError as error:
            return self.replayer.miss(f"{request.method} {request.provider}", str(error))
        if request.provider == TOOL:
            return self.replayer.decide_tool(masked)
        decision = self.replayer.decide(request, masked, present)
        if self.replayer.stopped:
            self.stopped.set()
        return decision

    def _use_scanner(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._masker = Masker(scanner, self._patterns)
        # Patterns that were added since would mask what the recording holds in the clear.
        self._masker_for_matching = Masker(scanner, self._replayed.patterns)

    def _milliseconds(self) -> int:
        return int((time.monotonic() - self._clock) * 1000)
