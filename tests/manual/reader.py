"""Follows a page of the manual as its reader would: in one shell, from top to bottom.

The shell has a network of its own with loopback alone, so a page's server gets the port that the page names.
"""

import html
import json
import re
import shlex
import subprocess
from contextlib import ExitStack

from tests.manual.pages import first_line_not_printed, steps
from tests.services import oidc
from tests.services.processes import running, wait_for

URL = "http://127.0.0.1:8000"
PASSWORD = "a long phrase"
_DONE = "[done]\n"
_TOKEN = re.compile(r"^sealcase_\w+$", re.MULTILINE)


class Reader(ExitStack):
    def __init__(self, desk, network):
        super().__init__()
        self.desk, self.network = desk, network
        self.typed = {"# asks for a password": f"--password-stdin <<< '{PASSWORD}'"}
        """What the reader types in place of a page's placeholders."""
        self._left = []
        self._log = desk.folder / "terminal.log"
        variables = desk.variables | {"SEALCASE_WEB_WORKERS": "1"}
        with self._log.open("w") as log:
            command = network.inside(["bash", "--norc"], desk.project)
            self._shell = subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=log, stderr=log)
        self.callback(self._shell.communicate, b"jobs -p | xargs -r kill; wait\n")
        self._shell.stdin.write(b"""trap 'echo "[exit $?]"' ERR\n""")

    def open(self, page):
        self._left = steps(page)

    def follow(self, until=None):
        """Does the page's steps, and stops before the one that holds the text `until`. Returns what they printed."""
        printed = ""
        while self._left and not (until and until in self._left[0].commands):
            step = self._left.pop(0)
            commands = step.commands
            for placeholder, text in self.typed.items():
                commands = commands.replace(placeholder, text)
            output = self.sh(commands)
            missing = first_line_not_printed(step.shown, output)
            assert missing is None, f"The page shows {missing!r}, but\n{commands}printed\n{output}"
            printed += output
        assert bool(self._left) == bool(until), f"No step holds {until!r}."
        return printed

    def sh(self, commands):
        """Returns what they print. Each must succeed, unless its comment says `exits N`."""
        start = self._log.stat().st_size
        script = self.desk.folder / "step.sh"
        script.write_text(f"{commands}\ntrue\n")
        self._shell.stdin.write(f"source {shlex.quote(str(script))} < /dev/null; echo '{_DONE.strip()}'\n".encode())
        self._shell.stdin.flush()

        def printed():
            return self._log.read_bytes()[start:].decode()

        wait_for(lambda: _DONE in printed(), f"{commands} to end (see {self._log})", seconds=600)
        if "serve &" in commands:
            wait_for(lambda: "Sealcase is at" in printed(), f"the server to start (see {self._log})")
        output = printed().replace(_DONE, "")
        assert re.findall(r"\[exit (\d+)\]", output) == re.findall(r"# exits (\d+)", commands), commands + output
        return output

    def start_server(self):
        """Stands for an operator who has set up the team `pricing`, and handed out an agent's token."""
        self.sh(f"export SEALCASE_URL={URL} SEALCASE_TOKEN={self.token('agent')}\nsealcase-server serve &")

    def token(self, role):
        return _TOKEN.search(self.sh(f"sealcase-server create_token --team pricing --role {role}"))[0]

    def register_key(self):
        lead = f"Authorization: Bearer {self.token('lead')}"
        self.sh(f"sealcase key --json | curl -fsS -H '{lead}' --data-binary @- {URL}/api/v1/keys")

    def start_provider(self, server_url):
        """Starts an OpenID Connect provider that knows `bo`, of the group `pricing-leads`."""
        folder = self.desk.folder / "provider"
        folder.mkdir()
        provider = oidc.Provider("http://localhost:9000", folder)
        provider.knows(bo={"preferred_username": "bo", "groups": ["pricing-leads"]})
        command = [*oidc.installed(folder), "9000", f"{server_url}/login/sso/callback/"]
        self.enter_context(running(self.network.inside(command, folder), folder / "log", env=self.desk.variables))
        wait_for(lambda: self._curl(provider.issuer).returncode == 0, "the provider to start")
        self.typed |= {"https://login.example.com": provider.issuer, "=SECRET": "='a secret of no value'"}

    def api(self, route):
        token = _TOKEN.search(self.sh("echo $SEALCASE_TOKEN"))[0]
        return json.loads(self._curl("-H", f"Authorization: Bearer {token}", f"{URL}/api/v1/{route}").stdout)

    def browse(self, person, address, *options):
        """Opens a page with this person's cookies, and follows its redirects. Returns its address and its HTML."""
        cookies = self.desk.folder / f"{person}.cookies"
        done = self._curl("-fL", "-b", cookies, "-c", cookies, "-w", "\n%{url_effective}", *options, address)
        assert done.returncode == 0, done.stderr
        page, _, reached = done.stdout.rpartition("\n")
        return reached, page

    def submit(self, person, address, **typed):
        """Fills in and sends the last form of a page."""
        form = self.browse(person, address)[1].rpartition("<form")[2]
        hidden = re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', form)
        fields = {name: html.unescape(value) for name, value in hidden} | typed
        options = [word for name, value in fields.items() for word in ("--data-urlencode", f"{name}={value}")]
        return self.browse(person, address, *options)[1]

    def _curl(self, *words):
        command = self.network.inside(["curl", "-sS", *words], self.desk.folder)
        return subprocess.run(command, env=self.desk.variables, capture_output=True, text=True)
