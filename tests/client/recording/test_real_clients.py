import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.recording.standin import KEY, Raw, weather_script
from tests.client.recording.wire import stored, unpacked

AGENTS = Path(__file__).with_name("agents")
ANSWER = "It is fine in Zürich.\n"


@pytest.fixture
def twice(provider, start, tmp_path):
    """Run a command with keys while recording, and then without them against the recording."""

    def run(command, variables):
        environ = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OPENAI_AGENTS_DISABLE_TRACING": "1"}
        done = subprocess.run(command, env=environ | variables, capture_output=True, encoding="utf-8", timeout=120)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    def twice(*command):
        proxy, port = start()
        output = run(command, provider.environ | proxy.environment(port))
        recording, calls = stored(proxy), len(provider.calls)
        proxy, port = start(recording)
        assert run(command, proxy.environment(port)) == output
        assert (proxy.findings().causes, len(provider.calls), len(recording.steps)) == ((), calls, calls)
        assert KEY.encode() not in unpacked(recording)
        return output, recording, proxy.findings()

    return twice


def test_the_providers_own_clients_record_and_replay_with_their_retries(provider, twice):
    busy = Raw([b'{"error": {"message": "busy"}}'], 429, {"retry-after": "0"})
    provider.script = lambda seen: busy if len(provider.calls) == 1 else weather_script(seen)
    output, recording, _ = twice(sys.executable, AGENTS / "sdks.py")
    assert output == ANSWER * 16
    assert [step.reply.status for step in recording.steps] == [429] + [200] * 16
    assert {step.reply.ending for step in recording.steps} == {"complete"}


def test_two_agent_frameworks_record_and_replay(twice):
    output, recording, findings = twice(sys.executable, AGENTS / "frameworks.py")
    assert (output, len(recording.steps)) == (ANSWER * 4, 8)
    assert {"id", "time"} <= set(findings.masked)


@pytest.mark.needs("node", "npm")
def test_the_node_client_records_and_replays(twice, tmp_path):
    install = ["npm", "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit", "--no-fund", "openai@6.49.0"]
    subprocess.run([*install, "--prefer-offline", "--no-update-notifier"], check=True, capture_output=True, timeout=120)
    assert twice("node", shutil.copy(AGENTS / "client.mjs", tmp_path))[0] == ANSWER * 2
