"""A user's project with the example agent in it, driven through the real command line."""

import json
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from tests.client.recording.standin import KEY, Raw
from tests.services.processes import clean_environment

EXAMPLE = Path(__file__).parents[3] / "examples" / "agent"
FIX = "tools.delete_file.description=Delete a leftover file. Never source code."
_next_message = runpy.run_path(str(EXAMPLE / "model.py"))["next_message"]


def example_model(seen):
    reply = {"model": "scripted-1", "choices": [{"message": _next_message(seen.body), "finish_reason": "stop"}]}
    return Raw([json.dumps(reply).encode()])


class Project:
    def __init__(self, folder, provider):
        self.root, self.provider = Path(shutil.copytree(EXAMPLE / "project", folder / "project")), provider
        # An environment without packages, which a rerun builds at once.
        venv.create(python := folder / "python", symlinks=True)
        self.environ = clean_environment(folder / "home", PATH=f"{python}/bin:/usr/bin:/bin")
        self.keys = {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": KEY}

    def command(self, *words):
        return [sys.executable, "-P", "-m", "sealcase", *map(str, words)]

    def sealcase(self, *words, exits=0, live=False, typed="", **variables):
        """Only a `live` command has the provider's address and a key."""
        environ = self.environ | (self.keys if live else {}) | variables
        done = subprocess.run(
            self.command(*words), cwd=self.root, env=environ, input=typed, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    def json(self, name, *words, **options):
        return json.loads(self.sealcase(name, "--json", *words, **options).stdout)

    def record(self, *command, **options):
        done = self.sealcase(
            "run", "--json", "--record", "--", *command or ("python", "agent.py"), live=True, **options
        )
        return json.loads(done.stderr.splitlines()[-1])

    def write(self, name, text):
        (self.root / name).write_text(text)

    def edit(self, old, new, name="agent.py"):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))


def causes(report, layer="model"):
    return {cause["subject"]: cause["message"] for cause in report["causes"] if cause["layer"] == layer}
