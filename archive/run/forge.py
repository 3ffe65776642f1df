"""Makes the links from a run to its repository, branch, pull request and commit on the forge."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from django.conf import settings

from seals.models import Run

# The paths of a branch, a pull request and a commit, below a repository's own address.
_PATHS = {
    "github": ("tree", "pull", "commit"),
    "gitlab": ("-/tree", "-/merge_requests", "-/commit"),
    "gitea": ("src/branch", "pulls", "commit"),
    "bitbucket": ("branch", "pull-requests", "commits"),
}
# A word in a host's name, and the kind of forge that it gives away.
_KINDS_BY_WORD = {**{kind: kind for kind in _PATHS}, "forgejo": "gitea", "codeberg": "gitea"}


@dataclass(frozen=True)
class ForgeLinks:
    """Holds an address for each part that the run names, where the kind of forge is known."""

    repository: str = ""
    branch: str = ""
    pull_request: str = ""
    commit: str = ""


def forge_links(run: Run) -> ForgeLinks:
    # A seal's text is a stranger's, so only a plain name becomes a link, and it leads to the host that is shown.
    match = re.fullmatch(r"([a-z0-9-]+(?:\.[a-z0-9-]+)*)((?:/[\w~-][\w.~-]*){2,})", run.repository, re.ASCII)
    if match is None:
        return ForgeLinks()
    host, path = match.groups()
    guessed = next((kind for word, kind in _KINDS_BY_WORD.items() if word in host), None)
    kind, server = settings.FORGES.get(host, (guessed, f"https://{host}"))
    repository = server + path
    if kind is None:
        return ForgeLinks(repository)
    parts = (run.branch, str(run.pull_request or ""), run.git_head)
    links = (part and f"{repository}/{below}/{quote(part)}" for below, part in zip(_PATHS[kind], parts, strict=True))
    return ForgeLinks(repository, *links)
