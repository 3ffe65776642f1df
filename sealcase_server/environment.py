"""The settings that take more than reading a variable, such as the mail server and the data folder's secret key."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sealcase import config
from sealcase.errors import UsageError


def mail_server() -> tuple[str, int, str, str, str]:
    """Returns the host, port, user, password and scheme of `SEALCASE_SMTP_URL`."""
    if not config.text("SMTP_URL"):
        return "", 25, "", "", ""
    with suppress(ValueError, KeyError):
        url = urlsplit(config.text("SMTP_URL"))
        usual_port = {"smtp": 25, "smtp+tls": 587, "smtps": 465}[url.scheme]
        user = unquote(url.username or "")
        password = unquote(url.password or "")
        if url.hostname:
            return url.hostname, url.port or usual_port, user, password, url.scheme
    raise UsageError("SEALCASE_SMTP_URL must look like smtp+tls://USER:PASSWORD@HOST:587, smtps://… or smtp://….")


def forges() -> dict[str, tuple[str, str]]:
    """Returns the kind and the address of each forge in `SEALCASE_FORGES`, by its host."""
    found = {}
    for entry in config.words("FORGES"):
        match = re.fullmatch(r"(github|gitlab|gitea|bitbucket)=(https?://([\w.-]+)(?::\d+)?)/?", entry.lower())
        if match is None:
            raise UsageError(
                f"SEALCASE_FORGES has {entry!r}. Each entry must look like gitea=https://git.example.com, "
                "with the kind github, gitlab, gitea or bitbucket."
            )
        kind, address, host = match.groups()
        found[host] = (kind, address)
    return found


def sign_on_provider() -> tuple[str, str, str]:
    """Returns the issuer, the client's id and its secret, or three empty texts if sign-on is off."""
    names = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
    issuer, client_id, secret = map(config.text, names)
    missing = [config.PREFIX + name for name in names if not config.text(name)]
    if 0 < len(missing) < len(names):
        raise UsageError(f"Single sign-on also needs {' and '.join(missing)}.")
    issuer = issuer.removesuffix("/.well-known/openid-configuration").rstrip("/")
    # Without TLS, anyone on the way could answer for the provider.
    if issuer and not re.match(r"https://\w|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", issuer):
        raise UsageError("SEALCASE_OIDC_ISSUER must look like https://login.example.com. Only loopback may use http.")
    return issuer, client_id, secret


def data_dir() -> Path:
    shared = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    chosen = config.text("DATA_DIR") or Path(shared, "sealcase-server")
    return Path(chosen).expanduser().resolve()


def secret_key() -> str:
    """Returns the key that is set, or the one in the data folder, or an empty string before that is made."""
    with suppress(FileNotFoundError):
        return config.text("SECRET_KEY") or (data_dir() / "secret-key").read_text().strip()
    return ""


def prepare_data_dir() -> None:
    """Makes the data folder, and a secret key in it unless there is one."""
    folder = data_dir()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not secret_key():
            # A link appears whole or not at all, so processes that start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=folder) as file, suppress(FileExistsError):
                file.write(secrets.token_urlsafe(48))
                file.flush()
                os.fsync(file.fileno())
                os.link(file.name, folder / "secret-key")
    except OSError as error:
        raise UsageError(f"can't use {folder} for data: {error.strerror}. Set SEALCASE_DATA_DIR.") from None


def enter_demo() -> None:
    """Keeps the demo's runs and logins away from any real data that the environment names."""
    os.environ[config.PREFIX + "DATA_DIR"] = str(data_dir() / "demo")
    for name in ("DATABASE_URL", "REDIS_URL", "S3_BUCKET", "S3_ENDPOINT", "S3_ENCRYPTION", "S3_KMS_KEY", "PUBLIC_URL"):
        os.environ.pop(config.PREFIX + name, None)
    for name in ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET", "SSO_ONLY"):
        os.environ.pop(config.PREFIX + name, None)
