"""A user's machine for the client's tests: a project, a home, a temp folder and a store, and nothing of ours."""

import json
import subprocess
import sys
from base64 import b64decode
from contextlib import suppress

import zstandard

from sealcase.rerun.engine import rerun
from sealcase.rerun.options import RerunOptions
from sealcase.store.catalog import Catalog
from sealcase.store.local import LocalStore
from tests.services.processes import clean_environment

SEALCASE = [sys.executable, "-P", "-m", "sealcase"]


class Desk:
    def __init__(self, folder, python, cache):
        self.folder, self.cache = folder, cache
        self.project, self.home, self.tmp, self.store = (folder / name for name in ("project", "home", "tmp", "store"))
        self.project.mkdir(parents=True)
        self.tmp.mkdir()
        self.variables = clean_environment(
            self.home,
            PATH=f"{python}/bin:/usr/local/bin:/usr/bin:/bin",
            TMPDIR=str(self.tmp),
            SEALCASE_HOME=str(self.store),
        )

    def write(self, **files):
        """In a name, `__` stands for a slash and `_` for a dot."""
        for name, content in files.items():
            self.put(name.replace("__", "/").replace("_", "."), content)

    def put(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def sh(self, script):
        command = ["bash", "--norc", "-ec", script]
        done = subprocess.run(command, cwd=self.project, env=self.variables, input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def commit(self):
        self.sh("git init -q; git add -A; git -c user.name=agent -c user.email=agent@example.com commit -qm first")

    def start(self, *words, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([*SEALCASE, *words], cwd=self.project, env=self.variables | (env or {}), **options)

    def sealcase(self, *words, exits=0, env=None, input=None):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        process = self.start(*words, env=env, stdin=stdin)
        out, err = (each.decode(errors="replace") for each in process.communicate(input, timeout=300))
        assert process.returncode == exits, out + err
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words, **options):
        return json.loads(self.sealcase(*words, "--json", **options).stdout)

    def seal(self, script, *options, **more):
        """Seal a shell line."""
        said = self.sealcase("run", *options, "--", "sh", "-c", script, **more).stderr
        assert "sealcase: sealed " in said, said
        return self.last()

    def last(self):
        with LocalStore(self.store) as store:
            catalog = Catalog(store)
            return catalog.load(catalog.ids()[0])

    def rerun(self, seal, **options):
        with LocalStore(self.store) as store:
            return rerun(seal, store, RerunOptions(**{"cache": self.cache, "diagnose": False, **options}))

    def read(self, digest):
        with LocalStore(self.store) as store:
            return store.read(digest)

    def listing(self, tree):
        with LocalStore(self.store) as store:
            return store.listing(tree)


def every_stored_byte(folder):
    """All files below a folder as they lie, every zstd frame in them expanded, and every envelope's payload."""
    found = []
    for path in folder.rglob("*"):
        if path.is_file():
            found.append(data := path.read_bytes())
            start = -1
            while (start := data.find(zstandard.FRAME_HEADER, start + 1)) >= 0:
                with suppress(zstandard.ZstdError):
                    found.append(zstandard.ZstdDecompressor().decompressobj().decompress(data[start:]))
            if data.startswith(b'{"payloadType"'):
                found.append(b64decode(json.loads(data)["payload"]))
    return b"\n".join(found)


def gaps_of(seal):
    return [(gap.kind, gap.subject) for gap in seal.predicate.gaps]


def causes_of(report):
    return {(cause.layer, cause.subject): cause.message for cause in report.causes}
