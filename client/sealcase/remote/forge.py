"""Posts a commit status to GitHub, Gitea or GitLab, whichever the variables of CI name."""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPException
from typing import Any, Literal
from urllib.parse import SplitResult, quote

import msgspec
from msgspec import Struct

from sealcase._version import __version__
from sealcase.errors import SealcaseError, UsageError
from sealcase.format.text import printable
from sealcase.remote.connection import checked_address, open_pool

_NAME = "sealcase"
# GitHub refuses a longer description.
_LONGEST_DESCRIPTION = 140
_TIMEOUT_SECONDS = 30.0
_TOKEN_VARIABLES = ("GITHUB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN", "GH_TOKEN")


class Status(Struct, frozen=True):
    """Holds what a forge shows beside a commit."""

    state: Literal["success", "failure", "error"]
    description: str
    url: str | None = None


class Forge(Struct, frozen=True):
    """Speaks GitHub's API for one repository, which Gitea and Forgejo share."""

    api: SplitResult
    repository_path: str
    token: str

    def post(self, commit: str, status: Status) -> None:
        # urllib3 is slow to import.
        from sealcase.remote.retries import PATIENT
        from sealcase.transport import plain_errors

        fields = {"description": _fitted(status.description), **self._state_fields(commit, status)}
        if status.url:
            fields["target_url"] = status.url
        path = f"{self.api.path}{self.repository_path}/statuses/{commit}"
        headers = {"User-Agent": f"sealcase/{__version__}", "Content-Type": "application/json", **self._login()}
        body = msgspec.json.encode(fields)
        try:
            with closing(open_pool(self.api)) as pool, plain_errors():
                answer = pool.request("POST", path, headers.items(), body, timeout=_TIMEOUT_SECONDS, retries=PATIENT)
                said = answer.read(1 << 16)
        except (OSError, HTTPException) as error:
            raise SealcaseError(f"no status was posted: {self.api.netloc} can't be reached: {error}") from None
        if answer.status >= 300:
            reason = answer.reason
            with suppress(ValueError, LookupError, TypeError):
                reason = msgspec.json.decode(said)["message"]
            reason = printable(str(reason)).replace(self.token, "[token]")[:300]
            raise SealcaseError(
                f"no status was posted: {self.api.netloc} answered {answer.status}: {reason}\n"
                f"The token must be allowed to write statuses, and commit {commit[:12]} must have been pushed."
            )

    def _login(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}

    def _state_fields(self, commit: str, status: Status) -> dict[str, Any]:
        return {"context": _NAME, "state": status.state}


class GitLab(Forge, frozen=True):
    """Speaks GitLab's API for one project."""

    pipeline: str = ""
    pipeline_commit: str = ""

    def _login(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.token}

    def _state_fields(self, commit: str, status: Status) -> dict[str, Any]:
        fields: dict[str, Any] = {"name": _NAME, "state": "success" if status.state == "success" else "failed"}
        # Without this, GitLab picks any pipeline of the commit. A merged results pipeline is not one of those.
        if self.pipeline.isdecimal() and self.pipeline_commit == commit:
            fields["pipeline_id"] = int(self.pipeline)
        return fields


def find_forge(environ: Mapping[str, str]) -> Forge:
    """Raises `UsageError` if a variable is missing. No address is guessed, lest a token go to the wrong forge."""

    def required(*names: str) -> str:
        values = (environ.get(name, "").strip() for name in names)
        value = next(filter(None, values), "")
        if not value:
            raise UsageError(f"--status needs the variable {names[0]}.")
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{names[0]} holds characters that it can't have. Copy it again.")
        return value

    def api(name: str) -> SplitResult:
        return checked_address(required(name).rstrip("/"), f"{name} must be the address of the forge's API.")

    if environ.get("GITHUB_API_URL"):
        return Forge(
            api("GITHUB_API_URL"), f"/repos/{quote(required('GITHUB_REPOSITORY'))}", required(*_TOKEN_VARIABLES)
        )
    if environ.get("CI_API_V4_URL"):
        project = quote(required("CI_PROJECT_ID", "CI_PROJECT_PATH"), safe="")
        # A job's own token may not post a status.
        token = required("GITLAB_TOKEN")
        pipeline = (environ.get("CI_PIPELINE_ID", ""), environ.get("CI_COMMIT_SHA", ""))
        return GitLab(api("CI_API_V4_URL"), f"/projects/{project}", token, *pipeline)
    raise UsageError(
        "--status found no forge. For GitHub and Gitea, set GITHUB_API_URL, GITHUB_REPOSITORY and GITHUB_TOKEN. "
        "For GitLab, set CI_API_V4_URL, CI_PROJECT_ID and GITLAB_TOKEN."
    )


def _fitted(description: str) -> str:
    # GitHub also refuses a character of four bytes, such as an emoji.
    text = re.sub("[\U00010000-\U0010ffff]", "?", " ".join(printable(description).split()))
    if len(text) > _LONGEST_DESCRIPTION:
        return text[: _LONGEST_DESCRIPTION - 1] + "…"
    return text
