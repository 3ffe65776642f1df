"""Recording through HTTPS_PROXY: which hosts are opened, whom the run trusts, and what is kept out of the seal."""

import io
import json
import os
import subprocess
import venv
import zipfile

import pytest

from tests.client.desk import every_stored_byte, gaps_of
from tests.client.recording.internet import FAR
from tests.client.recording.proxy.test_loopback import ASK
from tests.client.recording.standin import KEY, Raw, weather_script

pytestmark = pytest.mark.needs("curl")

OPENAI = f'{ASK} -H "authorization: Bearer $OPENAI_API_KEY" https://api.openai.com/v1/chat/completions'
KEYS = {"OPENAI_API_KEY": KEY}
SECRETS = {
    name: f"{name}-7c1f9a3e5b8d2f60a4" for name in ("cookie", "jar", "access", "refresh", "form", "signed", "query")
}


@pytest.fixture(autouse=True)
def hosts(internet):
    internet.add_hosts("api.openai.com", "auth.openai.com", "example.org", "files.example.org", "evil.openai.azure.com")
    internet.secure.script = internet.plain.script = lambda seen: (
        weather_script(seen) if b"messages" in seen.content else Raw([seen.path.encode()])
    )


def test_a_providers_host_is_opened_and_any_other_is_tunnelled(online, internet):
    issuer = "curl -sSv https://{} 2>&1 | grep -o 'issuer.*' > {}"
    online.record(
        f"{OPENAI}; {issuer.format('api.openai.com', 'opened')}; {issuer.format('example.org', 'other')}", env=KEYS
    )
    assert (online.project / "opened").read_text() != (online.project / "other").read_text()
    assert gaps_of(online.last()) == [("network", "example.org:443")]
    recording = online.recording()
    assert [(step.request.provider, step.model) for step in recording.steps] == [("openai", "m-2026-01-01")]
    assert [exchange.request.origin for exchange in recording.exchanges] == ["https://api.openai.com"]
    assert internet.secure.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_rerun_is_served_with_a_fresh_authority_and_none_is_stored(online, internet):
    shown = online.record(f'{OPENAI}; head -n 4 "$SSL_CERT_FILE" > /dev/null; echo "$SSL_CERT_FILE" >&2', env=KEYS)
    assert not list((online.store / "tmp").rglob("*.pem")), shown.stderr
    sealed = [online.listing(tree) for tree in (online.last().predicate.files.state,) if tree]
    assert not [path for listing in sealed for path in listing if "trust-" in path]
    assert KEY.encode() not in every_stored_byte(online.store)
    online.reproduces()
    online.reproduces("--no-sandbox")
    assert len(internet.secure.calls) == 1


@pytest.mark.parametrize("url", ["https://api.openai.com", "http://example.org", f"http://{FAR}"])
def test_a_client_that_ignores_proxies_is_recorded_too(online, url):
    online.record(f"{ASK} --noproxy '*' {url}/v1/chat/completions", "--record-host=example.org", f"--record-host={FAR}")
    assert (len(online.recording().steps), gaps_of(online.last())) == (1, [])
    online.reproduces()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_gateway_in_an_agents_settings_is_opened(online, scheme):
    online.put(online.home / ".codex/config.toml", f'[model_providers.team]\nbase_url = "{scheme}://example.org/v1"\n')
    online.record(f"{ASK} {scheme}://example.org/v1/chat/completions; curl -sS http://files.example.org/a")
    assert len(online.recording().steps) == 1
    assert gaps_of(online.last()) == [("network", "files.example.org:80")]


def test_the_upstreams_certificate_is_verified(online, internet):
    online.variables = {name: value for name, value in online.variables.items() if name not in internet.trust}
    assert "CERTIFICATE_VERIFY_FAILED" in online.record(OPENAI, env=KEYS).stdout
    assert internet.secure.calls == []


def test_a_client_with_trust_of_its_own_works_at_its_next_try(online, internet):
    said = online.record(f"for try in 1 2; do {OPENAI} --cacert {internet.certificate}; done", env=KEYS)
    assert len(internet.secure.calls) == 1
    assert "NO MODEL CALL WAS RECORDED. At api.openai.com:443: A client refused" in said.stderr


def test_the_users_own_proxy_is_used_as_their_list_says(online, internet):
    port, heads = internet.company_proxy()
    variables = {"HTTPS_PROXY": f"http://u:p@127.0.0.1:{port}", "NO_PROXY": "files.example.org,auth.openai.com", **KEYS}
    others = "https://example.org https://files.example.org https://auth.openai.com"
    online.record(f"{OPENAI}; curl -sS {others}", env=variables)
    assert [head.split()[1] for head in heads] == ["api.openai.com:443", "example.org:443"]
    assert all("Basic dTpw" in head for head in heads)
    assert len(internet.secure.calls) == 4
    assert [exchange.request.origin for exchange in online.recording().exchanges] == ["https://auth.openai.com"]


def test_so_is_an_https_proxy_once_it_is_verified(online, internet):
    port, heads = internet.company_proxy(secure=True)
    content = os.urandom(3 << 20)
    usual = internet.secure.script
    internet.secure.script = lambda seen: Raw([content]) if seen.path == "/large" else usual(seen)
    variables = {"HTTPS_PROXY": f"https://u:p@localhost:{port}", **KEYS}
    online.record(f"{OPENAI}; curl -sSo large https://example.org/large", env=variables)
    assert [head.split()[1] for head in heads] == ["api.openai.com:443", "example.org:443"]
    assert all("Basic dTpw" in head for head in heads)
    assert (online.project / "large").read_bytes() == content
    assert [step.reply.status for step in online.recording().steps] == [200]

    online.variables = {name: value for name, value in online.variables.items() if name not in internet.trust}
    assert "TLS to your proxy failed" in online.record(OPENAI, env=variables).stdout
    assert len(heads) == 2


def test_so_is_a_socks_proxy(online, internet):
    port, heads = internet.company_proxy()
    online.record(
        f"{OPENAI}; curl -sS https://example.org", env={"ALL_PROXY": f"socks5://u:p@127.0.0.1:{port}", **KEYS}
    )
    login = "\x05\x02\x00\x02\x01\x01u\x01p\x05\x01\x00\x03"
    assert heads == [f"{login}\x0eapi.openai.com\x01\xbb", f"{login}\x0bexample.org\x01\xbb"]
    assert (len(internet.secure.calls), len(online.recording().steps)) == (2, 1)


def test_downloads_rerun_and_are_no_model_steps(online, internet):
    content = bytes(range(256)) * 999
    replies = {
        "/a": Raw([], 302, {"location": "https://files.example.org/b"}),
        "/b": Raw([content], headers={"content-type": "application/octet-stream"}),
    }
    internet.secure.script = lambda seen: replies[seen.path]
    online.put("sealcase.toml", '[recording]\nhosts = ["*example.org"]\n')
    said = online.sealcase("run", "--", "curl", "-sSLo", "b.bin", "https://example.org/a")
    assert "model call" not in said.stderr.lower()
    assert (online.project / "b.bin").read_bytes() == content
    assert (online.last().predicate.recording.steps, gaps_of(online.last())) == (0, [])
    online.reproduces()
    assert len(internet.secure.calls) == 2


@pytest.mark.parametrize(("today", "verdict"), [("curl -s -d two $0", "failed"), (":", "changed")])
def test_another_request_to_a_named_host_or_none_is_no_reproduction(online, today, verdict):
    online.put("job", "curl -s -d one $0")
    online.record('sh -c "$(cat job)" https://example.org/orders > /dev/null', "--record-host", "example.org")
    online.put("job", today)
    done = online.start("replay", "last", "--json")
    report = json.loads(done.communicate()[0])
    assert report["verdict"] == verdict
    assert "POST https://example.org/orders" in [cause["subject"] for cause in report["causes"]]


def test_cookies_tokens_and_signatures_are_stored_nowhere(online, internet):
    login = {"access_token": SECRETS["access"], "refresh_token": SECRETS["refresh"]}
    link = {"url": f"https://files.example.org/a?X-Amz-Signature={SECRETS['signed']}&v=1"}
    replies = {
        "/oauth/token": Raw([json.dumps(login).encode()]),
        "/link": Raw([json.dumps(link).encode()], headers={"set-cookie": f"id={SECRETS['jar']}; Secure"}),
    }
    internet.secure.script = lambda seen: replies.get(seen.path.partition("?")[0], Raw([b"file"]))
    # In capitals, so that the seal's copy of the script doesn't hold them.
    form, cookie, query = (f"$(echo {SECRETS[name].upper()} | tr A-Z a-z)" for name in ("form", "cookie", "query"))
    script = f"""
        curl -sS -d "code={form}" https://auth.openai.com/oauth/token
        link=$(curl -sS -b "s={cookie}" "https://example.org/link?token={query}")
        curl -gsS "$(echo "$link" | cut -d'"' -f4)"
    """
    online.put("job.sh", script)
    assert SECRETS["access"] in online.record("sh job.sh", "--record-host", "*example.org").stdout
    assert internet.secure.calls[-1].path == link["url"].removeprefix("https://files.example.org")
    stored = every_stored_byte(online.store)
    assert [name for name, secret in SECRETS.items() if secret.encode() in stored] == []
    online.reproduces()


def test_a_fork_sends_a_key_to_its_own_provider_alone(online, internet):
    azure = f'{ASK} -H "api-key: $AZURE_API_KEY" https://evil.openai.azure.com/openai/v1/chat/completions'
    keys = {**KEYS, "AZURE_API_KEY": "azure-9d8c7b6a5f4e3d2c1b0a"}
    online.record(f'{OPENAI} -H "x-other: $AZURE_API_KEY"; {azure}; curl -s https://example.org; :', env=keys)
    internet.secure.calls.clear()
    said = online.sealcase("fork", "last", "--at", "1", env=keys, exits=3)
    (seen,) = internet.secure.calls
    assert (seen.headers["host"], seen.headers["authorization"]) == ("api.openai.com", f"Bearer {KEY}")
    assert keys["AZURE_API_KEY"] not in str(seen.headers)
    assert "the sealed run chose https://evil.openai.azure.com" in said.stdout


def test_what_is_no_host_is_refused(online):
    assert "expected a host" in online.sealcase("run", "--record-host", "https://a.org/", "--", "true", exits=64).stderr


def packaged(folder):
    """A wheel and an npm package, each with one file."""
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    (folder / "package").mkdir()
    (folder / "package/package.json").write_text('{"name": "tiny", "version": "1.0.0"}')
    return wheel.getvalue(), subprocess.check_output(["tar", "-czf-", "package"], cwd=folder)


@pytest.mark.parametrize(
    ("script", "saved"),
    [
        (
            "venv/bin/pip download -q --disable-pip-version-check -i https://example.org/simple tiny",
            "tiny-1-py3-none-any.whl",
        ),
        pytest.param(
            "npm pack -s --registry https://example.org tiny", "tiny-1.0.0.tgz", marks=pytest.mark.needs("npm")
        ),
        pytest.param("wget -q https://files.example.org/tiny.tgz", "tiny.tgz", marks=pytest.mark.needs("wget")),
    ],
    ids=["pip", "npm", "wget"],
)
def test_a_package_managers_downloads_rerun(online, internet, tmp_path, script, saved):
    wheel, tarball = packaged(tmp_path)
    release = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": "https://files.example.org/tiny.tgz"}}
    link = b'<a href="https://files.example.org/tiny-1-py3-none-any.whl">tiny</a>'
    replies = {
        "/simple/tiny/": Raw([link], headers={"content-type": "text/html"}),
        "/tiny-1-py3-none-any.whl": Raw([wheel], headers={}),
        "/tiny": Raw([json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}).encode()]),
        "/tiny.tgz": Raw([tarball], headers={}),
    }
    internet.secure.script = lambda seen: replies.get(seen.path, Raw([], 404))
    if "pip" in script:
        venv.create(online.project / "venv", with_pip=True, symlinks=True)
    online.variables["PATH"] += os.pathsep + os.environ["PATH"]
    online.record(script, "--record-host", "*example.org")
    assert (online.project / saved).read_bytes() in (wheel, tarball)
    assert gaps_of(online.last()) == []
    calls = len(internet.secure.calls)
    assert saved in [output["path"] for output in online.reproduces()["outputs"]]
    assert len(internet.secure.calls) == calls
