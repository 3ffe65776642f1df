"""Says what to do about a withheld file, from the reason that its seal gives."""

import json
import re

CREDENTIAL_FILE = "a credential file"
SECRET_SETTING = "holds a secret setting, "
_KNOWN_VALUE = r"holds the value of (?:(?P<setting>.*?) in )?(?P<source>.+)"


def how_to_clear(name: str, reason: str) -> str:
    """`name` is the file's, which is absolute only outside the workspace."""
    known = re.fullmatch(_KNOWN_VALUE, reason)
    entry = entry_that_clears(name, reason)
    if entry:
        return _add("If that is no secret" if known else "If it holds no secret", entry)
    if known:
        return "That file is outside the workspace, so nothing clears the value. Take it out of this one."
    if reason == CREDENTIAL_FILE or reason.startswith(SECRET_SETTING):
        return "Nothing clears a file outside the workspace. Keep what the run needs of it in another file."
    if "node_modules/" in name:
        return "If its package was published so, install that with npm or pnpm on this machine, and keep their cache."
    return "Nothing clears that. If it is a test's, have the test put it together or generate it."


def entry_that_clears(name: str, reason: str) -> str | None:
    """Returns what `not_secret` would have to hold for a file to be sealed, if anything can do that."""
    known = re.fullmatch(_KNOWN_VALUE, reason)
    if known:
        return None if known["source"].startswith("/") else known["setting"] or known["source"]
    is_by_settings = reason == CREDENTIAL_FILE or reason.startswith(SECRET_SETTING)
    return name if is_by_settings and not name.startswith("/") else None


def _add(condition: str, entry: str) -> str:
    return f"{condition}, add {json.dumps(entry, ensure_ascii=False)} to `[capture] not_secret` in sealcase.toml."
