"""A Gitea on loopback with one user, who has a token."""

import json
import os
import shutil
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.services.processes import clean_environment, free_ports, is_listening, running
from tests.services.programs import need

_SETTINGS = """
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""


@dataclass
class Gitea:
    url: str
    token: str

    def call(self, method, route, body=None):
        """The status and the JSON, if there is any."""
        headers = {"Authorization": f"token {self.token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{self.url}/api/v1/{route}", data, headers, method=method)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, json.loads(answer.read() or "null")


@contextmanager
def gitea(user):
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="gitea-") as folder:
        settings = Path(folder, "app.ini")
        settings.write_text(_SETTINGS.format(folder=folder, port=port))
        options = {"cwd": folder, "env": clean_environment(folder, PATH="/usr/local/bin:/usr/bin:/bin")}
        # Gitea refuses to run as root.
        if os.geteuid() == 0:
            for path in (folder, settings):
                shutil.chown(path, "nobody")
            options["user"] = "nobody"
        program = [need("gitea"), "--config", settings]
        create = ["admin", "user", "create", "--username", user, "--email", f"{user}@example.com", "--random-password"]
        create += ["--must-change-password=false", "--access-token", "--access-token-scopes", "all"]
        for words in (["migrate"], create):
            done = subprocess.run([*program, *words], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        token = done.stdout.partition("successfully created... ")[2].split()[0]
        with running([*program, "web"], f"{folder}/output", lambda: is_listening(port), **options):
            yield Gitea(f"http://127.0.0.1:{port}", token)
