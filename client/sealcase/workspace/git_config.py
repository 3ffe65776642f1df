"""Picks the settings of a repository that a seal may hold."""

import os
import re
from collections.abc import Iterable, Sequence

from sealcase.format.git_settings import Setting, is_safe_setting, is_setting_for_reruns
from sealcase.format.text import to_os
from sealcase.secrets.names import looks_secret

_PLAIN_PART = r"[A-Z]?[a-z]{1,15}|[A-Z]{1,8}|[0-9]{1,3}|python3"
# An address, or a short option that OpenSSL, curl or a database's client takes a secret after.
_MAY_PRECEDE_A_SECRET = r"://|@(?!\{)|(?:^|\s)-(?:[kKu]\s|p\S)"


def settings_in(records: Iterable[str]) -> list[Setting]:
    """Reads what `git config --list -z` prints. A name without a value means true."""
    parts = (record.partition("\n") for record in records)
    return [(key, value if has_value else "true") for key, has_value, value in parts]


def settings_to_seal(settings: Sequence[Setting]) -> list[Setting]:
    known = [(key, value) for key, value in settings if is_setting_for_reruns(key)]
    doubtful = {key for key, value in known if not is_safe_setting(key) and not _is_plain(value)}
    # Git refuses to work with half of a filter that is required.
    doubtful_filters = tuple(key.rpartition(".")[0] + "." for key in doubtful if key.startswith("filter."))
    return [
        (key, _without_credentials(value))
        for key, value in known
        if key not in doubtful and not key.startswith(doubtful_filters)
    ]


def _is_plain(value: str) -> bool:
    """A command may hold a password that nothing marks as one. So it may have only plain words and real paths."""
    if re.search(_MAY_PRECEDE_A_SECRET, value):
        return False
    words = [word for word in re.split(r"""[\s"'!]+""", value) if not _is_existing_path(word)]
    parts = re.findall(r"[^\W_]+", " ".join(words))
    return all(re.fullmatch(_PLAIN_PART, part) and not looks_secret(part) for part in parts)


def _is_existing_path(word: str) -> bool:
    return word.startswith("/") and os.path.exists(to_os(word))


def _without_credentials(value: str) -> str:
    """Drops what a remote's address may carry before its host or in its query: a token often stands there alone."""
    if "://" not in value:
        return value
    return re.sub(r"(?<=://)(?!git@)[^/]*@", "", value).partition("?")[0]
