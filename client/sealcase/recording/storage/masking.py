"""Keeps secrets out of a recording. Requests are masked the same way before they are matched, so it still replays."""

import re
from collections.abc import Container, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Final
from urllib.parse import unquote

from msgspec.structs import replace

from sealcase.errors import FormatError, SealcaseError
from sealcase.recording.calls import Headers, Reply, Request, Step
from sealcase.recording.providers import PROVIDERS
from sealcase.recording.rewriting import Leaf, rewrite_json, rewrite_reply, with_body
from sealcase.recording.storage.blob import MAX_PATTERNS
from sealcase.secrets.names import looks_secret
from sealcase.secrets.scanner import Scanner
from sealcase.secrets.values import worth_hiding

if TYPE_CHECKING:
    import regex

MASKED: Final = "[masked]"
PATTERN_SECONDS = 2.0


def _of_any_provider(attribute: str) -> frozenset[str]:
    return frozenset(name for provider in PROVIDERS for name in getattr(provider, attribute))


# Only these headers are stored. Any other may hold a key or a cookie.
_REQUEST_HEADERS = re.compile("|".join(["content-type|user-agent|range", *_of_any_provider("kept_request_headers")]))
_USUAL_REPLY_HEADERS = (
    r"content-(?:type|disposition)|location|retry-after(?:-ms)?|x-should-retry|(?:x-)?request-id"
    r"|x-ratelimit-[a-z-]{1,60}"
    # What the clients of a download or of an API act on.
    r"|content-(?:length|range)|accept-ranges|etag|last-modified|cache-control|vary|link|allow|www-authenticate"
    r"|x-amzn-(?:errortype|requestid)|x-amzn-bedrock-[a-z-]{1,60}|docker-content-digest|x-linked-(?:etag|size)"
    r"|x-repo-commit|x-total-count"
)
_REPLY_HEADERS = re.compile("|".join([_USUAL_REPLY_HEADERS, *_of_any_provider("kept_reply_headers")]))
_KEY_HEADERS = _of_any_provider("key_headers")
_KEY_PARAMETERS = _of_any_provider("key_parameters")
_SECRET_PARAMETER = re.compile(r"(?:api[_-]?)?key|(?:access_)?token|sig(?:nature)?|x-(?:amz|goog)-.*", re.IGNORECASE)
_OPAQUE_KEYS = _of_any_provider("opaque_keys")
_BINARY_HOLDERS = _of_any_provider("binary_holders")
_SIGNER = re.compile(r"^AWS4-\S+ Credential=([^/,\s]+)/")
_BASE64 = re.compile(r"[\w+/=-]+", re.ASCII)
_DATA_URL = re.compile(r"data:[\w/+.-]+;base64,[A-Za-z0-9+/=]+")
MASKS = re.compile(r"(\[secret:[^\]\s]{1,200}\]|\[masked\])")
_REST_OF_KEY = re.compile(rb'[^"\\\n]{0,200}"\s*:')
_HALF_PAIR = re.compile("([\ud800-\udfff]+)")


class Masker:
    """Masks what a scanner knows, and what patterns match. A pattern that is too slow raises `SealcaseError`."""

    def __init__(self, scanner: Scanner, patterns: Sequence[str] = ()) -> None:
        self._scanner = scanner
        self._patterns = compile_patterns(patterns)
        # Every turn repeats the parts of the turn before, and every event of a stream repeats its ids and names.
        self._masked_part = cache(self._part)
        self.text = lru_cache(maxsize=4096)(self._text)

    def step(self, step: Step) -> Step:
        return replace(
            step,
            request=self.request(step.request),
            sent=self.request(step.sent) if step.sent else None,
            reply=self.reply(step.reply),
            model=self.text(step.model),
        )

    def exchange(self, step: Step) -> Step:
        """Masks a request that is no model call. Its reply may be a file, so every other byte of that stays."""
        if step.reply.streamed:
            return self.step(step)
        text = self._scanner.mask(step.reply.body).decode("utf-8", "surrogateescape")
        reply = with_body(step.reply, self._by_patterns(text).encode("utf-8", "surrogateescape"))
        reply = replace(reply, headers=self._headers(reply.headers, _REPLY_HEADERS))
        return replace(step, request=self.request(step.request), reply=reply)

    def request(self, request: Request, clean: Container[bytes] = ()) -> Request:
        """Masks a request. `clean` holds parts that are known to be masked already."""

        def unless_clean(part: bytes) -> bytes:
            return part if part in clean else self._masked_part(part)

        body = request.with_parts(unless_clean if clean else self._masked_part).body
        if not isinstance(body, bytes):
            body = tuple((self.text(name), value) for name, value in body)
        target = self.text(without_keys(request.target))
        return replace(request, target=target, headers=self._headers(request.headers, _REQUEST_HEADERS), body=body)

    def reply(self, reply: Reply) -> Reply:
        masked = rewrite_reply(reply, self._leaf, self._bytes)
        masked = with_body(masked, self._names(masked.body))
        return replace(masked, headers=self._headers(reply.headers, _REPLY_HEADERS))

    def _part(self, part: bytes) -> bytes:
        return self._names(rewrite_json(part, self._leaf, self._bytes))

    def _names(self, data: bytes) -> bytes:
        """Masks what lies outside JSON's strings: an object's keys, and a stream's comments."""
        pieces = []
        done = 0
        for finding in self._scanner.findings(data):
            line = data.rfind(b"\n", 0, finding.start) + 1
            is_key = _REST_OF_KEY.match(data, finding.end)
            if finding.start >= done and (is_key or data.startswith((b":", b"id:", b"event:"), line)):
                pieces += [data[done : finding.start], finding.mask]
                done = finding.end
        return b"".join([*pieces, data[done:]])

    def _leaf(self, text: str, leaf: Leaf) -> str:
        opaque = leaf.key in _OPAQUE_KEYS or (leaf.key == "data" and not _BINARY_HOLDERS.isdisjoint(leaf.path))
        if opaque and _BASE64.fullmatch(text):
            # A key shape inside a signature is chance. A key that only stands under such a name is not.
            findings = self._scanner.findings(text.encode())
            if not any(finding.start == 0 and finding.end == len(text) for finding in findings):
                return text
        if _DATA_URL.fullmatch(text):
            return text
        return self.text(text)

    def _bytes(self, data: bytes) -> bytes:
        text = self._scanner.mask_text(data.decode("utf-8", "surrogateescape"))
        return self._by_patterns(text).encode("utf-8", "surrogateescape")

    def _text(self, text: str) -> str:
        # The scanner encodes its text, which half a surrogate pair would not survive.
        pieces = [text] if text.isascii() else _HALF_PAIR.split(text)
        pieces[::2] = map(self._scanner.mask_text, pieces[::2])
        return self._by_patterns("".join(pieces))

    def _by_patterns(self, text: str) -> str:
        for pattern in self._patterns:
            # An agent sends a masked reply back in its next request, where masking it again must change nothing.
            pieces = MASKS.split(text)
            try:
                pieces[::2] = [pattern.sub(_mask, piece, timeout=PATTERN_SECONDS) for piece in pieces[::2]]
            except TimeoutError:
                raise SealcaseError(
                    f"a mask pattern took over {PATTERN_SECONDS:g} s on one text; simplify it"
                ) from None
            text = "".join(pieces)
        return text

    def _headers(self, headers: Headers, kept: re.Pattern[str]) -> Headers:
        named = [(name.lower(), value) for name, value in headers if kept.fullmatch(name.lower())][:100]
        return tuple((name, re.sub(r"[^ -~]", " ", self.text(without_keys(value)))) for name, value in named)


def compile_patterns(patterns: Sequence[str]) -> "list[regex.Pattern[str]]":
    """Compiles a user's mask patterns, or raises `FormatError`."""
    if not patterns:
        return []
    # A recording brings its patterns to whoever replays it, and only this engine can give up on a slow one.
    # It is slow to import, and most runs have no patterns.
    import regex

    if len(patterns) > MAX_PATTERNS:
        raise FormatError(f"past the limit of {MAX_PATTERNS} patterns", field="patterns", code="invalid_pattern")
    compiled = []
    for index, pattern in enumerate(patterns):
        try:
            if len(pattern) > 1000:
                raise ValueError("it is longer than 1,000 characters")
            _check_repeats(pattern)
            compiled.append(regex.compile(pattern))
        except (regex.error, ValueError, RecursionError, OverflowError) as error:
            problem = f"not a usable regular expression: {error}"
            raise FormatError(problem, field=f"patterns[{index}]", code="invalid_pattern") from None
    return compiled


def keys_in(target: str, headers: Headers) -> dict[str, str]:
    """Finds the credentials that a request carries, each with the name for its mask."""
    # The last word, since a scheme such as `Bearer` may come first.
    values = [value.split()[-1] for name, value in headers if value.strip() and _is_key_header(name)]
    # Amazon's signature comes after the id of its key.
    values += [found for name, value in headers if _is_key_header(name) for found in _SIGNER.findall(value)]
    parameters = [parameter.partition("=") for parameter in target.partition("?")[2].split("&")]
    values += [unquote(value) for name, _, value in parameters if name in _KEY_PARAMETERS]
    # A word such as `not-needed` or `ollama` only stands in for a key.
    likely = [value for value in values if len(value) >= 16 or (len(value) >= 8 and re.search(r"\d", value))]
    return dict.fromkeys(filter(worth_hiding, likely), "API_KEY")


def without_keys(target: str) -> str:
    """Removes from an address the parameters that hold keys or signatures."""
    path, _, query = target.partition("?")
    kept = [item for item in query.split("&") if item and not _is_secret_parameter(unquote(item.partition("=")[0]))]
    if not kept:
        return path
    return f"{path}?{'&'.join(kept)}"


def _is_secret_parameter(name: str) -> bool:
    return name in _KEY_PARAMETERS or _SECRET_PARAMETER.fullmatch(name) is not None


@lru_cache(maxsize=1024)
def _is_key_header(name: str) -> bool:
    lower = name.lower()
    # `Idempotency-Key` and `Sec-WebSocket-Key` are no credentials, and a header of cookies holds more than one value.
    return lower in _KEY_HEADERS or (looks_secret(name) and not re.search("idempotency|websocket|cookie", lower))


def _check_repeats(pattern: str) -> None:
    """Refuses large repeat counts, which the engine unrolls when it compiles, where no time limit applies."""
    unrolled = sum(max(int(count), 1) for count in re.findall(r"\{\s*(\d+)", pattern))
    for count in re.findall(r"\)\s*\{\s*(\d+)", pattern):
        unrolled *= max(int(count), 1)
    if unrolled > 100_000:
        raise ValueError("its repeat counts are too large")


def _mask(match: "regex.Match[str]") -> str:
    return MASKED if match[0] else ""
