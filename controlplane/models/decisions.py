from django.db import models

from controlplane.contracts.cycles import Outcome
from controlplane.models.journal import JournalEntry
from controlplane.models.runs import Run


class Decision(models.Model):
    """One cycle, or a span of quiet cycles that share a reason."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="decisions", db_index=False)
    seq = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    until = models.DateTimeField()
    cycles = models.PositiveIntegerField(default=1)
    revision = models.PositiveBigIntegerField()
    digest = models.CharField(max_length=32)
    code = models.CharField(max_length=20, help_text='"selected", or why there was no action')
    reason = models.TextField()
    role = models.CharField(max_length=1, blank=True)
    service = models.CharField(max_length=320, blank=True)
    action = models.TextField(blank=True)
    entry = models.ForeignKey(JournalEntry, models.SET_NULL, null=True, blank=True, related_name="decisions")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "seq"], name="decision_order")]
        indexes = [models.Index(fields=["run", field, "seq"]) for field in ("service", "role", "code", "at")]

    def __str__(self) -> str:
        return self.action or self.reason


class Proposal(models.Model):
    """A proposal or a piece of advice, with what became of it in one cycle."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="proposals", db_index=False)
    decision = models.ForeignKey(Decision, models.CASCADE, related_name="proposals")
    ref = models.CharField(max_length=30, help_text="The id by which other proposals cite it")
    at = models.DateTimeField()
    role = models.CharField(max_length=1)
    is_advice = models.BooleanField(default=False, help_text="From one role to another")
    service = models.CharField(max_length=320, blank=True)
    summary = models.TextField()
    reason = models.TextField(help_text="Why its role made it")
    outcome = models.CharField(max_length=20, choices=[(one.value, one.value) for one in Outcome])
    code = models.CharField(max_length=40)
    verdict = models.TextField(help_text="Why it won, lost or was refused")
    body = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["run", *fields, "id"])
            for fields in ([], ["service"], ["role"], ["outcome"], ["role", "outcome"], ["ref"])
        ]

    def __str__(self) -> str:
        return self.summary


class Event(models.Model):
    """Something that happened and was no decision: a fault, an incident, a loss of sight."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="events", db_index=False)
    seq = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    kind = models.CharField(max_length=40)
    service = models.CharField(max_length=320, blank=True)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "seq"], name="event_order")]
        indexes = [models.Index(fields=["run", "service", "seq"]), models.Index(fields=["run", "at"])]

    def __str__(self) -> str:
        return self.text
