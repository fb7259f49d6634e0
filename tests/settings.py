"""The product's settings, with a throw-away home. TEST_SERVICES=1 puts them on PostgreSQL and Redis."""

import atexit
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.services import postgres, redis

_stack = ExitStack()
atexit.register(_stack.close)
_home = _stack.enter_context(
    tempfile.TemporaryDirectory(prefix="cloud-orchestrator-", ignore_cleanup_errors=True)
)
os.environ["CLOUD_ORCHESTRATOR_HOME"] = _home
os.environ.pop("DATABASE_URL", None)  # a developer's real database is never the tests'
os.environ.pop("REDIS_URL", None)
if os.environ.get("TEST_SERVICES"):
    os.environ["DATABASE_URL"] = _stack.enter_context(postgres()).url
    os.environ["REDIS_URL"] = _stack.enter_context(redis()).url

from controlplane.config.settings import *  # noqa: E402, F403
from controlplane.config.settings import DATABASES  # noqa: E402

if "DATABASE_URL" not in os.environ:  # a file, so that threads share it as they do in the product
    DATABASES["default"]["TEST"] = {"NAME": str(Path(_home, "test.sqlite3"))}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
