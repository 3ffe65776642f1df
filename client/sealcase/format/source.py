"""Spells the parts of a seal's `source` in one way, whichever remote, CI system or poster they come from."""

import re

# `https://user@host:3000/owner/name.git`, `git@host:owner/name.git`, or `host/owner/name` as it is sealed.
_REMOTE = (
    r"(?:(?:https?|ssh|git|git\+ssh|git\+https)://(?:[^/]*@)?(?P<in_url>[\w.-]+)(?::\d*)?/"
    r"|(?:[^/@:]+@)?(?P<before_colon>[\w.-]{2,}):/?(?!/)"
    r"|(?P<bare>\w[\w.-]*)/(?=[^/]+/[^/]))"
    r"(?P<path>[^?#\s]+)(?:[?#].*)?"
)
_LONGEST_REMOTE = 2000
_HIGHEST_NUMBER = 2**31 - 1


def repository_name(remote: str) -> str | None:
    """Returns `host/owner/name` for a remote's address, without its port and credentials. A folder has no such name."""
    match = re.fullmatch(_REMOTE, remote.strip()[:_LONGEST_REMOTE], re.IGNORECASE)
    if match is None:
        return None
    host = match["in_url"] or match["before_colon"] or match["bare"]
    path = match["path"].strip("/").removesuffix(".git")
    if not path:
        return None
    return f"{host.lower()}/{path}"


def pull_request_number(value: object) -> int | None:
    """Reads `12`, `12.0`, `"12"`, `"#12"` or GitLab's `"!12"`. CI systems say "none" with an empty text or `false`."""
    match = re.fullmatch(r"[#!]?([0-9]{1,10})(?:\.0)?", str(value).strip())
    if match and 0 < int(match[1]) <= _HIGHEST_NUMBER:
        return int(match[1])
    return None
