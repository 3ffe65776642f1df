"""Makes a copy of a settings file or a script in which each secret is replaced by a dummy of the same shape."""

import base64
import os
import re
from collections.abc import Collection, Iterable

from sealcase.secrets.files import is_credential_path, is_dotenv, may_hold_credentials
from sealcase.secrets.names import looks_secret, may_be_short_secret
from sealcase.secrets.pairs import url_passwords
from sealcase.secrets.scanner import Finding, Scanner
from sealcase.secrets.values import is_strong, is_worded

_PRIVATE_KEY = "a private key"
# AWS's secret has no shape, and a password may go on past the characters that the search allows.
_FOUND_IN_PART = ("an AWS key id", "a password in a connection string")
_SETTINGS_ENDINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf", ".properties")

_NAME = r"""(?<![\w.-])(?P<name>[A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*"""
_QUOTED = r""""(?P<double>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'"""
_BARE = r"""(?P<bare>[^\s"'{\[](?:\S|[ \t]+(?![\s#]))*)"""
_BARE_IN_JSON = r"(?P<bare>[\w.+-]+)"
_COMMENT = r"(?<!\S)#[^\r\n]*"
# The start of a list, or of a text of several lines.
_LONG_VALUE = r"""[|>\[]|\"\"\"|'''|\s*\n\s*-|[^\n]*\\\r?\n|"[^"\n]*\n|'[^'\n]*\n"""
# What a credential file may hold beside its settings: headings, names that hold others, and punctuation.
_LAYOUT = r"""(?m)^[ \t]*(?:export\b|\[[A-Za-z_. -]+\])|[A-Za-z_]{1,30}["']?[ \t]*[=:]|[\s{},"'\ufeff]"""
# Even one too short to be hidden elsewhere.
_URL_PASSWORD = r"(://[^\s/:@]*:)(?!\$\{)([^\s/@]+)(?=@)"
_NEVER_SECRET = r"(?i)|true|false|null|\$\{\w+\}"
# Beside its keys, a file of logins says what kind they are.
_DESCRIBES_A_LOGIN = r"auth_mode|type|token_type|scope|universe_domain|quota_project_id"
_BEARER = ("token_type", "Bearer")
_OWNS_A_LOGIN = r"account_?[iI]d|client_id|account"
# A rerun can't renew a login that its run didn't, so the copy never expires.
_DATES_A_LOGIN = r"expiry(?:_date)?|expires(?:_?[aA]t)?|last_refresh"
_WEB_TOKEN = r"eyJ[\w-]+\.[\w-]+\.[\w-]*"
# Programs check how a key begins.
_KEPT_START = (
    r"(?:https?|postgres\w*|mysql|rediss?)://|sk-(?:ant-api\d\d-|(?:ant|proj|or|svcacct)-)?"
    r"|gh[pousr]_|github_pat_|glpat-|gsk_|hf_|xox[abeprs]-|[sr]k_(?:live|test)_|AIza|AKIA|"
)


def is_settings_file(path: str) -> bool:
    return path.endswith(_SETTINGS_ENDINGS) or may_hold_credentials(path)


def with_dummies(path: str, data: bytes, scanner: Scanner, not_secret: Collection[str] = ()) -> bytes | None:
    """Returns None if the file's secrets can't be told from the rest. Comments go, since they often hold old keys."""
    text = os.fsdecode(data)
    if "PRIVATE KEY" in text or "\0" in text:
        return None
    scanner = scanner.knowing(dict.fromkeys(url_passwords(text), "password"))

    def is_secret_name(name: str) -> bool:
        return (looks_secret(name) or may_be_short_secret(name)) and name not in not_secret

    if any(is_secret_name(match["name"]) for match in re.finditer(f"{_NAME}(?={_LONG_VALUE})", text)):
        return None
    bare = _BARE_IN_JSON if path.endswith(".json") else _BARE
    setting_or_comment = re.compile(f"{_NAME}(?:{_QUOTED}|{bare})|{_COMMENT}")
    # In a file that is known to hold credentials, whatever we don't recognise may be one.
    is_credential = is_credential_path(path)
    if is_credential and re.sub(_LAYOUT, "", setting_or_comment.sub("", text)):
        return None

    is_login = path.endswith(".json") and may_hold_credentials(path)

    def needs_a_dummy(name: str, value: str) -> bool:
        if re.fullmatch(_NEVER_SECRET, value):
            return False
        if is_login and re.fullmatch(_OWNS_A_LOGIN, name):
            return True
        return is_secret_name(name) and (name, value) != _BEARER

    parts = []
    done = 0
    for match in setting_or_comment.finditer(text):
        start, end = match.span(match.lastgroup or 0)
        value = text[start:end]
        name = match["name"]
        if name is None:
            value = ""
        elif is_login and re.fullmatch(_DATES_A_LOGIN, name) and re.fullmatch(r"[\d:.+TZ-]+", value):
            value = "9" * len(value) if value.isdigit() else "2999" + value[4:]
        elif needs_a_dummy(name, value):
            value = _dummy(value)
        elif is_credential and name not in not_secret and not _is_told_apart(path, name, value, scanner):
            return None
        parts += [text[done:start], value]
        done = end
    copy = re.sub(_URL_PASSWORD, lambda match: match[1] + _dummy(match[2]), "".join((*parts, text[done:])))
    copied = os.fsencode(copy)
    return _replace_findings(copied, scanner.findings(copied))


def script_with_dummies(data: bytes, scanner: Scanner) -> bytes | None:
    """Replaces each key in a program's text. Returns None where a finding hints at more than it covers."""
    findings = list(scanner.literal_findings(data))
    if not findings or any(_may_leave_a_secret(finding, data) for finding in findings):
        return None
    return _replace_findings(data, findings)


def _may_leave_a_secret(finding: Finding, data: bytes) -> bool:
    if finding.what == _PRIVATE_KEY:
        return not data.endswith(b"-----", 0, finding.end)
    # A script with one of this machine's own secrets may have been given more.
    return finding.what in _FOUND_IN_PART or (finding.value is not None and is_strong(finding.value))


def dummy_web_token() -> str:
    """Makes a JSON Web Token that says only that it lasts. Clients read theirs, though they can't check it."""
    parts = (base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b'{"alg":"none"}', b'{"exp":9999999999}'))
    return ".".join([*parts, "a"])


def _is_told_apart(path: str, name: str, value: str, scanner: Scanner) -> bool:
    """Tells whether a credential file's value is a known secret, an ordinary setting, or made of the two."""
    rest = re.sub(r"\[secret:[^\]]*\]", "", scanner.mask_text(value))
    if re.fullmatch(_NEVER_SECRET, rest):
        return True
    if re.fullmatch(_DESCRIBES_A_LOGIN, name):
        return is_worded(rest)
    # Only a `.env` file is meant to hold ordinary settings too.
    if not is_dotenv(path):
        return False
    return name.upper().endswith("MODEL") or is_worded(rest)


def _replace_findings(data: bytes, findings: Iterable[Finding]) -> bytes:
    copy = bytearray(data)
    for finding in findings:
        secret = data[finding.start : finding.end].decode("latin-1")
        # In base64, even the places of the separators tell of a key.
        dummy = "a" * len(secret) if finding.what == _PRIVATE_KEY else _dummy(secret)
        copy[finding.start : finding.end] = dummy.encode()
    return bytes(copy)


def _dummy(secret: str) -> str:
    """Keeps a secret's length, its well-known start and its separators. A number stays a number."""
    if secret.isdigit():
        return "1" * len(secret)
    if re.fullmatch(_WEB_TOKEN, secret) and len(secret) >= len(dummy_web_token()):
        return dummy_web_token().ljust(len(secret), "a")
    start = re.match(_KEPT_START, secret)
    assert start
    # An `a` is a hexadecimal digit too.
    return start[0] + re.sub(r"[^_.:/@=-]", "a", secret[start.end() :])
