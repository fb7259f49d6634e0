"""Gets Django ready, and the database migrated, before a command first needs them."""

import atexit
import os

import django
from django.core.management import call_command
from django.db import DatabaseError, connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from controlplane.config.home import home
from controlplane.contracts.errors import InputError

_OUR_APPS = ("controlplane", "gateway", "dashboard")
_MIGRATION_LOCK = 0x636C6F7564  # any number that all instances share


def setup_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.config.settings")
    django.setup()


def open_database() -> None:
    setup_django()
    atexit.register(connections.close_all)  # so that SQLite folds its log back into the one file
    try:
        with FileLock(home() / "migrate.lock"):
            _migrate()
    except DatabaseError as error:
        raise InputError(f"cannot open the database: {' '.join(str(error).split())}") from error


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    known = executor.loader.graph.nodes
    if any(step[0] in _OUR_APPS and step not in known for step in executor.loader.applied_migrations):
        raise InputError("the database was written by a newer Cloud Orchestrator; upgrade this one")
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if connection.vendor == "postgresql":  # other machines may be starting too; closing releases it
        connection.cursor().execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()
