"""A user's machine with one public agent set up on it, a small project, and no network but loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import zstandard

from sealcase.recording.storage import blob
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore
from tests.agents.install import programs
from tests.agents.model import Message
from tests.client.desk import SEALCASE, Desk, every_stored_byte

TASK = "The tests fail. Fix the cart."
BROKEN_LINE = "    return sum(prices) - 1"
FIXED_LINE = "    return sum(prices)"
PROJECT = {
    "cart.py": f"def total(prices):\n{BROKEN_LINE}\n",
    "test_cart.py": "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
    "README.md": "# Cart\n\nAdds up prices.\n",
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
}


class Scenario(Desk):
    """A `Desk` whose every command runs in the namespace. `python`, `pytest` and `sealcase` are on its path."""

    def __init__(self, folder, agent, model, network, installed):
        super().__init__(folder, sys.prefix, folder / "reruns")
        self.agent, self.model, self.network = agent, model, network
        links = folder / "bin"
        links.mkdir()
        (links / agent.name).symlink_to(programs(installed)[agent.name])
        (links / "node").symlink_to(shutil.which("node"))
        path = f"{links}:{Path(sys.executable).parent}:/usr/bin:/bin"
        # Not even the settings for the package index, which a desk keeps.
        self.variables = {name: self.variables[name] for name in ("HOME", "LANG", "TMPDIR", "SEALCASE_HOME")}
        self.variables |= {"PATH": path, "SHELL": "/bin/bash", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.put_home(".profile", f"export PATH={path}\n")
        self.put_home(".gitconfig", "[user]\nname = dev\nemail = dev@example.org\n[init]\ndefaultBranch = main\n")
        self.set_up_agent(model.url)
        for name, content in PROJECT.items():
            self.put(name, content)
        self.commit()

    def put_home(self, name, content):
        return self.put(self.home / name, content)

    def set_up_agent(self, url):
        for name, content in self.agent.files(url).items():
            self.put_home(name, content)
        self.variables |= self.agent.variables(url)

    def script(self, *turns, last="All tests pass."):
        """Gives the model its turns, and a last message."""
        self.model.turns = [*turns, Message(last)]
        self.model.calls.clear()

    def spawn(self, command, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        folder = self.project if self.project.exists() else self.folder
        return subprocess.Popen(self.network.inside(command, folder), env=self.variables | (env or {}), **options)

    def run(self, *command, exits=0, env=None):
        """Runs any command, such as the agent without Sealcase."""
        with self.spawn(command, env, text=True) as process:
            try:
                out, err = process.communicate(timeout=300)
            finally:
                process.kill()
        assert exits is None or process.returncode == exits, out + err
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def sh(self, script):
        return self.run("bash", "--norc", "-ec", script).stdout

    def start(self, *words, env=None, **options):
        return self.spawn([*SEALCASE, *words], env, **options)

    def record(self, *options, task=TASK, **more):
        """Runs the agent under `run --record`, and returns its seal."""
        id_file = self.folder / "id"
        words = ["run", "--record", "--id-file", id_file, *options, "--", *self.agent.command(task)]
        said = self.sealcase(*words, **more).stderr
        assert "sealcase: sealed " in said, said
        return self.load(id_file.read_text().strip())

    def load(self, seal_id):
        with LocalStore(self.store) as store:
            return Catalog(store).load(seal_id)

    def key_was_stored(self):
        """Searches the store's files as they lie, each blob, and what a recording or a seal holds packed."""
        key = self.agent.key.encode()
        if any(key in path.read_bytes() for path in self.store.rglob("*") if path.is_file()):
            return True
        with LocalStore(self.store) as store:
            for (digest,) in store.index.execute("SELECT digest FROM blobs").fetchall():
                data = b"".join(store.stream(digest.hex()))
                if data.startswith(b"SEALREC"):
                    data = zstandard.decompress(data[len(blob.HEADER) :])
                if key in data:
                    return True
        return key in every_stored_byte(self.store / "seals")

    def forget(self):
        """Leaves the store alone: no workspace, no settings and no key."""
        shutil.rmtree(self.project)
        for folder in (self.home, self.tmp):
            shutil.rmtree(folder)
            folder.mkdir()
        self.variables = {name: value for name, value in self.variables.items() if value != self.agent.key}

    def report(self, *words):
        """The JSON report of `rerun`, `replay` or `fork`, whatever its verdict."""
        done = self.run(*SEALCASE, *words, "--json", exits=None)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def rerun(self, seal, *options):
        return self.report("rerun", seal.id, *options)
