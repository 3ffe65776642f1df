"""Real clients at their providers' own addresses, which no base URL variable would move."""

import base64
import json
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.client.desk import every_stored_byte, gaps_of
from tests.client.recording.standin import KEY, Raw, Say, render

AGENTS = Path(__file__).with_name("agents")
ANSWER = "It is fine."
TOKEN = "ya29.made-up-5f3a9c7e1b8d"
KEYS = {
    "OPENAI_API_KEY": KEY,
    "ANTHROPIC_API_KEY": KEY + "a",
    "GEMINI_API_KEY": KEY + "g",
    "GOOGLE_GENERATIVE_AI_API_KEY": KEY + "v",
    "AZURE_OPENAI_API_KEY": "azure9d8c7b6a5f4e3d2c1b0a",
    "AWS_ACCESS_KEY_ID": "made0up1id2abcdefghi",
    "AWS_SECRET_ACCESS_KEY": "made/up/secret/7c1f9a3e5b8d2f60a4",
}
PLACES = {
    "AZURE_OPENAI_ENDPOINT": "https://shop.openai.azure.com",
    "OPENAI_API_VERSION": "2024-10-21",
    "AWS_REGION": "eu-west-1",
    "AWS_DEFAULT_REGION": "eu-west-1",
}


def amazon_stream(*events):
    frames = []
    for name, payload in events:
        headers = b"\x0b:event-type\x07" + struct.pack(">H", len(name)) + name.encode()
        headers += b"\x0d:message-type\x07\x00\x05event"
        content = headers + json.dumps(payload).encode()
        prelude = struct.pack(">II", len(content) + 16, len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
        frames.append(frame + struct.pack(">I", zlib.crc32(frame)))
    return Raw(frames, headers={"content-type": "application/vnd.amazon.eventstream"})


def is_signed(seen):
    """Checks a request's signature as Amazon does."""
    names = seen.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    url = f"https://{seen.headers['host']}{seen.path}"
    request = AWSRequest(seen.method, url, {name: seen.headers[name] for name in names}, seen.content)
    request.context["timestamp"] = seen.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEYS["AWS_ACCESS_KEY_ID"], KEYS["AWS_SECRET_ACCESS_KEY"]), "bedrock", "eu-west-1")
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    return seen.headers["authorization"].endswith(signature)


def clouds(seen):
    usage = {"usage": {"inputTokens": 11, "outputTokens": 7}}
    if seen.path == "/token":
        return Raw([json.dumps({"access_token": TOKEN, "expires_in": 3600}).encode()])
    if "bedrock" in seen.headers["host"] and not is_signed(seen):
        return Raw([b'{"message": "The signature does not match."}'], 403)
    if seen.path.endswith("/converse"):
        message = {"role": "assistant", "content": [{"text": ANSWER}]}
        return Raw([json.dumps({"output": {"message": message}, "stopReason": "end_turn", **usage}).encode()])
    if seen.path.endswith("/converse-stream"):
        # The model repeats a key, cut in two.
        pieces = ['{"key": "' + KEY[:12], KEY[12:] + '"}']
        return amazon_stream(
            ("contentBlockStart", {"contentBlockIndex": 0, "start": {"toolUse": {"name": "log", "toolUseId": "t"}}}),
            *(
                ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"toolUse": {"input": each}}})
                for each in pieces
            ),
            ("messageStop", {"stopReason": "tool_use"}),
            ("metadata", usage),
        )
    if b"anthropic_version" in seen.content:
        reply = render(type(seen)("POST", "/v1/messages", {}, b'{"model": "m", "stream": true}'), Say(ANSWER), 1)
        if "bedrock" not in seen.headers["host"]:
            return reply
        events = (piece.partition(b"data: ")[2] for piece in reply.pieces)
        return amazon_stream(*(("chunk", {"bytes": base64.b64encode(event).decode()}) for event in events))
    return Say(ANSWER)


@pytest.fixture(autouse=True)
def providers(internet):
    internet.secure.script = clouds
    internet.add_hosts(
        *("api.openai.com", "shop.openai.azure.com", "api.anthropic.com", "bedrock-runtime.eu-west-1.amazonaws.com"),
        *("generativelanguage.googleapis.com", "us-east5-aiplatform.googleapis.com", "oauth2.googleapis.com"),
    )


def test_each_clouds_client_is_recorded_taken_apart_and_rerun_without_keys(online, internet):
    shutil.copy(AGENTS / "clouds.py", online.project)
    said = online.record("python clouds.py", env=KEYS | PLACES)
    assert said.stdout == f"{ANSWER}\n" * 8 + f"{{'key': '{KEY}'}}\n"
    assert gaps_of(online.last()) == []
    steps = online.json("steps", "last")["steps"]
    assert [(step["provider"], step["api"]) for step in steps] == [
        ("openai", "openai-chat"),
        ("azure", "openai-chat"),
        ("anthropic", "anthropic-messages"),
        ("bedrock", "anthropic-messages"),
        ("vertex", "anthropic-messages"),
        ("gemini", "gemini"),
        ("vertex", "gemini"),
        *[("bedrock", "bedrock-converse")] * 2,
    ]
    assert {(step["input_tokens"], step["output_tokens"], step["ending"]) for step in steps} == {(11, 7, "complete")}
    assert {step["messages"][0]["text"] for step in steps} == {"Weather?"}
    assert [step["reply"]["text"] for step in steps[:8]] == [ANSWER] * 8
    assert (steps[8]["model"], steps[8]["reply"]["tool_calls"][0]["name"]) == ("m:0", "log")
    stored = every_stored_byte(online.store)
    assert [secret for secret in (*KEYS.values(), TOKEN, KEY[12:]) if secret.encode() in stored] == []
    calls = len(internet.secure.calls)
    online.reproduces()
    assert len(internet.secure.calls) == calls


@pytest.mark.needs("node", "npm")
def test_vercels_sdk_is_recorded_though_nodes_fetch_ignores_proxies(online, internet):
    packages = ["ai@6.0.347", "@ai-sdk/anthropic@3.0.146", "@ai-sdk/google@3.0.152", "@ai-sdk/openai@3.0.141"]
    install = ["npm", "install", "--prefix", online.folder, "--ignore-scripts", "--no-audit", "--no-fund", *packages]
    subprocess.run([*install, "--prefer-offline", "--no-update-notifier"], check=True, capture_output=True, timeout=300)
    shutil.copy(AGENTS / "vercel.mjs", online.project)
    local = internet.serve()
    local.script = clouds
    said = online.record(f"{shutil.which('node')} vercel.mjs {local.url}/v1", env=KEYS)
    assert said.stdout == f"{ANSWER}\n" * 4
    assert internet.secure.calls[0].path == "/v1/messages"
    assert (len(online.recording().steps), gaps_of(online.last())) == (4, [])
    online.reproduces()
