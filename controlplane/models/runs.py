from django.db import models


class Run(models.Model):
    """One job of any kind. This row owns the job's state; a Celery message only points at it."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"
        INTERRUPTED = "interrupted"  # its worker died

    class Source(models.TextChoices):
        LIVE = "live"
        REPLAY = "replay"
        SIMULATION = "simulation"
        SYNTHETIC = "synthetic", "Synthetic fixture"

    ACTIVE = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=40)
    name = models.CharField(max_length=300)
    source = models.CharField(max_length=20, choices=Source)
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    options = models.JSONField(default=dict)
    result = models.JSONField(null=True, blank=True)
    error = models.TextField(blank=True)
    progress = models.FloatField(default=0)
    note = models.CharField(max_length=300, blank=True, help_text="What it is doing now")
    parent = models.ForeignKey("self", models.CASCADE, null=True, blank=True, related_name="children")
    scope = models.CharField(
        max_length=300, blank=True, default="", db_default="", help_text="What a live run watches"
    )
    imported = models.BooleanField(default=False, help_text="Loaded from a snapshot file")

    created_by = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    foreground = models.BooleanField(default=False, help_text="A command runs it; no worker ever will")
    sent_at = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveIntegerField(default=0)
    holder = models.CharField(max_length=100, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    cancel_requested = models.BooleanField(default=False)

    seq = models.PositiveBigIntegerField(default=0, help_text="Of its newest decision or event")
    version = models.PositiveBigIntegerField(default=0, help_text="Grows whenever its records change")
    data_at = models.DateTimeField(null=True, blank=True, help_text="Of its newest observation")
    counts = models.JSONField(default=dict, help_text="Proposals by role and outcome")
    prediction = models.JSONField(null=True, blank=True, help_text="Models, provenance and accuracy")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.kind} {self.pk})"
