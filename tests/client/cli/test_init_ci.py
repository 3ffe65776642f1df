"""The CI jobs that `init` writes, on a fork's change to a project with a submodule and LFS files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sealcase.gate import starter
from tests.client.raw_server import RawServer
from tests.services.programs import need

GIT_SETTINGS = """
git config --global user.name agent
git config --global user.email agent@example.com
git config --global init.defaultBranch main
git config --global protocol.file.allow always
git lfs install --skip-repo
"""
PROJECT = """
git init -q ../library
(cd ../library; git lfs track '*.bin'; echo inner > inner.bin; git add -A; git commit -qm library)
git init -q
git submodule add -q "file://$PWD/../library" library
git lfs track '*.bin'
echo weights > model.bin
cat > sealcase.toml <<END
[gate]
same_commit = false
keys = ["$KEY"]
[[gate.rule]]
command = "cat model.bin library/inner.bin"
END
git add -A
git commit -qm base
git checkout -qb change
echo better > model.bin
"""


def github_job():
    return yaml.safe_load(starter.workflow())["jobs"]["check"]


def github_script():
    """The steps after the install, with what `actions/checkout` does for its inputs."""
    _, checkout, check = github_job()["steps"]
    lines = ['GIT_LFS_SKIP_SMUDGE=1 git checkout -q "$HEAD"']
    if checkout["with"].get("lfs"):
        lines.append("git lfs pull")
    if checkout["with"].get("submodules") == "recursive":
        lines.append("git submodule update --init --recursive")
    return [*lines, check["run"]]


def gitlab_script():
    return yaml.safe_load(starter.gitlab_job())["sealcase"]["script"]


@pytest.mark.parametrize("script", [github_script, gitlab_script])
def test_a_change_passes_with_submodules_and_lfs_and_is_judged_by_the_policy_of_the_base(desk, script):
    need("git-lfs")
    desk.variables["PATH"] += f":{Path(sys.executable).parent}"
    desk.variables["KEY"] = desk.json("key")["keyid"]
    desk.sh(GIT_SETTINGS + PROJECT)
    desk.sealcase("run", "--", "cat", "model.bin", "library/inner.bin")

    # The runner's clone takes the workspace's place, so that this machine's store can stand in for the server.
    fork = desk.project.rename(desk.folder / "fork")

    def judge():
        shutil.rmtree(desk.project, ignore_errors=True)
        desk.project.mkdir()
        base, head = desk.sh(f"cd {fork}; git commit -qam change; git rev-parse main HEAD").split()
        desk.variables |= {"BASE": base, "HEAD": head}
        desk.variables |= {"CI_COMMIT_SHA": head, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
        desk.sh(f"git clone -q --no-checkout --branch main file://{fork} .")
        with RawServer() as forge:
            desk.variables |= {"GITHUB_API_URL": forge.url, "GITHUB_REPOSITORY": "acme/shop", "GITHUB_TOKEN": "fake"}
            return desk.sh("\n".join(script()) + " 2>&1 || true")

    assert "OK  `cat model.bin library/inner.bin`" in judge()
    (fork / "sealcase.toml").write_text("[gate]\n")
    (fork / "model.bin").write_text("untested\n")
    assert "Edited since: model.bin, sealcase.toml" in judge()


def test_the_workflow_passes_actionlint():
    done = subprocess.run([need("actionlint"), "-"], input=starter.workflow(), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_workflow_accepts_a_fork_and_gives_the_token_only_to_the_check():
    install, checkout, check = github_job()["steps"]
    assert checkout["with"]["allow-unsafe-pr-checkout"] is True
    assert checkout["with"]["persist-credentials"] is False
    assert install["run"].startswith("pipx install ")
    assert check["run"].startswith("sealcase check ")
    assert starter.workflow().count("secrets.") == str(check["env"]).count("secrets.") == 1


def test_a_project_on_gitlab_gets_a_job_beside_its_own_and_no_workflow(desk):
    desk.put(".gitlab-ci.yml", "default:\n  before_script: [./setup.sh]\nbuild:\n  script: make")
    assert "environment sealcase only" in desk.sealcase("init").stdout
    assert {each["action"] for each in desk.json("init")["files"]} == {"keep"}
    jobs = yaml.safe_load((desk.project / ".gitlab-ci.yml").read_text())
    assert jobs["build"] == {"script": "make"}
    assert jobs["sealcase"]["inherit"] == {"default": False, "variables": False}
    assert not (desk.project / ".github").exists()
