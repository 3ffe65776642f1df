"""Each agent at its provider's own address, with a key or a subscription. The provider is a stand-in behind TLS."""

import base64
import json
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest
import zstandard

from tests.client.desk import every_stored_byte
from tests.client.recording.internet import Internet
from tests.client.recording.standin import Raw, render

HOSTS = ("api.openai.com", "auth.openai.com", "chatgpt.com", "api.anthropic.com", "generativelanguage.googleapis.com")
GOOGLE_HOSTS = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com")
REFRESH_TOKEN = "rt_made0up1refresh2token3f9a8b7c6d5e"


def web_token(name, lasts):
    account = {"chatgpt_account_id": "0b9f2c1e-7d3a-4e58-9c61-2f4a8d7e5b30", "chatgpt_plan_type": "plus"}
    claims = {"sub": name, "email": "dev@example.org", "exp": int(time.time()) + lasts}
    parts = ({"alg": "RS256"}, claims | {"https://api.openai.com/auth": account}, f"signed {name}")
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


def as_json(value, status=200):
    return Raw([json.dumps(value).encode()], status)


@pytest.fixture
def provider(scenario, network):
    """The stand-in at every provider's host. Its `side` replies answer the paths that are no model's."""

    def answer(seen):
        path = seen.path.partition("?")[0]
        if seen.headers.get("content-encoding") == "zstd":
            seen = replace(seen, content=zstandard.ZstdDecompressor().decompressobj().decompress(seen.content))
        if path.startswith("/v1internal:") and path.endswith("Content"):
            inner = replace(seen, path=seen.path.replace("/v1internal", "/models/scripted"))
            inner.content = json.dumps(seen.body["request"]).encode()
            reply = render(inner, scenario.model.script(inner), 1)
            events = (piece.removeprefix(b"data: ").strip() for piece in reply.pieces)
            form = b'data: {"response": %b}\r\n\r\n' if "alt=sse" in seen.path else b'{"response": %b}'
            return replace(reply, pieces=[form % event for event in events])
        if path.endswith(("/responses", "/messages", "enerateContent")):
            return render(seen, scenario.model.script(seen), len(secure.calls))
        return as_json(secure.side[path]) if path in secure.side else as_json({}, 404)

    with ExitStack() as stack:
        internet = Internet(network, scenario.folder, stack)
        internet.add_hosts(*HOSTS, *GOOGLE_HOSTS)
        scenario.variables |= internet.trust
        secure = internet.secure
        secure.script, secure.side = answer, {}
        yield secure


def reruns_without(scenario, provider, *secrets):
    scenario.script("echo fixed > NEWS")
    seal = scenario.record()
    assert (scenario.project / "NEWS").exists()
    steps = scenario.json("steps", seal.id)["steps"]
    assert any(step["reply"]["tool_calls"] and step["input_tokens"] for step in steps)
    stored = every_stored_byte(scenario.store)
    assert [secret for secret in secrets if secret.encode() in stored] == []
    calls = len(provider.calls)
    scenario.forget()
    report = scenario.rerun(seal, "--no-diagnose")
    assert report["verdict"] == "reproduced", json.dumps(report, indent=1)
    assert len(provider.calls) == calls
    return {step["provider"] for step in steps}


def without_gateway(scenario):
    config = scenario.home / ".codex/config.toml"
    config.write_text(config.read_text().replace('model_provider = "team"', "").partition("[model_providers")[0])


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_codex_with_a_key_falls_back_from_its_websocket(scenario, provider):
    without_gateway(scenario)
    assert reruns_without(scenario, provider, scenario.agent.key) == {"openai"}


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
@pytest.mark.parametrize("lasts", [3600, -3600], ids=["fresh", "expired"])
def test_codex_with_a_subscription(scenario, provider, lasts):
    without_gateway(scenario)
    old, new = (
        {
            "id_token": web_token(f"id {age}", 3600),
            "access_token": web_token(age, left),
            "refresh_token": REFRESH_TOKEN + age,
        }
        for age, left in (("old", lasts), ("new", 3600))
    )
    tokens = old | {"account_id": "0b9f2c1e-7d3a-4e58-9c61-2f4a8d7e5b30"}
    login = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens, "last_refresh": time.strftime("%FT%TZ")}
    scenario.put_home(".codex/auth.json", json.dumps(login, indent=2))
    provider.side["/oauth/token"] = new
    routing = {"workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}
    provider.side["/backend-api/wham/accounts/check"] = {"accounts": [{"id": tokens["account_id"], **routing}]}
    assert reruns_without(scenario, provider, *old.values(), *new.values()) == {"chatgpt"}
    assert ("/oauth/token" in [seen.path for seen in provider.calls]) == (lasts < 0)


@pytest.mark.parametrize("agent", ["gemini"], indirect=True)
def test_gemini_with_a_google_login(scenario, provider):
    (scenario.home / ".gemini/.env").unlink()
    settings = scenario.home / ".gemini/settings.json"
    settings.write_text(settings.read_text().replace("gemini-api-key", "oauth-personal"))
    tokens = {"access_token": "ya29.made0up1access9f8e7d6c", "refresh_token": REFRESH_TOKEN}
    tokens["id_token"] = web_token("id", 3600)
    scope = "https://www.googleapis.com/auth/cloud-platform openid"
    login = tokens | {"scope": scope, "token_type": "Bearer", "expiry_date": int(time.time() + 900) * 1000}
    scenario.put_home(".gemini/oauth_creds.json", json.dumps(login, indent=2))
    provider.side["/tokeninfo"] = {"scope": scope, "expires_in": 900}
    provider.side["/v1internal:loadCodeAssist"] = {"currentTier": {"id": "free-tier"}, "cloudaicompanionProject": "p-1"}
    assert reruns_without(scenario, provider, *tokens.values()) == {"code-assist"}


@pytest.mark.parametrize("agent", ["opencode"], indirect=True)
def test_opencode_at_anthropics_own_address(scenario, provider):
    settings = {"model": "anthropic/scripted", "provider": {"anthropic": {"models": {"scripted": {}}}}}
    scenario.put_home(".config/opencode/opencode.json", json.dumps(settings | {"autoupdate": False}))
    scenario.variables["ANTHROPIC_API_KEY"] = scenario.agent.key
    assert reruns_without(scenario, provider, scenario.agent.key) == {"anthropic"}


@pytest.mark.parametrize("agent", ["mini"], indirect=True)
def test_litellm_at_anthropics_own_address(scenario, provider):
    settings = scenario.home / ".config/mini-swe-agent/.env"
    settings.write_text(settings.read_text().partition("ANTHROPIC_API_BASE")[0])
    assert reruns_without(scenario, provider, scenario.agent.key) == {"anthropic"}
