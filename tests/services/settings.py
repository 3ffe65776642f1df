"""The server's settings for tests: a scratch data folder, and nothing from the developer's environment.

With TEST_ON_SERVICES set, the database is PostgreSQL and the files go to an S3 server.
"""

import atexit
import os
import tempfile
from contextlib import ExitStack

from tests.services import backends

_stack = ExitStack()
atexit.register(_stack.close)

for _name in [name for name in os.environ if name.startswith(("SEALCASE_", "AWS_"))]:
    del os.environ[_name]
_variables = {
    "SEALCASE_DATA_DIR": _stack.enter_context(tempfile.TemporaryDirectory(prefix="sealcase-server-")),
    "SEALCASE_SECRET_KEY": "only for tests",
    "SEALCASE_ALLOWED_HOSTS": "testserver",
}
if os.environ.get("TEST_ON_SERVICES"):
    _variables |= _stack.enter_context(backends.postgres()) | _stack.enter_context(backends.s3())
os.environ.update(_variables)

from sealcase_server.settings import *  # noqa: E402, F403
from sealcase_server.settings import DATA_DIR, DATABASES  # noqa: E402

# The client's tests run in this process too, and must find no server's variables.
for _name in [name for name in _variables if name.startswith("SEALCASE_")]:
    del os.environ[_name]

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that threads can share it.
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
    DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
