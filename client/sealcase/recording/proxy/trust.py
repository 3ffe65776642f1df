"""Reads which certificate authorities the user's clients trust, and has a run's clients trust one more."""

import os
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_REPLACING_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE", "PIP_CERT"),
    *("CARGO_HTTP_CAINFO", "npm_config_cafile", "CODEX_CA_CERTIFICATE"),
)
"""Each names a file of all the certificate authorities that some clients trust."""
_ADDING_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
"""Each names a file of those that some clients trust beside their own."""
_SETTINGS_FILES = (
    *(".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".gitconfig", ".config/git/config"),
    *("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "/etc/pip.conf", "/etc/gitconfig"),
)
_TRUST_SETTING = rb"""(?im)^[ \t]*(?:cafile|cert|sslCAInfo)[ \t]*=[ \t]*"?([~/][^\s"\x00]*)"""
# Where systems keep their trust, for a Python that was built for another.
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")


class Bundles:
    """Writes files into `folder` that add a certificate to what each kind of client trusts."""

    def __init__(self, certificate: bytes, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder = folder
        self._wget_settings = _content(environ.get("SYSTEM_WGETRC") or "/etc/wgetrc")
        usual = environ.get("SSL_CERT_FILE") or _system_bundle()
        trusted = {name: environ.get(name) or usual for name in _REPLACING_VARIABLES}
        trusted |= {name: environ.get(name, "") for name in _ADDING_VARIABLES}
        # These fall back on another variable, which may name the user's own authority.
        trusted["REQUESTS_CA_BUNDLE"] = environ.get("REQUESTS_CA_BUNDLE") or trusted["CURL_CA_BUNDLE"]
        for name in ("AWS_CA_BUNDLE", "PIP_CERT"):
            trusted[name] = environ.get(name) or trusted["REQUESTS_CA_BUNDLE"]
        names = {source: f"trust-{number}.pem" for number, source in enumerate(dict.fromkeys(trusted.values()))}
        added = b"\n".join([certificate, *map(_content, _trusted_by_tools(environ))])
        for source, name in names.items():
            (folder / name).write_bytes(added + b"\n" + _content(source))
        self._files = {variable: names[source] for variable, source in trusted.items()}

    def variables(self, seen_at: str) -> dict[str, str]:
        """Makes the variables for a command that finds the folder at this path."""
        variables = {variable: f"{seen_at}/{name}" for variable, name in self._files.items()}
        # wget has no variable for it.
        setting = os.fsencode(f"\nca_certificate = {variables['SSL_CERT_FILE']}\n")
        (self._folder / "wgetrc").write_bytes(self._wget_settings + setting)
        return variables | {"SYSTEM_WGETRC": f"{seen_at}/wgetrc"}


def users_trust(environ: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts the certificates that the agent's own client would have trusted."""
    usual = environ.get("SSL_CERT_FILE") or None
    context = ssl.create_default_context(cafile=usual, capath=environ.get("SSL_CERT_DIR") or None)
    # Python's stricter rules, from 3.13 on, refuse many a company's authority that the agent's client takes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    in_variables = map(environ.get, (*_REPLACING_VARIABLES, *_ADDING_VARIABLES))
    for path in {*in_variables, *_trusted_by_tools(environ)} - {usual, None, ""}:
        with suppress(OSError):
            context.load_verify_locations(path)
    return context


def _trusted_by_tools(environ: Mapping[str, str]) -> set[str]:
    """Finds the authorities that npm, pip and git are set to trust. Our variables override those settings."""
    home = environ.get("HOME")
    if not home:
        return set()
    text = b"\n".join(_content(os.path.join(home, name)) for name in _SETTINGS_FILES)
    paths = (os.path.join(home, os.fsdecode(path).removeprefix("~/")) for path in re.findall(_TRUST_SETTING, text))
    # npm trusts Node's extra authorities only while it has no file of its own.
    of_npm = (environ.get(name, "") for name in ("NPM_CONFIG_CAFILE", "NODE_EXTRA_CA_CERTS"))
    return {*paths, *of_npm} - {"", _system_bundle()}


def _system_bundle() -> str:
    return next(filter(os.path.isfile, (ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLES)), "")


def _content(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""
