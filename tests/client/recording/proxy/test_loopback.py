"""A model on loopback, whose address stands in the agent's code or settings, and the servers that are no models."""

import threading

import pytest

from tests.client.desk import gaps_of
from tests.client.recording.standin import KEY, Raw, weather_script

pytestmark = pytest.mark.needs("curl")

ASK = """curl -sS -d '{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'"""
ONE_CONNECTION = """
import http.client, json, sys
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
for method, path in [("GET", "/status"), ("POST", "/v1/chat/completions"), ("GET", "/status")]:
    connection.request(method, path, json.dumps({"model": "m", "messages": []}))
    print(connection.getresponse().read())
"""
OWN_SERVER = """
import http.server, threading, urllib.request
class Fake(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Fake)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/v1/chat/completions", b'{"model": "m"}').status)
"""
GREETED = """
import socket, sys
for _ in range(2):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as server:
        print(server.recv(100), end=" ")
        server.sendall(b"ping")
        server.shutdown(socket.SHUT_WR)
        print(server.recv(100))
print(socket.socket().connect_ex(("127.0.0.1", 9)))
"""


@pytest.fixture
def model(internet):
    model = internet.serve()
    model.script = lambda seen: weather_script(seen) if seen.method == "POST" else Raw([b'{"data": []}'])
    return model


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_model_at_an_address_in_the_code_is_recorded_with_its_lookups(online, model, host):
    url = f"http://{host}:{model.server_port}/v1"
    said = online.record(f"curl -sS {url}/models; {ASK} {url}/chat/completions")
    assert "recorded 1 model call" in said.stderr
    assert gaps_of(online.last()) == []
    assert [exchange.request.target for exchange in online.recording().exchanges] == ["/v1/models"]
    assert model.calls[1].headers["host"] == f"{host}:{model.server_port}"
    online.reproduces()
    assert len(model.calls) == 2
    # Without a sandbox, nothing would keep the client from the real server.
    assert online.json("rerun", "last", "--no-sandbox", exits=4)["verdict"] == "blocked"


def test_the_variable_that_held_the_address_is_set_again_and_so_is_a_key(online, model):
    variables = {"TEAM_LLM_URL": f"{model.url}/v1", "TEAM_TOKEN": "team-4f9a8b7c6d5e4f3a2b1c"}
    online.record(f'{ASK} -H "authorization: Bearer ${{TEAM_TOKEN?}}" "$TEAM_LLM_URL/chat/completions"', env=variables)
    online.reproduces()


def test_no_base_url_is_set_that_the_user_did_not_set(online):
    assert online.record("env | grep -c -e _BASE -e _API_URL", exits=1).stdout == "0\n"


def test_other_requests_on_the_models_connection_pass_untouched_and_are_a_gap(online, model):
    online.write(agent_py=ONE_CONNECTION)
    online.record(f"python agent.py {model.server_port}")
    assert [seen.path for seen in model.calls] == ["/status", "/v1/chat/completions", "/status"]
    assert len(online.recording().steps) == 1
    assert gaps_of(online.last()) == [("service", f"127.0.0.1:{model.server_port}")]


def test_a_service_that_is_no_model_leaves_nothing_in_the_recording(online, model):
    model.script = lambda _: Raw([b'{"customer": "Ada"}'])
    said = online.record(f"curl -sS {model.url}/health; curl -sS -d '{{}}' {model.url}/v1/messages")
    assert said.stdout == '{"customer": "Ada"}' * 2
    recording = online.recording()
    assert (recording.steps, recording.exchanges) == ((), ())
    assert gaps_of(online.last()) == [("service", f"127.0.0.1:{model.server_port}")]
    assert "NO MODEL CALL WAS RECORDED" in said.stderr
    assert f"--record-host 127.0.0.1:{model.server_port}" in said.stderr


def test_a_server_that_speaks_first_works_and_a_closed_port_still_refuses(online, internet):
    def serve():
        for _ in range(2):
            with listener.accept()[0] as client:
                client.sendall(b"hello")
                client.sendall(client.makefile("rb").read().upper())

    with internet.network.listen() as listener:
        threading.Thread(target=serve, daemon=True).start()
        port = listener.getsockname()[1]
        online.write(agent_py=GREETED)
        assert online.record(f"python agent.py {port}").stdout == "b'hello' b'PING'\n" * 2 + "111\n"
    assert gaps_of(online.last()) == [("service", f"127.0.0.1:{port}")]


def test_the_runs_own_mock_of_a_model_is_left_alone(online):
    online.write(test_py=OWN_SERVER)
    assert online.record("python test.py", "--record-host", "example.org").stdout == "204\n"
    assert (online.recording().steps, gaps_of(online.last())) == ((), [])
    online.reproduces()


def test_without_a_trace_the_address_in_a_settings_file_is_recorded_and_not_shadowed(online, model):
    online.put(".env", f"OPENAI_BASE_URL={model.url}/v1\n")
    online.record(f'test -z "$OPENAI_BASE_URL" && {ASK} {model.url}/v1/chat/completions', "--no-trace")
    assert len(online.recording().steps) == 1


def test_a_fork_goes_where_this_user_points_it_and_never_where_the_seal_does(online, internet, model):
    online.record(f'{ASK} -H "authorization: Bearer sk-aaaaaaaaaaaa" {model.url}/v1/chat/completions')
    parent = online.last().id
    refused = online.sealcase("fork", parent, "--at", "1", env={"OPENAI_API_KEY": KEY}, exits=64)
    assert "set OPENAI_BASE_URL" in refused.stderr
    own = internet.serve()
    online.sealcase("fork", parent, "--at", "1", env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{own.url}/api/v1"})
    assert len(model.calls) == 1
    assert [(seen.path, seen.headers["authorization"]) for seen in own.calls] == [
        ("/api/v1/chat/completions", f"Bearer {KEY}")
    ]
    online.reproduces()
