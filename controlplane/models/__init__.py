"""The database is the record. The broker and the channel layer only say "look now"."""

from controlplane.models.artifacts import Artifact, EvaluationRecord
from controlplane.models.decisions import Decision, Event, Proposal
from controlplane.models.journal import JournalEntry, Pause, WriterLease
from controlplane.models.runs import Run
from controlplane.models.services import SeriesChunk, ServiceStatus

__all__ = [
    "Artifact",
    "Decision",
    "EvaluationRecord",
    "Event",
    "JournalEntry",
    "Pause",
    "Proposal",
    "Run",
    "SeriesChunk",
    "ServiceStatus",
    "WriterLease",
]
