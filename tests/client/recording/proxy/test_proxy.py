import gzip
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest
import zstandard

from sealcase.errors import UsageError
from sealcase.recording.display.view import view_steps
from sealcase.recording.proxy.codings import MAX_BODY
from sealcase.recording.proxy.relay import tunnel
from sealcase.recording.proxy.server import Proxy
from tests.client.raw_server import make_tls
from tests.client.recording.standin import KEY, Raw, Say, StandIn, environ_for, stream
from tests.client.recording.wire import APIS, CHAT, call, chat, conversation, send, stored
from tests.services.processes import wait_for

EVENT = b'data: {"choices":[{"index":0,"delta":{"content":"hi"}}]}\n\n'
DONE = b"data: [DONE]\n\n"


def test_a_stream_that_the_client_closes_at_done_is_kept_as_complete(provider, start):
    provider.script = lambda _: stream(EVENT + DONE, 5)
    proxy, port = start()
    connection = send(port, CHAT, chat("a", stream=True))
    assert connection.getresponse().read1() == EVENT + DONE
    connection.close()
    reply = stored(proxy).steps[0].reply
    assert (reply.body, reply.ending) == (EVENT + DONE, "complete")


@pytest.mark.parametrize("paced", [False, True])
def test_a_character_split_across_chunks_survives(provider, start, record, paced):
    whole = EVENT.replace(b"hi", "🦭".encode()) + DONE
    middle = whole.index(b"\xf0") + 2
    provider.script = lambda _: stream(whole[:middle], 0.02, whole[middle:])
    recording = record(CHAT, chat("a"))
    assert [size for _, size in recording.steps[0].reply.chunks] == [middle, len(whole) - middle]
    assert call(start(recording, paced=paced)[1], CHAT, chat("a")).body == whole


def test_crlf_events_reach_the_client_before_the_stream_ends(provider, start):
    seen = threading.Event()
    provider.script = lambda _: stream(b"data: {}\r\n\r\n", seen.wait, b"data: {}\r\n\r\n")
    response = send(start()[1], "/gemini/v1/models/m:streamGenerateContent?alt=sse", {}).getresponse()
    assert response.read1() == b"data: {}\r\n\r\n"
    seen.set()
    assert response.read() == b"data: {}\r\n\r\n"


@pytest.mark.parametrize(("name", "squeeze"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_decompressed_reply_loses_its_encoding_header(provider, start, name, squeeze):
    provider.script = lambda _: Raw([squeeze(b'{"a":'), squeeze(b" 1}")], headers={"content-encoding": name})
    proxy, port = start()
    live = call(port, CHAT, chat("a"))
    for got in (live, call(start(stored(proxy))[1], CHAT, chat("a"))):
        assert (got.body, got.headers.get("content-encoding")) == (b'{"a": 1}', None)


def test_a_zstd_request_is_forwarded_as_sent_and_matched_by_its_meaning(provider, start):
    provider.script = lambda _: Raw([b"{}"])
    squeezed = zstandard.compress(json.dumps(chat("a")).encode())
    proxy, port = start()
    call(port, CHAT, squeezed, {"content-encoding": "zstd"})
    assert (provider.calls[0].content, provider.calls[0].headers["content-encoding"]) == (squeezed, "zstd")
    assert call(start(stored(proxy))[1], CHAT, chat("a")).status == 200


def test_a_request_that_unpacks_without_bound_is_refused_and_is_a_gap(provider, start, monkeypatch):
    monkeypatch.setattr("sealcase.recording.proxy.codings.MAX_BODY", 1 << 20)
    proxy, port = start()
    got = call(port, CHAT, zstandard.compress(bytes(1 << 22)), {"content-encoding": "zstd"})
    assert (got.status, provider.calls) == (400, [])
    assert "past the limit" in stored(proxy).gaps[0].message


def test_a_reply_past_the_limit_is_cut_off_and_is_a_gap(provider, start, monkeypatch):
    monkeypatch.setattr("sealcase.recording.proxy.codings.MAX_BODY", 1 << 20)
    provider.script = lambda _: Raw([bytes(1 << 21)])
    proxy, port = start()
    assert call(port, CHAT, chat("a")).cut
    assert "past the limit" in stored(proxy).gaps[0].message


def test_the_manual_states_the_limit():
    assert f"more than {MAX_BODY >> 20} MiB" in (Path(__file__).parents[4] / "docs/reference/recording.md").read_text()


@pytest.mark.parametrize(("cut", "ending"), [(True, "cut"), (False, "truncated")])
def test_a_stream_without_its_end_is_marked_and_ends_the_same_way_again(provider, start, cut, ending):
    provider.script = lambda _: stream(EVENT, cut=cut)
    proxy, port = start()
    live, recording = call(port, CHAT, chat("a")), stored(proxy)
    again = call(start(recording)[1], CHAT, chat("a"))
    assert recording.steps[0].reply.ending == ending
    assert (live.body, live.cut) == (again.body, again.cut) == (EVENT, cut)


def test_a_client_that_timed_out_times_out_again(provider, start):
    provider.script = lambda _: Raw([b"{}"], wait=3)
    proxy, port = start()
    with pytest.raises(TimeoutError):
        call(port, CHAT, chat("a"), timeout=0.3)
    wait_for(lambda: provider.calls, "the call to arrive")
    recording = stored(proxy)
    assert (recording.steps[0].reply.status, recording.steps[0].reply.ending) == (0, "abandoned")
    with pytest.raises(TimeoutError):
        call(start(recording)[1], CHAT, chat("a"), timeout=0.3)


def test_an_upstream_that_is_down_gives_an_error_that_is_recorded(start):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        proxy, port = start(environ=environ_for(f"http://127.0.0.1:{unlistening.getsockname()[1]}"))
        got = call(port, CHAT, chat("a"))
    assert (got.status, stored(proxy).steps[0].reply.ending) == (502, "unreachable")
    assert b"refused" in got.body


def test_parallel_calls_overlap_and_replay_in_any_order(provider, start):
    together = threading.Barrier(8, timeout=10)
    provider.script = lambda seen: (together.wait(), Say(seen.body["messages"][0]["content"]))[1]
    proxy, port = start()
    with ThreadPoolExecutor(8) as pool:
        live = dict(zip("abcdefgh", pool.map(lambda text: call(port, CHAT, chat(text)), "abcdefgh"), strict=True))
    recording = stored(proxy)
    proxy, port = start(recording)
    for step in reversed(recording.steps):
        text = step.request.json()["messages"][0]["content"]
        assert call(port, CHAT, chat(text)).body == live[text].body
    assert proxy.findings().faithful


def test_a_paced_replay_waits_as_the_provider_did(provider, start, record):
    provider.script = lambda _: stream(EVENT, 0.3, DONE, wait=0.2)
    recording = record(CHAT, chat("a"))
    assert recording.steps[0].reply.waited_ms >= 200
    port, began = start(recording, paced=True)[1], time.monotonic()
    call(port, CHAT, chat("a"))
    assert time.monotonic() - began >= 0.5


@pytest.mark.parametrize("api", APIS)
def test_the_exact_model_version_is_kept(record, api):
    path, bodies = conversation(api, streamed=True)
    assert record(path, *bodies).models == ("m-2026-01-01",)


def test_an_upload_replays_under_another_boundary(provider, start):
    def upload(port, boundary, text):
        body = f"--{boundary}\r\n\r\n{text}\r\n--{boundary}--\r\n".encode()
        return call(port, "/openai/v1/files", body, {"content-type": f"multipart/form-data; boundary={boundary}"})

    provider.script = lambda _: Raw([b"{}"])
    proxy, port = start()
    upload(port, "aaa", "rows")
    port = start(stored(proxy))[1]
    assert [upload(port, "bbb", text).status for text in ("other rows", "rows")] == [400, 200]


def test_a_chunked_request_is_recorded(provider, start):
    proxy, port = start()
    connection = HTTPConnection("127.0.0.1", port)
    content = json.dumps(chat("a")).encode()
    connection.request("POST", CHAT, iter([content[:9], content[9:]]))
    assert b"It is fine" in connection.getresponse().read()
    assert stored(proxy).steps[0].request.json() == chat("a")


def test_a_websocket_passes_through_as_a_gap_and_never_in_a_replay(provider, start):
    upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
    proxy, port = start()
    with send(port, f"/openai/v1/responses?key={KEY}", b"", upgrade, "GET").sock as raw:
        assert raw.recv(999).startswith(b"HTTP/1.1 101")
        raw.sendall(b"ping")
        assert raw.recv(4) == b"PING"
    recording = stored(proxy)
    assert [(gap.kind, gap.subject) for gap in recording.gaps] == [("network", "openai /v1/responses")]
    proxy, port = start(recording)
    assert call(port, "/openai/v1/responses", b"", upgrade, "GET").status == 400
    assert not proxy.findings().faithful
    assert len(provider.calls) == 1


def test_each_base_url_variable_keeps_its_own_upstream(provider, start):
    proxy, port = start(environ={"OPENAI_API_BASE": f"{provider.url}/gateway/"})
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        call(port, proxy.environment(port)[name].partition(str(port))[2] + "/chat/completions", chat("a"))
    assert [seen.path for seen in provider.calls] == ["/v1/chat/completions", "/gateway/chat/completions"]


def test_a_base_url_that_is_no_address_is_named(provider):
    with pytest.raises(UsageError, match="ANTHROPIC_BASE_URL must be"):
        Proxy(provider.environ | {"ANTHROPIC_BASE_URL": "localhost"})


def test_clients_are_told_to_reach_the_proxy_directly(provider, start):
    proxy, port = start(environ={"HTTP_PROXY": provider.url, "NO_PROXY": "example.test"})
    assert proxy.environment(port)["NO_PROXY"] == "example.test,127.0.0.1"


def test_the_users_https_proxy_and_certificates_are_used(start, tmp_path):
    tls, certificate = make_tls(tmp_path)
    asked = []
    with StandIn(tls=tls) as secure, socket.create_server(("127.0.0.1", 0)) as gateway:

        def connect_once():
            with gateway.accept()[0] as client, socket.create_connection(secure.server_address) as server:
                while b"\r\n\r\n" not in b"".join(asked):
                    asked.append(client.recv(999))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                tunnel(client, server)

        threading.Thread(target=connect_once, daemon=True).start()
        assert b"CERTIFICATE_VERIFY_FAILED" in call(start(environ=secure.environ)[1], CHAT, chat("a")).body
        mine = {"HTTPS_PROXY": f"http://u:p@127.0.0.1:{gateway.getsockname()[1]}", "SSL_CERT_FILE": str(certificate)}
        assert call(start(environ=secure.environ | mine)[1], CHAT, chat("a")).status == 200
    assert asked[0].startswith(b"CONNECT 127.0.0.1:%d" % secure.server_port)
    assert b"Proxy-Authorization: Basic dTpw" in b"".join(asked)


def test_streamed_reasoning_comes_back_byte_for_byte_and_is_shown(provider, start, record):
    deltas = [{"reasoning_content": "Two "}, {"reasoning_content": "and two."}, {"content": "Four."}]
    events = [b"data: %b\n\n" % json.dumps({"choices": [{"delta": delta}]}).encode() for delta in deltas]
    provider.script = lambda _: stream(*events, b"data: [DONE]\n\n")
    recording = record(CHAT, chat("a", stream=True))
    assert call(start(recording)[1], CHAT, chat("a", stream=True)).body == b"".join(events) + b"data: [DONE]\n\n"
    assert next(view_steps(recording)).reply.reasoning == "Two and two."


@pytest.mark.parametrize("path", ["/openai/v1/embeddings", "/anthropic/v1/messages/count_tokens"])
def test_another_call_to_a_provider_is_recorded_as_it_is(provider, start, record, path):
    provider.script = lambda _: Raw([b'{"data":  [0.50, 1e-3]}'])
    port = start(record(path, {"input": "a"}))[1]
    assert call(port, path, {"input": "b"}).status == 400
    assert (call(port, path, {"input": "a"}).body, len(provider.calls)) == (b'{"data":  [0.50, 1e-3]}', 1)
