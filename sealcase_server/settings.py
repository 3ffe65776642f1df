"""Every setting comes from the environment; `docs/reference/operators.md` lists them.

Reading this module writes nothing.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from sealcase import __version__, config
from sealcase.errors import UsageError
from sealcase_server import environment

PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries templates/ and examples/ inside this package. A checkout has them at its root.
RESOURCE_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent

DATA_DIR = environment.data_dir()
UPLOAD_DIR = DATA_DIR / "uploads"
RERUN_DIR = Path(config.text("RERUN_DIR") or DATA_DIR / "reruns").resolve()
SECRET_KEY = environment.secret_key()
LOG_SECRET = config.text("LOG_SECRET") or SECRET_KEY
REDIS_URL = config.text("REDIS_URL")
S3_BUCKET = config.text("S3_BUCKET")
S3_ENDPOINT = config.text("S3_ENDPOINT")
if S3_ENDPOINT and not S3_BUCKET:
    raise UsageError("SEALCASE_S3_ENDPOINT is set, so SEALCASE_S3_BUCKET must name a bucket.")
S3_SYNC_DIR = config.text("S3_SYNC_DIR")
S3_KMS_KEY = config.text("S3_KMS_KEY")
# The first is the default.
_encryptions = ("aws:kms",) if S3_KMS_KEY else ("", "AES256", "aws:kms")
S3_ENCRYPTION = config.text("S3_ENCRYPTION", _encryptions[0])
if S3_ENCRYPTION not in _encryptions:
    raise UsageError("SEALCASE_S3_ENCRYPTION must be AES256 or aws:kms, and aws:kms with SEALCASE_S3_KMS_KEY.")
if S3_ENCRYPTION and not S3_BUCKET:
    raise UsageError("SEALCASE_S3_ENCRYPTION needs SEALCASE_S3_BUCKET. For local files, encrypt their disk.")

FORGES = environment.forges()
METRICS_TOKEN = config.text("METRICS_TOKEN")
WEBHOOK_ALLOW = [host.lower() for host in config.words("WEBHOOK_ALLOW")]
EMAIL_HOST, EMAIL_PORT, EMAIL_HOST_USER, EMAIL_HOST_PASSWORD, _mail_scheme = environment.mail_server()
EMAIL_USE_TLS = _mail_scheme == "smtp+tls"
EMAIL_USE_SSL = _mail_scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = config.text("EMAIL_FROM", "sealcase@localhost")

MAX_SEAL_BYTES = config.positive_number("MAX_SEAL_BYTES", 16 << 20)
MAX_SEAL_DEPTH = config.positive_number("MAX_SEAL_DEPTH", 64)
MAX_FILES = config.positive_number("MAX_FILES", config.CaptureLimits().max_files)
MAX_BLOB_BYTES = config.positive_number("MAX_BLOB_BYTES", 5 << 30)
MAX_RECORDING_BYTES = config.positive_number("MAX_RECORDING_BYTES", 128 << 20)
MAX_BATCH_BYTES = config.positive_number("MAX_BATCH_BYTES", 32 << 20)
MAX_BATCH_EXPANDED_BYTES = config.positive_number("MAX_BATCH_EXPANDED_BYTES", 2 << 30)
MAX_EXPORT_RUNS = config.positive_number("MAX_EXPORT_RUNS", 1000)
REQUESTS_PER_MINUTE = config.positive_number("REQUESTS_PER_MINUTE", 30_000)

_default_limits = config.RerunLimits()
RERUN_TIME_FACTOR = config.positive_number("RERUN_TIME_FACTOR", _default_limits.time_factor)
RERUN_MIN_SECONDS = config.positive_number("RERUN_MIN_SECONDS", _default_limits.min_seconds)
RERUN_MAX_SECONDS = config.positive_number("RERUN_MAX_SECONDS", _default_limits.max_seconds)
RERUN_MEMORY_BYTES = config.positive_number("RERUN_MEMORY_BYTES", _default_limits.memory_bytes)
RERUN_DISK_BYTES = config.positive_number("RERUN_DISK_BYTES", _default_limits.disk_bytes)
RERUN_OUTPUT_BYTES = config.positive_number("RERUN_OUTPUT_BYTES", _default_limits.output_bytes)
RERUN_PROCESSES = config.positive_number("RERUN_PROCESSES", _default_limits.processes)
RERUN_SOFTWARE_BYTES = config.positive_number("RERUN_SOFTWARE_BYTES", 10 << 30)
RERUN_LEASE_SECONDS = config.positive_number("RERUN_LEASE_SECONDS", 60)
RERUN_WORKERS = config.positive_number("RERUN_WORKERS", 2)
RERUN_NESTED_SANDBOXES = config.flag("RERUN_NESTED_SANDBOXES")
RERUN_HIDDEN = [Path(path) for path in config.text("RERUN_HIDDEN").split(":") if path]
SCRUB_SECONDS = config.positive_number("SCRUB_SECONDS", 24 * 3600)
ALLOW_UNSANDBOXED = config.flag("ALLOW_UNSANDBOXED")
WEB_WORKERS = config.positive_number("WEB_WORKERS", 2)


def _database() -> dict[str, Any]:
    database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "sealcase.sqlite3"}
    url = config.text("DATABASE_URL")
    if url:
        try:
            database = dict(dj_database_url.parse(url))
        except ValueError:
            # It is refused below, like any other engine.
            database = {"ENGINE": ""}
    if database["ENGINE"].endswith("sqlite3"):
        # A transaction that starts by reading can't wait for the write lock later, so each takes it at once.
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON"
        database["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas}
    elif database["ENGINE"].endswith("postgresql"):
        database["OPTIONS"] = {"connect_timeout": 10, "prepare_threshold": 2, **database.get("OPTIONS", {})}
    else:
        raise UsageError("SEALCASE_DATABASE_URL must look like postgres://USER:PASSWORD@HOST/NAME or sqlite:////PATH.")
    return database | {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}


DATABASES = {"default": _database()}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

PUBLIC_URL = config.text("PUBLIC_URL").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and not (_public.scheme in ("http", "https") and _public.hostname):
    raise UsageError("SEALCASE_PUBLIC_URL must look like https://sealcase.example.com.")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *config.words("ALLOWED_HOSTS")]
# These answer to any host name, and without TLS.
PROBE_PATHS = r"^(healthz|metrics)/?$"
if _public.hostname:
    ALLOWED_HOSTS.append(_public.hostname)
    CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = [PROBE_PATHS]
    SECURE_HSTS_SECONDS = config.positive_number("HSTS_SECONDS", 365 * 86400)
# HSTS for subdomains, and preloading, bind hosts that aren't ours. They are for the domain's owner to set.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
OIDC_ISSUER, OIDC_CLIENT_ID, OIDC_CLIENT_SECRET = environment.sign_on_provider()
OIDC_SCOPES = config.words("OIDC_SCOPES")
OIDC_GROUPS_CLAIM = config.text("OIDC_GROUPS_CLAIM", "groups")
SSO_ONLY = config.flag("SSO_ONLY")
if SSO_ONLY and not OIDC_ISSUER:
    raise UsageError("With SEALCASE_SSO_ONLY, nobody could log in until SEALCASE_OIDC_ISSUER is set.")
SIGN_ON_BACKEND = "teams.backends.SignOnBackend"
AUTHENTICATION_BACKENDS = [] if SSO_ONLY else ["django.contrib.auth.backends.ModelBackend"]
if OIDC_ISSUER:
    AUTHENTICATION_BACKENDS.append(SIGN_ON_BACKEND)
SESSION_COOKIE_NAME = "sealcase_session"
CSRF_COOKIE_NAME = "sealcase_csrf"
CSRF_FAILURE_VIEW = "sealcase_server.views.stale_form"
# A list of 500 runs sends a tick and a version for each.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 1100
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "board"

ROOT_URLCONF = "sealcase_server.urls"
INSTALLED_APPS = [
    "sealcase_server",
    "archive",
    "metrics",
    "replays",
    "seals",
    "teams",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
]
MIDDLEWARE = [
    "sealcase_server.middleware.any_host_for_probes",
    "sealcase_server.middleware.forms_in_utf8",
    "django.middleware.security.SecurityMiddleware",
    "sealcase_server.middleware.content_security_policy",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [RESOURCE_DIR / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "sealcase_web.refusals.form_context",
                "teams.pages.login.ways_in",
                "sealcase_server.demo.banner.demo_context",
            ]
        },
    }
]

# The board's charts use the script that the Python package carries. Nothing imports that package.
_plotly = find_spec("plotly")
assert _plotly is not None
STATIC_URL = "/static/"
STATICFILES_DIRS = [("plotly", Path(str(_plotly.origin)).parent / "package_data")]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "sealcase_web.negotiation.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "sealcase_web.schema.SchemaWithProblems",
    "EXCEPTION_HANDLER": "sealcase_web.problems.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Sealcase",
    "DESCRIPTION": "Every route also answers with a trailing slash.",
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "PREPROCESSING_HOOKS": ["sealcase_web.schema.without_trailing_slashes"],
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "replays": {"level": "INFO"}},
}
