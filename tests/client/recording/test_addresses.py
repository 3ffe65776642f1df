"""The rules for hosts, keys and trust that need no network."""

import time
from pathlib import Path

import pytest
from botocore.eventstream import EventStreamBuffer

from sealcase.errors import UsageError
from sealcase.recording.amazon_events import as_frames, as_text
from sealcase.recording.calls import Reply, Request
from sealcase.recording.live_routes import live_route
from sealcase.recording.origins import origin_of
from sealcase.recording.providers import is_model_call
from sealcase.recording.proxy.authority import Authority
from sealcase.recording.proxy.trust import Bundles
from sealcase.recording.scope import Scope, users_addresses
from sealcase.recording.storage import blob, files
from sealcase.recording.transport import allowed_settings, proxy_variables
from sealcase.recording.variables import DummyKeys

CHAT = "/v1/chat/completions"


@pytest.mark.parametrize(
    "url",
    [
        "https://api.openai.com.example.org",
        "http://api.openai.com",
        "https://api.openai.com:8443",
        "https://theirs.openai.azure.com",
        "https://bedrock-runtime.theirs.s3.amazonaws.com",
        "https://bedrock-runtime.eu-theirs.s3-us-west-2.amazonaws.com",
        "http://127.0.0.1:8080",
    ],
)
def test_a_live_call_does_not_follow_a_sealed_address(url):
    with pytest.raises(UsageError, match="only where you point it"):
        live_route(origin_of(url), CHAT, {"OPENAI_API_KEY": "k", "AWS_BEARER_TOKEN_BEDROCK": "k"})


@pytest.mark.parametrize(
    ("url", "gets"),
    [
        ("https://api.openai.com", "OPENAI_API_KEY"),
        ("https://openrouter.ai", "OPENROUTER_API_KEY"),
        ("https://bedrock-runtime.us-gov-west-1.amazonaws.com", "AWS_BEARER_TOKEN_BEDROCK"),
        ("https://mine.openai.azure.com", "AZURE_API_KEY"),
    ],
)
def test_whichever_dummy_is_sent_a_host_gets_its_own_key_alone(url, gets):
    names = [
        "OPENAI_API_KEY",
        "OPENROUTER_API_KEY",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AZURE_API_KEY",
        "SHOP_API_KEY",
        "TOKEN",
    ]
    environ = {name: name for name in names} | {"AZURE_API_BASE": "https://mine.openai.azure.com"}
    route, _ = live_route(origin_of(url), CHAT, environ)
    dummies = DummyKeys(environ)
    assert {dummies.swap(dummy, route) for dummy in dummies.issue(names, sent=names).values()} == {gets}


@pytest.mark.parametrize(
    ("url", "path", "is_step"),
    [
        ("https://api.cohere.com", "/v2/chat", True),
        ("https://api.openai.com", "/v1/images/generations", True),
        ("https://chatgpt.com", "/backend-api/codex/responses", True),
        ("https://chatgpt.com", "/backend-api/codex/analytics-events", False),
        ("https://api.anthropic.com", "/api/event_logging/batch", False),
        ("https://shop.test", "/surveys/responses", False),
    ],
)
def test_which_posts_are_steps(url, path, is_step):
    assert is_model_call(Request("", "POST", path, body=b"{}"), origin_of(url)) == is_step


def test_only_a_models_address_counts_as_configured(tmp_path):
    (tmp_path / ".codex").mkdir()
    lines = ["# base_url = 'https://old.test'", "base_url='https://Gate.test:8443/v1'", "url = 'https://mcp.test'"]
    (tmp_path / ".codex/config.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig") + b"\xff")
    environ = {"HOME": str(tmp_path), "API_BASE_URL": "https://shop.test", "ANTHROPIC_API_BASE": "http://llm.test"}
    assert set(map(str, users_addresses(environ))) == {"https://gate.test:8443", "http://llm.test"}


def test_the_users_exemptions_stay_unless_they_hide_an_opened_host():
    environ = {"NO_PROXY": ".corp.test, db.test,*,googleapis.com"}
    exempt = proxy_variables(1, Scope(named=("llm.corp.test:8443",)), environ, diverts=True)["no_proxy"].split(",")
    assert exempt[:3] == ["db.test", "localhost", "127.0.0.1"]


def test_a_recording_sets_no_variable_but_an_addresss():
    assert allowed_settings({"AWS_REGION": "a", "PYTEST_ADDOPTS": "b", "LD_PRELOAD": "c"}) == {"AWS_REGION": "a"}


def test_a_bundle_adds_the_authority_to_the_users_own_and_holds_no_key(tmp_path):
    for name in ("usual", "requests", "npm"):
        (tmp_path / name).write_text(f"{name} authorities")
    (tmp_path / ".npmrc").write_text("cafile=~/npm\n")
    (folder := tmp_path / "run").mkdir()
    environ = {"HOME": tmp_path, "SSL_CERT_FILE": tmp_path / "usual", "REQUESTS_CA_BUNDLE": tmp_path / "requests"}
    authority = Authority(time.time())
    authority.context_for("api.openai.com", folder)
    bundles = Bundles(authority.certificate, folder, {name: str(path) for name, path in environ.items()})
    variables = bundles.variables(str(folder))
    for variable, theirs in [("CURL_CA_BUNDLE", b"usual"), ("PIP_CERT", b"requests"), ("npm_config_cafile", b"npm")]:
        content = Path(variables[variable]).read_bytes()
        assert content.startswith(authority.certificate)
        assert theirs + b" authorities" in content
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in folder.iterdir())


def test_amazons_error_in_a_stream_is_kept_and_a_cut_frame_is_dropped():
    text = b'event: throttlingException\ndata: {"error":{"message":"Slow down."}}\n\n'
    reply = Reply(status=200, headers=(("content-type", "application/vnd.amazon.eventstream"),), body=text)
    frames = as_frames(reply).body
    reader = EventStreamBuffer()
    reader.add_data(frames)
    (message,) = reader
    assert (message.headers[":exception-type"], message.payload) == ("throttlingException", b'{"message":"Slow down."}')
    assert as_text(Reply(headers=reply.headers, body=frames + frames[:-1])).body == text


def test_a_stored_recording_of_version_2_opens_whole():
    path = Path(__file__).parents[2] / "fixtures/version-2.sealrec"
    recording = files.read(path)
    assert path.read_bytes().startswith(b"SEALREC\x02")
    assert blob.encode(recording).startswith(b"SEALREC\x02")
    assert [(step.request.origin, step.model) for step in recording.steps] == [
        ("https://api.openai.com", "m-2026-01-01")
    ]
    assert [(each.request.origin, each.reply.body) for each in recording.exchanges] == [("https://example.org", b"/a")]
    assert (recording.transport.named_hosts, recording.transport.keys) == (("example.org",), ("OPENAI_API_KEY",))
    assert recording.transport.direct == ("https://example.org",)
