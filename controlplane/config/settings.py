"""With nothing set, everything is embedded. DATABASE_URL and REDIS_URL switch to PostgreSQL and Redis."""

from pathlib import Path
from typing import Any

import environ

from controlplane.config.home import home, stored_secret
from controlplane.config.web import *  # noqa: F403
from controlplane.config.web import WEB_APPS
from controlplane.contracts.durations import DAY, parse_duration
from controlplane.contracts.errors import InputError

env = environ.Env()
HOME: Path = home()
SECRET_KEY = env.str("SECRET_KEY", "") or stored_secret("secret-key")
DEBUG = False
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "controlplane",
    "controlplane.gateway",
    *WEB_APPS,
]
MIGRATION_MODULES = {"controlplane": "controlplane.models.migrations"}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DATABASES: dict[str, dict[str, Any]]
if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db("DATABASE_URL") | {"CONN_HEALTH_CHECKS": True}}
    if "postgresql" in DATABASES["default"]["ENGINE"]:
        DATABASES["default"]["OPTIONS"] = {
            # A database that vanishes must be an error, not a hang.
            "connect_timeout": 5,
            "keepalives_idle": 5,
            "keepalives_interval": 2,
            "tcp_user_timeout": 10_000,
            # A frozen leader must not keep the lease's row locked against its standby.
            "options": "-c idle_in_transaction_session_timeout=10000",
            **DATABASES["default"].get("OPTIONS", {}),
        }
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / "records.sqlite3",
            "OPTIONS": {
                # FULL, because an intent must be on the disk before its call leaves.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                # Each size of batch is a statement of its own, and a cached one holds megabytes.
                "cached_statements": 0,
            },
        }
    }

# Nothing is ever deleted unless this is set.
RETENTION = max(DAY, parse_duration(env.str("RETENTION"), "RETENTION")) if env.str("RETENTION", "") else None

REDIS_URL = env.str("REDIS_URL", "")
CHANNEL_LAYERS: dict[str, dict[str, Any]] = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
if REDIS_URL:  # the pub/sub layer, because the list-based one drops idle sockets
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [REDIS_URL]},
    }

CELERY_BROKER_URL = REDIS_URL or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "jobs"
CELERY_WORKER_PREFETCH_MULTIPLIER = 1 if REDIS_URL else 0  # a limit stalls the SQLite broker
# A worker whose loop never ends must leave the next message to one that is free.
CELERY_WORKER_DISABLE_PREFETCH = bool(REDIS_URL)
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None

LOG_FORMAT = env.str("LOG_FORMAT", "").lower() or "text"
if LOG_FORMAT not in ("text", "json"):
    raise InputError(f"LOG_FORMAT must be text or json, not {LOG_FORMAT!r}")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {
            "()": "pythonjsonlogger.msgspec.MsgspecFormatter",
            "fmt": "%(levelname)s %(name)s %(message)s",
            "timestamp": True,
        },
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": env.str("LOG_LEVEL", "WARNING").upper()},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
