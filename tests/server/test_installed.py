"""The product as users get it: installed outside the checkout, with none of the development tools."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services import story
from tests.services.deployment import deployed, need_sandbox
from tests.services.processes import clean_environment

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    cache = subprocess.check_output([sys.executable, "-m", "uv", "cache", "dir"], text=True).strip()
    variables = clean_environment(tmp_path_factory.mktemp("home"), UV_CACHE_DIR=cache, UV_PYTHON=sys.executable)

    def run(*words, cwd):
        done = subprocess.run(words, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="module")
def source(tmp_path_factory, shell):
    """A repository that holds the checkout as it is now."""
    folder = tmp_path_factory.mktemp("source") / "sealcase"
    ignored = shutil.ignore_patterns(".git", ".venv", ".tools", ".*cache", ".hypothesis", "__pycache__", "tests")
    shutil.copytree(CHECKOUT, folder, ignore=ignored)
    shell("git", "init", "-q", cwd=folder)
    shell("git", "add", ".", cwd=folder)
    shell("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "All", cwd=folder)
    return folder


def install(shell, folder, requirement):
    shell("uv", "venv", "-q", "installed", cwd=folder)
    shell("uv", "pip", "install", "-q", "--python", "installed/bin/python", requirement, cwd=folder)
    return folder / "installed" / "bin"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_product_runs_the_story(way, shell, source, tmp_path):
    need_sandbox()
    requirement = f"git+{source.as_uri()}"
    if way == "wheel":
        shell("uv", "build", "-q", "--out-dir", tmp_path / "dist", cwd=source)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    programs = install(shell, tmp_path, requirement)
    assert list(programs.parent.glob("lib/*/site-packages/sealcase_server/examples/demo/runs.toml"))
    (tmp_path / "server").mkdir()
    with deployed(tmp_path / "server", programs=programs) as server:
        story.tell(server, tmp_path / "machine")


def test_the_client_installs_and_seals_without_the_server(shell, source, tmp_path):
    programs = install(shell, tmp_path, source / "client")
    installed = {path.name.lower() for path in programs.parent.glob("lib/*/site-packages/*")}
    assert "sealcase" in installed
    assert not installed & {"django", "celery", "boto3", "metrics", "teams"}
    (tmp_path / "project").mkdir()
    assert shell(programs / "sealcase", "run", "--", "echo", "hello", cwd=tmp_path / "project") == "hello\n"
    shell(programs / "sealcase", "verify", "last", cwd=tmp_path / "project")
