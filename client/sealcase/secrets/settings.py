"""Judges a settings file by what it holds, since no list of file names is ever complete."""

import codecs
import os
import re
from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import cache

from ahocorasick_rs import BytesAhoCorasick

from sealcase.format.text import decode_text
from sealcase.secrets.names import KINDS_OF_KEY, looks_secret, names_a_password, names_a_secret
from sealcase.secrets.pairs import secrets_within, settings_in
from sealcase.secrets.values import is_literal, is_plain, is_strong, is_worded

MAX_BYTES = 128 << 10
"""A larger file is data."""
RULES = "settings 3"
"""Change this with the rules, so that files are judged again."""

_ENDINGS = (
    *(".json", ".jsonc", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".config", ".cnf", ".xml"),
    *(".properties", ".tfvars", ".hcl", ".env", ".ovpn"),
)
_KEY_ENDINGS = (".key", ".token", ".secret")
_CODE_ENDINGS = (".py", ".js", ".ts", ".php", ".rb", ".exs", ".sbt")
_NAMED_FOR_SETTINGS = r"(?i)(?:settings|config|secret|credential|env).*\.(?:py|js|ts|php|rb|exs|sbt|sh|txt)\Z"
_HINT = r"(?i)pass|pw|secret|token|key"
# Every file of a workspace comes by, and this rules most out quickly.
_ANY_HINT = re.compile(r"settings|config|secret|credential|env|pass|pw|token|key")
_TOOLCHAINS = (
    r"/(?:node_modules|site-packages|pkg/mod|\.rustup/toolchains|\.cargo/(?:registry|git)|\.m2/repository"
    r"|\.(?:pyenv|nvm|rbenv)/versions|\.sdkman/candidates|(?:\.asdf|mise)/installs)/"
)
# People add `export API_TOKEN=…` to the scripts that activate an environment.
_ACTIVATION = r"/(?:bin/(?:post)?activate(?:\.(?:fish|csh))?|conda/activate\.d/[^/]+)\Z"
_TEST_DATA = r"/(?:testdata|fixtures)/"
_EXAMPLES = r"(?i)(?:^|[/._-])(?:tests?|testdata|specs?|fixtures?|mocks?|examples?|samples?|docs?|locales?|i18n)[/._-]"
_MADE_UP = r"(?i)example|sample|dummy|placeholder|change.?(?:me|this|it)|replace|your|insecure|xxxx|12345|abcde|\.\.\."
# As mail programs and `.netrc` write a setting.
_WITHOUT_A_SIGN = r"(?m)^[ \t]*(password)[ \t]+([^\s=:]\S*)\s*$"
# The first word after a name, which may open a list, stand on the next line, or have more settings after it.
_FIRST_WORD = (
    r"""(?<![\w./-])([A-Za-z_][\w.-]{0,99}+)(?=["']?[ \t]*[:=>][ \t]*(?:[|>]-?|\[)?\s*(?:- )?["']?"""
    r"""([\w+/.~-]++=*+)["']?[ \t]*(?:[,\]}\r\n]|</|\Z))"""
)
# A Secret of Kubernetes keeps its values under any names.
_KUBERNETES_DATA = r"(?ms)^kind: Secret\s(?:(?!^---).)*?^(?:data|stringData):[ \t\r]*\n((?: [^\n]*\n?)+)"
_MIN_IN_SOURCE = 10


class Origin(Enum):
    """Says whose a file is. That decides how readily it is taken to hold a secret."""

    WORKSPACE = auto()
    """One of the workspace's own files, which are meant to be shared."""
    INSTALLED = auto()
    """A file of the system or of a package."""
    PRIVATE = auto()
    """Any other that the run found, such as a git-ignored file or one in home."""
    RESULT = auto()
    """What the run left."""


def origin_by_place(path: str, origin: Origin) -> Origin:
    """Takes a file for installed if it lies where a version manager or a package manager keeps its own."""
    if origin is Origin.PRIVATE and re.search(_TOOLCHAINS, path):
        return Origin.INSTALLED
    return origin


def is_judged(name: str, origin: Origin) -> bool:
    """Tells whether a file may be settings. Its name is absolute only if it lies outside the workspace."""
    if origin is not Origin.WORKSPACE and _activates_an_environment(name):
        return True
    # Installed settings lie in /etc, or in a folder such as /usr/local/etc.
    if origin is Origin.INSTALLED and "/etc/" not in name:
        return False
    last = name.rpartition("/")[2].lower()
    is_settings = last.endswith(_ENDINGS) or "." not in last[1:]
    if not is_settings and not _ANY_HINT.search(last):
        return False
    if is_settings or re.search(_NAMED_FOR_SETTINGS, last) or _may_be_one_secret(last):
        return not re.search(_EXAMPLES if origin is Origin.WORKSPACE else _TEST_DATA, name)
    return False


def secret_settings(name: str, data: bytes, origin: Origin, not_secret: Collection[str] = ()) -> dict[str, str]:
    """Returns the secrets that a file sets, each with the name of its setting."""
    data = without_utf16(data)
    is_installed_script = origin is Origin.INSTALLED and data.startswith(b"#!") and not _activates_an_environment(name)
    if b"\0" in data[:1024] or is_installed_script:
        return {}
    last = name.rpartition("/")[2].lower()
    is_users_own = origin is Origin.PRIVATE and name.startswith("/") and "/." in name
    found = []
    # Cargo keeps a hash there under the name of each target, such as `bin-keys`.
    is_named_by_a_tool = "/.fingerprint/" in name
    if _may_be_one_secret(last) and not is_named_by_a_tool and len(data.split()) == 1 and b"{" not in data:
        bare = os.fsdecode(data.strip())
        # Bazel's `install_base_key` only repeats the name of its folder.
        if bare not in name.split("/"):
            found.append((last, bare))
    if b"kind: Secret" in data:
        for block in re.findall(_KUBERNETES_DATA, os.fsdecode(data)):
            found += settings_in(block)
    for passage in _passages(data):
        found += secrets_within(passage)
        settings = list(settings_in(passage))
        settings += [(setting, value) for setting, value in re.findall(_FIRST_WORD, passage) if not is_plain(value)]
        if is_users_own:
            settings += re.findall(_WITHOUT_A_SIGN, passage)
        found += [(setting, value) for setting, value in settings if _promises_a_secret(setting, value, last)]
    if last.endswith(_CODE_ENDINGS):
        found = [(setting, value) for setting, value in found if _is_quoted(value, data)]
    return {
        value: setting
        for setting, value in found
        if setting not in not_secret and _is_secret(setting, value, is_users_own=is_users_own)
    }


def without_utf16(data: bytes) -> bytes:
    """Turns what Windows saves as UTF-16 into UTF-8, and leaves other bytes as they are."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return decode_text(data, errors="replace").encode()
    return data


def _activates_an_environment(name: str) -> bool:
    return "activate" in name and re.search(_ACTIVATION, name) is not None


def _promises_a_secret(setting: str, value: str, file: str) -> bool:
    if names_a_secret(setting.removesuffix("s")) or names_a_secret(setting):
        return True
    # `stripe_key` is a secret in settings, but data has keys of its own, such as `row_key`.
    may_be_data = file.endswith((".json", ".xml")) and not setting.isupper()
    return setting.lower().endswith("_key") and looks_secret(setting) and not may_be_data and is_strong(value)


def _is_quoted(value: str, code: bytes) -> bool:
    return any(os.fsencode(f"{quote}{value}{quote}") in code for quote in "\"'")


def _may_be_one_secret(last: str) -> bool:
    """Tells whether a file is named as one that holds a bare secret is, such as `api_token.txt` or `prod.key`."""
    if last.endswith(_KEY_ENDINGS):
        return True
    stem = last.removesuffix(".txt")
    return "." not in stem[1:] and re.search(_HINT, stem) is not None and looks_secret(stem)


def _is_secret(setting: str, value: str, *, is_users_own: bool) -> bool:
    # Neither a sentence in a translation nor a line of code is a secret.
    if not is_literal(value) or not re.fullmatch(r"[!-~]+", value) or re.match(r"[\w.]+[(\[]|\w+://|[\^~]\d", value):
        return False
    # Nobody keeps examples in the settings of their tools.
    if is_users_own and names_a_password(setting):
        return True
    if len(value) < _MIN_IN_SOURCE or is_plain(value):
        return False
    if is_users_own:
        return True
    if re.search(_MADE_UP, value):
        return False
    if re.search(r"\d", value):
        return not is_worded(value) or (is_strong(value) and re.search(r"\d{4}", value) is not None)
    # Without a digit, only a jumble of capitals and small letters tells a key from a name in the code.
    return len(re.findall(r"[a-z][A-Z]{2}|[A-Z][a-z][A-Z]", value)) >= 2


def _passages(data: bytes) -> Iterator[str]:
    """Yields each line that has a word for a secret, with the next line. Parsing all of them would be slow."""
    done = 0
    for _, start, end in _secret_words().find_matches_as_indexes(data.lower()):
        if start >= done:
            done = _end_of_line(data, end)
            yield os.fsdecode(data[data.rfind(b"\n", 0, start) + 1 : _end_of_line(data, done + 1)])


def _end_of_line(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return end if end >= 0 else len(data)


@cache
def _secret_words() -> BytesAhoCorasick:
    keys = [f"{kind.lower()}{between}key" for kind in KINDS_OF_KEY for between in ("", "_", "-", ".")]
    words = ["pass", "pwd", "secret", "token", 'auth"', "auth:", "auth=", "auth ", "authorization", "_key", *keys]
    return BytesAhoCorasick([word.encode() for word in words])
