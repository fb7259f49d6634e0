from typing import Any

from django import forms
from rest_framework import serializers

from controlplane import models
from controlplane.contracts.hints import TraceHints
from dashboard.forms import fields_of


def _record(model: Any, *hidden: str, name: str = "") -> type[serializers.ModelSerializer[Any]]:
    fields = [field.name for field in model._meta.concrete_fields if field.name not in hidden]
    # Any JSON includes null already, and saying it twice makes a schema that null does not satisfy.
    any_json = {name: {"allow_null": False} for name in ("result", "prediction")}
    meta = type(
        "Meta", (), {"model": model, "fields": fields, "read_only_fields": fields, "extra_kwargs": any_json}
    )
    return type(f"{name or model.__name__}Serializer", (serializers.ModelSerializer,), {"Meta": meta})


_WORKERS_OWN = ("holder", "lease_until", "sent_at")
Run = _record(models.Run, *_WORKERS_OWN)
RunSummary = _record(models.Run, *_WORKERS_OWN, "result", "prediction", name="RunSummary")
Decision = _record(models.Decision)
Proposal = _record(models.Proposal)
Event = _record(models.Event)
JournalEntry = _record(models.JournalEntry)
ServiceStatus = _record(models.ServiceStatus)
EvaluationRecord = _record(models.EvaluationRecord)
Artifact = _record(models.Artifact, "content")
Pause = _record(models.Pause)
WriterLease = _record(models.WriterLease)


class RunRequest(serializers.Serializer[Any]):
    kind = serializers.CharField()
    name = serializers.CharField(max_length=300, default="", allow_blank=True)
    options = serializers.DictField(default=dict)


class Resolution(serializers.Serializer[Any]):
    note = serializers.CharField(max_length=2000, help_text="What you found on the resource.")


class PauseReason(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=2000, default="", allow_blank=True)


class Resumed(serializers.Serializer[Any]):
    was_paused = serializers.BooleanField()


class Upload(serializers.Serializer[Any]):
    file = serializers.FileField()


class TraceUpload(Upload):
    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for name, hint in fields_of(TraceHints).items():
            settings: dict[str, Any] = {"required": False, "help_text": hint.help_text}
            if isinstance(hint, forms.ChoiceField):
                fields[name] = serializers.ChoiceField(
                    [one for one, _ in hint.widget.choices if one], **settings
                )
            else:
                flag = isinstance(hint, forms.BooleanField)
                fields[name] = (serializers.BooleanField if flag else serializers.CharField)(**settings)
        return fields


class RunIds(serializers.Serializer[Any]):
    run = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=2**53),
        min_length=1,
        max_length=50,
        help_text="Repeat it for a comparison. The first is the baseline.",
    )


class SeriesQuery(serializers.Serializer[Any]):
    service = serializers.CharField()
    policy = serializers.CharField(default="coordinated")
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class SeriesName(serializers.Serializer[Any]):
    service = serializers.CharField()
    policy = serializers.CharField()
