from django.db import models

from controlplane.contracts.journal import UNRESOLVED, WriteState
from controlplane.models.runs import Run


class JournalEntry(models.Model):
    """One write, from intent to outcome. A live entry outlasts its run."""

    scope = models.CharField(max_length=300, help_text="The cluster scope, or the simulated run")
    live = models.BooleanField(default=False, help_text="It concerns a real cluster or gateway")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="journal")
    operation_id = models.CharField(max_length=64)
    resource = models.CharField(max_length=340)
    service = models.CharField(max_length=320, blank=True)
    summary = models.TextField()
    state = models.CharField(max_length=20, choices=[(one.value, one.value) for one in WriteState])
    operation = models.JSONField()
    steps = models.JSONField()
    step_count = models.PositiveIntegerField(default=1)
    fence = models.PositiveBigIntegerField(default=0, help_text="Of the lease under which it began")
    fenced = models.BooleanField(default=False, help_text="A fencing patch was sent for it")
    resolved_by = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "journal entries"
        constraints = [
            models.UniqueConstraint(fields=["operation_id", "scope"], name="one_entry_an_operation"),
            models.UniqueConstraint(
                fields=["scope", "resource"],
                condition=models.Q(live=True, state__in=[state.value for state in UNRESOLVED]),
                name="one_open_write_a_resource",
            ),
        ]
        indexes = [
            models.Index(fields=["state", "run"]),
            models.Index(fields=["run", "state", "id"]),
            models.Index(fields=["created_at"]),
        ]

    def __str__(self) -> str:
        return f"{self.summary} ({self.state})"


class WriterLease(models.Model):
    """Who may write to a scope. The fence grows with each new holder, so an old one cannot begin a write."""

    scope = models.CharField(max_length=300, primary_key=True)
    holder = models.CharField(max_length=100, blank=True)
    fence = models.PositiveBigIntegerField(default=0)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.scope}: {self.holder}"


class Pause(models.Model):
    """While one of these is open, no run writes to any cluster."""

    by = models.CharField(max_length=150)
    reason = models.TextField(blank=True)
    since = models.DateTimeField(auto_now_add=True)
    ended_by = models.CharField(max_length=150, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"All writes were paused by {self.by}" + (f": {self.reason}" if self.reason else ".")
