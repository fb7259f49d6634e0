"""A consistent copy of the whole database in the engine's own format, taken while it is in use."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from django.db import connection
from django.db.models.functions import Now

from controlplane.config.startup import open_database
from controlplane.contracts.errors import InputError
from controlplane.models import Artifact, EvaluationRecord, JournalEntry, Run
from controlplane.records.files import whole_file
from controlplane.records.pauses import pause_writes

_CONNECTION = {"HOST": "PGHOST", "PORT": "PGPORT", "USER": "PGUSER", "PASSWORD": "PGPASSWORD"}


def back_up(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already; choose another name")
    with whole_file(path) as partial:
        partial.touch(mode=0o600)  # it holds API tokens
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO %s", [str(partial)])
        else:
            _postgres("pg_dump", "--format=custom", f"--file={partial}")


def restore(path: Path, by: str) -> None:
    if any(model.objects.exists() for model in (Run, JournalEntry, Artifact, EvaluationRecord)):
        raise InputError(
            "this database has records; restore into a new CLOUD_ORCHESTRATOR_HOME or a new database"
        )
    if connection.vendor == "sqlite":
        _restore_sqlite(path)
    else:
        _restore_postgres(path)
    open_database()  # an older release's backup is migrated
    # The journal now lacks whatever was written since the backup, so a person must say when to go on.
    pause_writes(by, "restored from a backup; check the cluster, then resume")
    Run.objects.filter(state=Run.State.RUNNING).update(lease_until=Now())


def _restore_sqlite(path: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as backup:
            backup.execute("SELECT 1 FROM controlplane_run LIMIT 1")
            if (finding := backup.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(finding.splitlines()[-1])
            backup.backup(connection.connection)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is not a whole backup of an embedded database: {error}") from error


def _restore_postgres(path: Path) -> None:
    if "controlplane_run" not in _postgres("pg_restore", "--list", str(path.absolute()), connect=False):
        raise InputError(f"{path} is not a backup of Cloud Orchestrator's database")
    _postgres("pg_restore", f"--file={os.devnull}", str(path.absolute()), connect=False)  # is it whole?
    # Our own empty tables go first: one that is newer than the backup would clash with its migration.
    with connection.cursor() as cursor:
        for table in connection.introspection.django_table_names(only_existing=True):
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
        cursor.execute("DROP TABLE django_migrations")
    _postgres("pg_restore", "--single-transaction", "--no-owner", "--no-privileges", str(path.absolute()))


def _postgres(program: str, *arguments: str, connect: bool = True) -> str:
    database = connection.settings_dict
    # By the environment, because anyone on the machine can read a command line.
    variables = {name: str(database[key]) for key, name in _CONNECTION.items() if database[key]}
    variables |= {
        f"PG{key.upper()}": str(value) for key, value in database["OPTIONS"].items() if "ssl" in key
    }
    command = [program, *([f"--dbname={database['NAME']}"] if connect else []), *arguments]
    try:
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise InputError(f"{program} is needed; install PostgreSQL's client programs") from error
    if done.returncode:
        raise InputError(done.stderr.strip().partition("\n")[0])
    return done.stdout
