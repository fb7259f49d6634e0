from django.db import models

from controlplane.contracts.gateway import State

MAX_NAME = 320


class IdempotencyRecord(models.Model):
    """What became of one key. It is kept for good: a forgotten key could be applied, or denied, afresh."""

    key = models.CharField(max_length=100, primary_key=True)
    target = models.CharField(max_length=MAX_NAME + 20, blank=True)
    write = models.JSONField(null=True, help_text="Empty if the key was fenced before its write arrived")
    plan = models.JSONField(null=True, help_text="Kept while the outcome is open")
    state = models.CharField(max_length=10, choices=[(one.value, one.value) for one in State])
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["target"], condition=models.Q(state=State.OPEN.value), name="one_open_key_a_target"
            )
        ]

    def __str__(self) -> str:
        return f"{self.key} ({self.state})"


class StoredResource(models.Model):
    """A resource of a gateway that has no cluster behind it."""

    key = models.CharField(max_length=MAX_NAME + 20, primary_key=True)
    revision = models.PositiveBigIntegerField(db_index=True)
    body = models.JSONField(null=True, help_text="Empty once removed, so that listings can say so")

    def __str__(self) -> str:
        return self.key


class Revision(models.Model):
    """One row. Every writer locks it, so revisions become visible in their order."""

    latest = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.latest)
