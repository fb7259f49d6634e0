"""The Celery app. A message carries only a run's id, so one that is lost or repeated does no harm."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.config.settings")

PERFORM = "cloud_orchestrator.perform"
QUEUES = ("control", "jobs")  # apart, so that a long search never delays a control loop

app = Celery("cloud-orchestrator", include=["workers.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
