import shutil
import subprocess

import pytest

from sealcase.errors import SealcaseError
from sealcase.recording.bridge import Bridge
from tests.client.recording.wire import CHAT, chat

SYSTEM = [word for path in ("/usr", "/bin", "/lib", "/lib64") for word in ("--ro-bind-try", path, path)]
SANDBOX = ["bwrap", "--unshare-all", "--die-with-parent", *SYSTEM, "--dev", "/dev"]
# Only a shell, with no Python and no file of ours.
AGENT = r"""
body='{"model":"m","messages":[{"role":"user","content":"a"}]}'
exec 3<>/dev/tcp/127.0.0.1/$1
printf 'POST /openai/v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' ${#body} "$body" >&3
cat <&3
(exec 4<>/dev/tcp/127.0.0.1/$2) 2>/dev/null && echo reached the provider
"""

pytestmark = pytest.mark.skipif(
    not shutil.which("bwrap") or subprocess.run([*SANDBOX, "/bin/true"], capture_output=True).returncode != 0,
    reason="bubblewrap can't make a sandbox here",
)


@pytest.mark.parametrize("more", [[], ["--unshare-user", "--disable-userns", "--uid", "1234", "--cap-drop", "ALL"]])
def test_a_sandbox_without_a_network_reaches_the_proxy_and_nothing_else(provider, start, record, more):
    proxy, _ = start(record(CHAT, chat("a")))
    with Bridge(proxy) as bridge:
        agent = ["/bin/bash", "-c", AGENT, "agent", str(bridge.port), str(provider.server_port)]
        command = [*SANDBOX, *more, *bridge.arguments, *agent]
        with subprocess.Popen(
            command, pass_fds=bridge.pass_fds, stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin"}
        ) as sandbox:
            try:
                bridge.connect()
                output = sandbox.communicate(timeout=20)[0].decode()
            finally:
                sandbox.kill()
    assert "It is fine" in output
    assert "reached the provider" not in output
    assert (proxy.findings().faithful, len(provider.calls)) == (True, 1)


def test_a_sandbox_that_fails_to_start_is_reported(start):
    with Bridge(start()[0]) as bridge:
        subprocess.run(["bwrap", "--no-such-option"], pass_fds=bridge.pass_fds, capture_output=True)
        with pytest.raises(SealcaseError, match="made no sandbox"):
            bridge.connect()
