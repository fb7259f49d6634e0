"""The Celery app, and the jobs that workers and commands both run."""
