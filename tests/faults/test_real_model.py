"""Records, reruns and forks a real model that llama.cpp serves on loopback."""

import subprocess
from contextlib import contextmanager

import pytest

from tests.client.desk import gaps_of
from tests.client.recording.internet import internet, online  # noqa: F401
from tests.faults.extent import LONG
from tests.faults.small_model import small_model
from tests.services.programs import need

pytestmark = pytest.mark.skipif(not LONG, reason="it belongs to the long suite: make faults")

URL = "http://127.0.0.1:8080"
# It samples, so only a recording can give the same words again.
AGENT = f"""
import openai

client = openai.OpenAI(base_url="{URL}/v1", api_key="none")
model = client.models.list().data[0].id
messages = []
for question, temperature in [("What is the capital of France?", 0), ("Make up a story about a cat.", 1.2)]:
    messages.append({{"role": "user", "content": question}})
    chunks = client.chat.completions.create(
        model=model, messages=messages, temperature=temperature, max_tokens=24, stream=True
    )
    answer = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
    messages.append({{"role": "assistant", "content": answer}})
open("answers.txt", "w").write("\\n".join(message["content"] for message in messages[1::2]))
"""


@contextmanager
def served(model, desk):
    inside = desk.internet.network.inside
    command = [need("llama-server"), "--model", model, "--alias", "smol", "--ctx-size", "1024", "--threads", "1"]
    with (desk.folder / "server.log").open("a") as log:
        server = subprocess.Popen(inside(command, desk.folder), env=desk.variables, stdout=log, stderr=log)
    try:
        wait = [need("curl"), "-sf", "--retry", "120", "--retry-delay", "1", "--retry-all-errors", f"{URL}/health"]
        subprocess.run(inside(wait, desk.folder), env=desk.variables, check=True, capture_output=True)
        yield
    finally:
        server.kill()
        server.wait()


def test_a_real_model_is_recorded_rerun_and_forked(online):  # noqa: F811
    need("llama-server")
    model = small_model()
    online.write(agent_py=AGENT)

    with served(model, online):
        online.record("python agent.py")
    parent = online.last()
    first, second = online.json("steps", parent.id)["steps"]
    assert "Paris" in first["reply"]["text"]
    assert (online.project / "answers.txt").read_text().endswith(second["reply"]["text"])
    assert (parent.predicate.recording.models, gaps_of(parent)) == (("smol",), [])

    online.reproduces()

    changes = ["--set", "messages.-1=What is the capital of Italy?", "--set", "temperature=0"]
    with served(model, online):
        online.sealcase("fork", parent.id, "--at", "2", *changes, env={"OPENAI_BASE_URL": f"{URL}/v1"})
    steps = online.json("steps", "last")["steps"]
    assert [step["source"] for step in steps] == ["recorded", "live"]
    assert "Rome" in steps[1]["reply"]["text"]
    online.reproduces()
