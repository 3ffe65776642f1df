"""Finds where a run belongs: from the variables of a CI system, and otherwise from the git repository."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from sealcase.format.predicate import Source
from sealcase.format.source import pull_request_number, repository_name
from sealcase.format.text import from_os
from sealcase.workspace.git import Repo

_Variable = Callable[[str], str]
"""Returns a variable's value, or an empty text if it is unset."""


def find_source(repo: Repo | None, environ: Mapping[str, str]) -> Source | None:
    """Returns None if nothing is known."""
    in_ci = _from_ci(environ)
    in_git = _from_git(repo) if repo else Source()
    # CI checks out a bare commit, often from a mirror, so its own words come first.
    source = Source(in_ci.repository or in_git.repository, in_ci.branch or in_git.branch, in_ci.pull_request)
    return None if source == Source() else source


def _from_git(repo: Repo) -> Source:
    settings = dict(repo.config)
    remotes = {
        key.removeprefix("remote.").removesuffix(".url"): address
        for key, address in settings.items()
        if re.fullmatch(r"remote\..+\.url", key)
    }
    followed = settings.get(f"branch.{repo.branch}.remote", "")
    names = (repository_name(remotes.get(remote, "")) for remote in ("origin", followed, *remotes))
    return Source(next(filter(None, names), None), repo.branch)


def _from_ci(environ: Mapping[str, str]) -> Source:
    def variable(name: str) -> str:
        return from_os(environ.get(name, ""))

    for marker, read in _CI_SYSTEMS.items():
        if variable(marker):
            remote, branch, number = read(variable)
            return Source(repository_name(remote), branch or None, pull_request_number(number))
    return Source()


def _actions(variable: _Variable) -> tuple[str, str, object]:
    """Reads the variables of GitHub Actions, which Gitea and Forgejo set too."""
    remote = f"{variable('GITHUB_SERVER_URL') or 'https://github.com'}/{variable('GITHUB_REPOSITORY')}"
    ref = variable("GITHUB_REF")
    branch = variable("GITHUB_HEAD_REF")
    if not branch and ref.startswith("refs/heads/"):
        branch = ref.removeprefix("refs/heads/")
    if ref.startswith("refs/pull/"):
        return remote, branch, ref.split("/")[2]
    # Under `pull_request_target` the ref is the base's, and only the event has the number.
    with suppress(OSError, ValueError, LookupError, TypeError):
        event = msgspec.json.decode(Path(variable("GITHUB_EVENT_PATH")).read_bytes())
        return remote, branch, event["pull_request"]["number"]
    return remote, branch, None


def _gitlab(variable: _Variable) -> tuple[str, str, object]:
    # A fork's pipeline runs in the fork, and the merge request's number is the target project's.
    remote = variable("CI_MERGE_REQUEST_PROJECT_URL") or variable("CI_PROJECT_URL")
    remote = remote or f"{variable('CI_SERVER_HOST')}/{variable('CI_PROJECT_PATH')}"
    branch = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or variable("CI_COMMIT_BRANCH")
    if not branch and not variable("CI_COMMIT_TAG"):
        branch = variable("CI_COMMIT_REF_NAME")
    return remote, branch, variable("CI_MERGE_REQUEST_IID")


def _buildkite(variable: _Variable) -> tuple[str, str, object]:
    return variable("BUILDKITE_REPO"), variable("BUILDKITE_BRANCH"), variable("BUILDKITE_PULL_REQUEST")


def _circleci(variable: _Variable) -> tuple[str, str, object]:
    number = variable("CIRCLE_PULL_REQUEST").rpartition("/")[2]
    return variable("CIRCLE_REPOSITORY_URL"), variable("CIRCLE_BRANCH"), number


def _jenkins(variable: _Variable) -> tuple[str, str, object]:
    return variable("GIT_URL"), variable("CHANGE_BRANCH") or variable("BRANCH_NAME"), variable("CHANGE_ID")


# Each reader returns the remote's address, the branch and the pull request. Its key is a variable of that system.
_CI_SYSTEMS = {
    "GITHUB_REPOSITORY": _actions,
    "CI_PROJECT_PATH": _gitlab,
    "GITLAB_CI": _gitlab,
    "BUILDKITE": _buildkite,
    "CIRCLECI": _circleci,
    "JENKINS_URL": _jenkins,
}
