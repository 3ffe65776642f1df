"""Finds the values of secrets: in a command line, in variables, and in credential files."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from sealcase.format.paths import is_within
from sealcase.format.text import from_os, to_os
from sealcase.host.files import real_path
from sealcase.secrets import settings
from sealcase.secrets.arguments import secret_arguments
from sealcase.secrets.binary_keys import mark_of_binary_key
from sealcase.secrets.files import HOME_CREDENTIALS, HOME_SETTINGS, is_credential_path, may_hold_credentials, secrets_in
from sealcase.secrets.names import looks_secret
from sealcase.secrets.pairs import url_passwords
from sealcase.secrets.scanner import Scanner, secret_values
from sealcase.secrets.settings import Origin
from sealcase.secrets.values import is_worded
from sealcase.store.source import CHUNK

# The names of variables and options that point to a file of credentials without sounding secret, or to settings.
_POINTS_TO_CREDENTIALS = r"(?i).*(?:NETRC|KUBECONFIG|PGPASSFILE|PGSSLKEY|ENV[-_]?FILE|DOTENV.*)"
_POINTS_TO_SETTINGS = r"(?i).*(?:CONFIG|CONF|CFG|RC|SETTINGS|PROFILES?|SERVICE)"
_WORD_FOR_A_FILE = r"(?i)[-_]?(?:FILE|PATH)\Z"

ReadHead = Callable[[str], bytes]
"""Returns the first piece of the file at a path, with UTF-16 turned into UTF-8."""


class NotSecret(Struct, frozen=True):
    """The names and files that a project says only sound secret. Its word holds for no file outside `root`."""

    names: tuple[str, ...] = ()
    root: str = ""

    def names_for(self, path: str) -> tuple[str, ...]:
        if self.names and is_within(real_path(path), self.root):
            return self.names
        return ()

    def clears(self, path: str) -> bool:
        """Tells whether a whole file, or a folder above it, is said to hold no secret."""
        name = self.name_of(path)
        is_listed = any(name == entry or (entry.endswith("/") and name.startswith(entry)) for entry in self.names)
        return is_listed and bool(self.names_for(path))

    def name_of(self, path: str) -> str:
        """Returns a file's name in the workspace, or else its path."""
        return path.removeprefix(f"{self.root}/") if self.root else path


NO_NAMES = NotSecret()


def scanner_for(
    arguments: Sequence[str], environ: Mapping[str, str], paths: Iterable[str], not_secret: NotSecret = NO_NAMES
) -> Scanner:
    """Returns a scanner for the secrets that a command starts with, those in any of `paths` included."""
    pointers = [*environ.items(), *_options_in(arguments)]
    # Where a value stands in several places, its mask names the last of these.
    return Scanner(
        secrets_in_files(paths, not_secret)
        | _secrets_pointed_to(pointers, not_secret)
        | secret_arguments(arguments, not_secret.names)
        | secret_values(environ, not_secret.names)
    )


def credential_paths_in(home: str) -> list[str]:
    return [f"{home}/{name}" for name in (*HOME_CREDENTIALS, *HOME_SETTINGS)]


def head_on_disk(path: str) -> bytes:
    return _read(path, CHUNK)


def secrets_in_files(paths: Iterable[str], not_secret: NotSecret, read: ReadHead = head_on_disk) -> dict[str, str]:
    """Returns the secrets in those of the paths that are credential files, or settings that may hold one."""
    values = {}
    for path in filter(may_hold_credentials, paths):
        if not not_secret.clears(path):
            text = os.fsdecode(read(path))
            values.update(secrets_in_text(not_secret.name_of(path), text, not_secret.names_for(path)))
    return values


def secrets_in_text(name: str, text: str, not_secret: Collection[str] = ()) -> dict[str, str]:
    """Returns the secrets in the text of a credential file, each with where it came from."""
    if not text:
        return {}
    return _secrets_of_file(name, text, not_secret, is_credential=is_credential_path(name))


def _secrets_of_file(name: str, text: str, not_secret: Collection[str], *, is_credential: bool) -> dict[str, str]:
    found = dict.fromkeys(url_passwords(text), "") | secrets_in(name, text, not_secret, is_credential=is_credential)
    if is_credential and (mark := mark_of_binary_key(name, os.fsencode(text))):
        found[mark] = ""
    return with_origins(found, name)


def secrets_in_private_settings(paths: Iterable[str], not_secret: NotSecret) -> dict[str, str]:
    """Returns the secrets in those of the paths that only their contents show to hold some."""
    values = {}
    for path in paths:
        if settings.is_judged(not_secret.name_of(path), Origin.PRIVATE):
            values.update(secret_settings_in(path, _read(path, settings.MAX_BYTES), Origin.PRIVATE, not_secret)[1])
    return values


def secrets_in_results(paths: Sequence[str], not_secret: NotSecret, read: ReadHead = head_on_disk) -> dict[str, str]:
    """Returns the secrets in the files that a run wrote, whether their names or their contents tell of them."""
    values = {}
    for path in paths:
        if settings.is_judged(not_secret.name_of(path), Origin.RESULT) and len(data := read(path)) < settings.MAX_BYTES:
            values.update(secret_settings_in(path, data, Origin.RESULT, not_secret)[1])
    return values | secrets_in_files(paths, not_secret, read)


def secret_settings_in(
    path: str, data: bytes, origin: Origin, not_secret: NotSecret
) -> tuple[str | None, dict[str, str]]:
    """Judges a file by its contents. Returns the name of its first secret setting, and all of their values."""
    name = not_secret.name_of(path)
    found = settings.secret_settings(name, data, origin, not_secret.names_for(path))
    if not found or not_secret.clears(path):
        return None, {}
    return _safe_to_show(next(iter(found.values()))) or "without a name", with_origins(found, name)


def with_origins(settings_by_value: Mapping[str, str], file: str) -> dict[str, str]:
    """Names the origin of each value as `Scanner` wants it."""
    origins = {}
    for value, setting in settings_by_value.items():
        origins[value] = f"{setting} in {file}" if _safe_to_show(setting) else file
    return origins


def _safe_to_show(setting: str) -> str:
    # What we took for a name may be a part of a key.
    return setting if is_worded(re.sub(r"(?<=[a-z])(?=[A-Z][a-z]{2})", "_", setting)) else ""


def _options_in(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    for argument, following in zip(arguments, (*arguments[1:], ""), strict=False):
        if argument.startswith("--"):
            name, _, value = argument.partition("=")
            yield name, value or following


def _secrets_pointed_to(pointers: Iterable[tuple[str, str]], not_secret: NotSecret) -> dict[str, str]:
    """Returns the secrets in the files that variables and options name, whatever those files are called."""
    values = {}
    for pointer, target in pointers:
        stem = re.sub(_WORD_FOR_A_FILE, "", pointer)
        holds_credentials = looks_secret(stem) or re.fullmatch(_POINTS_TO_CREDENTIALS, pointer)
        if not holds_credentials and not re.fullmatch(_POINTS_TO_SETTINGS, stem):
            continue
        # KUBECONFIG is a list.
        for part in filter(os.path.isfile, map(os.path.expanduser, target.split(os.pathsep))):
            path = from_os(os.path.realpath(part))
            if pointer in not_secret.names_for(path) or not_secret.clears(path):
                continue
            data = _read(path, settings.MAX_BYTES)
            values.update(secret_settings_in(path, data, Origin.PRIVATE, not_secret)[1])
            if holds_credentials and len(data) < settings.MAX_BYTES:
                values.update(_secrets_in_credentials(path, data, not_secret))
    return values


def _secrets_in_credentials(path: str, data: bytes, not_secret: NotSecret) -> dict[str, str]:
    name = not_secret.name_of(path)
    text = os.fsdecode(data)
    # The lines of a certificate or a public key are no secret, and a private key is found by its shape.
    if "-----BEGIN " in text[:200] or path.endswith(".pub"):
        return {}
    return _secrets_of_file(name, text, not_secret.names_for(path), is_credential=True)


def _read(path: str, most: int) -> bytes:
    # Opening a pipe would wait for a writer.
    if os.path.isfile(to_os(path)):
        with suppress(OSError), open(to_os(path), "rb") as file:
            return settings.without_utf16(file.read(most))
    return b""
