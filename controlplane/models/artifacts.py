from django.db import models

from controlplane.models.runs import Run


class Artifact(models.Model):
    """A stored trace, model or policy. Its content is plain data: loading it runs no code."""

    kind = models.CharField(max_length=40)
    name = models.CharField(max_length=300)
    format_version = models.PositiveSmallIntegerField(default=1)
    provenance = models.JSONField(default=dict)
    content = models.BinaryField()
    digest = models.CharField(max_length=64, help_text="SHA-256 of the content")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="artifacts")
    active = models.BooleanField(default=False, help_text="Promoted, for the kinds that can be")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["kind", "name"])]

    def __str__(self) -> str:
        return f"{self.name} ({self.kind} {self.pk})"


class EvaluationRecord(models.Model):
    """What the independent evaluator, or someone outside, found."""

    class Basis(models.TextChoices):
        MEASURED = "measured"  # only a request ledger makes it so
        MODELLED = "modelled"
        IMPORTED = "imported"

    kind = models.CharField(max_length=40)
    name = models.CharField(max_length=300)
    basis = models.CharField(max_length=20, choices=Basis)
    origin = models.CharField(max_length=300, blank=True)
    verdict = models.CharField(max_length=20, blank=True)
    summary = models.TextField(blank=True)
    body = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, blank=True)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="evaluations")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name
