"""Installs and starts npm's oidc-provider, and signs in through it without a browser."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from tests.services.processes import clean_environment, free_ports, is_listening, running
from tests.services.programs import need

_PACKAGE = "oidc-provider@8.8.1"


@dataclass
class Provider:
    issuer: str
    folder: Path

    def knows(self, **people):
        """Sets the claims of each subject."""
        (self.folder / "people.json").write_text(json.dumps(people))

    def answer(self, address, subject):
        """Logs in at the provider, and returns the address to which it sends the browser back."""
        with requests.Session() as browser:
            browser.trust_env = False
            form = browser.get(address, timeout=60)
            assert form.status_code == 200, form.text
            resume = browser.get(form.url, params={"person": subject}, allow_redirects=False, timeout=60)
            return browser.get(resume.headers["Location"], allow_redirects=False, timeout=60).headers["Location"]


def installed(folder):
    """Installs the provider, and returns the words that start it. A port and a redirect address must follow them."""
    install = [need("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", _PACKAGE]
    done = subprocess.run([*install, "--no-update-notifier"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [need("node"), shutil.copy(Path(__file__).with_name("oidc_provider.mjs"), folder)]


@contextmanager
def provider(folder, server_url):
    (port,) = free_ports(1)
    command = [*installed(folder), port, f"{server_url}/login/sso/callback/"]
    with running(command, folder / "log", lambda: is_listening(port), cwd=folder, env=clean_environment(folder)):
        yield Provider(f"http://localhost:{port}", folder)
