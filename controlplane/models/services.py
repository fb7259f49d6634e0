from django.db import models

from controlplane.models.runs import Run


class ServiceStatus(models.Model):
    """A service as its run last saw it."""

    class Attention(models.IntegerChoices):
        NONE = 0, "Fine"
        ADVICE = 1, "Has advice"
        NO_DATA = 2, "No fresh data"
        OVERLOADED = 3, "Overloaded"
        INCIDENT = 4, "Open incident"
        UNRESOLVED = 5, "Unresolved write"

    run = models.ForeignKey(Run, models.CASCADE, related_name="services", db_index=False)
    service = models.CharField(max_length=320)
    tenant = models.CharField(max_length=320)
    mode = models.CharField(max_length=20)
    attention = models.PositiveSmallIntegerField(choices=Attention)
    problem = models.TextField(blank=True)
    reason = models.TextField(blank=True, help_text="Why it has its present size")
    replicas = models.PositiveIntegerField()
    ready = models.PositiveIntegerField()
    advised = models.PositiveIntegerField(null=True, blank=True, help_text="Replicas, where we only advise")
    demand = models.FloatField(null=True, blank=True)
    capacity = models.FloatField()
    unit = models.CharField(max_length=20)
    scaler = models.CharField(max_length=320, blank=True)
    has_net = models.BooleanField(default=False)
    notes = models.JSONField(default=list)
    measured_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name_plural = "service statuses"
        constraints = [models.UniqueConstraint(fields=["run", "service"], name="one_status_a_service")]
        indexes = [models.Index(fields=["run", "-attention", "service"])]

    def __str__(self) -> str:
        return self.service


class SeriesChunk(models.Model):
    """A stretch of one service's time series under one policy, in compressed columns."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="chunks", db_index=False)
    policy = models.CharField(max_length=100)
    service = models.CharField(max_length=320)
    start = models.FloatField(help_text="Unix time of the first row")
    end = models.FloatField(help_text="Unix time of the last row")
    columns = models.JSONField()
    data = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "service", "policy", "start"], name="one_chunk_a_start")
        ]

    def __str__(self) -> str:
        return f"{self.service} under {self.policy}"
