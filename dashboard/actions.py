"""What people may do, and who may. The pages, the admin and the API all come through here."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import UploadedFile

from controlplane.contracts.errors import InputError
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options import RunOptions, kinds, parse_options
from controlplane.contracts.trace import Trace
from controlplane.models import Artifact, JournalEntry, Run
from controlplane.records import journal
from controlplane.records.artifacts import TRACE
from controlplane.records.snapshots import artifact_fields
from dashboard.accounts import VIEWERS_ONLY_READ, may_act
from workers.dispatch import start_run
lazy from controlplane.adapters.traces import read_trace


class ForbiddenError(PermissionDenied):
    """The account's role is too low. The message says which is needed."""


def startable() -> dict[str, type[RunOptions]]:
    return {kind: options for kind, options in kinds().items() if not options.internal}


def check_operator(user: User) -> None:
    if not may_act(user):
        raise ForbiddenError(VIEWERS_ONLY_READ)


def check_may_start(options: RunOptions, user: User) -> None:
    check_operator(user)
    if options.internal:
        raise InputError(f"a run of kind {options.kind} is only started by another run")
    if options.needs_administrator and not user.is_superuser:
        raise ForbiddenError(
            "Only an administrator starts a run that writes to a cluster, or names an address or a file."
        )


def start(options: RunOptions, user: User, name: str = "") -> Run:
    check_may_start(options, user)
    source = options.source
    for field, kind in artifact_fields(options.kind).items():
        if (pk := getattr(options, field)) is None:
            continue
        stored = Artifact.objects.filter(kind=kind, pk=pk).defer("content").first()
        if stored is None:
            raise InputError(f"there is no stored {kind} {pk}")
        if kind == TRACE:
            name = name or stored.name
            source = Run.Source.SYNTHETIC if stored.provenance.get("synthetic") else source
    return start_run(options, name, user.get_username(), source=source)


def repeat(run: Run, user: User) -> Run:
    options = parse_options(run.kind, run.options)
    if run.imported and options.needs_administrator:
        raise InputError(
            "an imported run that names an address or a file is not repeated; start it from a form"
        )
    return start(options, user, run.name)


def resolve(entry: JournalEntry, user: User, note: str) -> None:
    check_operator(user)
    if not entry.live:
        raise InputError(
            "a simulated or imported write blocks no real resource, so it is not resolved by hand"
        )
    journal.resolve(entry, user.get_username(), note)


def read_upload(upload: UploadedFile[Any], hints: Mapping[str, Any]) -> Trace:
    try:
        understood = msgspec.convert(hints, TraceHints)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from error
    # Under its own name, which the reader uses for the trace's name and in its messages.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, Path(upload.name or "trace").name.encode()[-200:].decode(errors="ignore"))
        with path.open("wb") as copy:
            shutil.copyfileobj(upload, copy)
        return read_trace(path, understood)
