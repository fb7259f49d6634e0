"""Forms made from the options structs, so that a new kind of run needs no code here."""

from collections.abc import Iterator
from typing import Any

import msgspec
from django import forms
from django.contrib.auth.models import User
from django.db import transaction
from django.forms import BoundField
from msgspec import inspect

from controlplane.contracts.errors import InputError
from controlplane.contracts.fields import fields_in, unwrap
from controlplane.contracts.hints import TraceHints
from controlplane.contracts.options import RunOptions, parse_options
from controlplane.contracts.trace import Trace
from controlplane.models import Artifact, Run
from controlplane.records.artifacts import TRACE, save_trace
from dashboard import actions
from dashboard.wording import label

_HINT, _IN_SIGHT = "hint_", 7
_SCALARS = {
    inspect.StrType: forms.CharField,
    inspect.IntType: forms.IntegerField,
    inspect.FloatType: forms.FloatField,
}


class ListField(forms.Field):
    """One value a line, since values may hold commas."""

    widget = forms.Textarea(attrs={"rows": 2})

    def __init__(self, item: forms.Field, **settings: Any) -> None:
        super().__init__(**settings)
        self.item = item
        self.help_text = f"{self.help_text} One on each line."

    def to_python(self, value: Any) -> list[Any]:
        return [self.item.clean(line) for line in (value or "").splitlines() if line.strip()]

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list | tuple) else value


def fields_of(struct: type[msgspec.Struct], prefix: str = "") -> dict[str, forms.Field]:
    return {prefix + field.encode_name: _field(field) for field in fields_in(struct)}


def _field(field: inspect.Field) -> forms.Field:
    kind, about = unwrap(field.type)
    settings: dict[str, Any] = {
        "label": about.get("title") or label(field.name),
        "help_text": about.get("description", ""),
        "required": field.required,
        "initial": None if field.default is msgspec.NODEFAULT else msgspec.to_builtins(field.default),
    }
    if "artifact" in about:
        stored = Artifact.objects.filter(kind=about["artifact"]).only("name", "kind")
        choice = forms.ModelChoiceField(stored, empty_label="None", **settings)
        choice.widget.attrs["data-artifact"] = about["artifact"]
        return choice
    if isinstance(kind, inspect.BoolType):
        settings["required"] = False
        return forms.BooleanField(**settings)
    if isinstance(kind, inspect.LiteralType):
        values = {str(value): value for value in kind.values}
        blank = {"": "Not set"} if settings["initial"] is None else {}
        choices = blank | {value: value for value in values}
        return forms.TypedChoiceField(choices=choices, coerce=values.get, **settings)
    if isinstance(kind, inspect.CollectionType):
        item = unwrap(kind.item_type)[0]
        if isinstance(item, inspect.LiteralType):
            choices = {str(value): str(value) for value in item.values}
            return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **settings)
        if type(item) in _SCALARS:
            return ListField(_SCALARS[type(item)](), **settings)
    if type(kind) not in _SCALARS:
        return forms.JSONField(widget=forms.Textarea(attrs={"rows": 3}), **settings)
    if about.get("multiline"):
        settings["widget"] = forms.Textarea(attrs={"rows": 3})
    scalar: forms.Field = _SCALARS[type(kind)](**settings)
    return scalar


class RunForm(forms.Form):
    """An empty field takes the struct's default. The struct itself has the last word on every value."""

    run_name = forms.CharField(
        label="Name", required=False, max_length=300, help_text="What lists call this run. Optional."
    )

    def __init__(self, kind: str, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        self.kind, self.user = kind, user
        self.struct: type[RunOptions] = actions.startable()[kind]
        self._options = fields_of(self.struct)
        self._trace: Trace | None = None
        self._trace_field = next(
            (name for name, one in self._options.items() if one.widget.attrs.get("data-artifact") == TRACE),
            "",
        )
        self._needs_trace = bool(self._trace_field) and self._options[self._trace_field].required
        own, self.fields = self.fields, {}
        if self._trace_field:
            self._options[self._trace_field].required = False
            self._options[self._trace_field].label = "Stored trace"
            self._options[self._trace_field].help_text += " A file takes its place."
            self.fields["upload"] = forms.FileField(
                label="Trace file",
                required=False,
                help_text="CSV, a Grafana, Prometheus or CloudWatch export, Parquet, or an access log.",
            )
            self.fields[self._trace_field] = self._options[self._trace_field]
        needed = {name: field for name, field in self._options.items() if field.required}
        self.fields |= needed | self._options | own
        if self._trace_field:
            self.fields |= fields_of(TraceHints, _HINT)

    def sections(self) -> dict[str, list[BoundField]]:
        """The first has no title and is always in sight. The others fold away."""
        options = [field for field in self if not field.name.startswith(_HINT)]
        hints = [field for field in self if field.name.startswith(_HINT)]
        count = len(options) if len(options) < _IN_SIGHT + 3 else _IN_SIGHT
        return {"": options[:count], "More settings": options[count:], "If the file is ambiguous": hints}

    def clean(self) -> None:
        if self.errors:
            return
        chosen = self.cleaned_data.get("upload") or self.cleaned_data.get(self._trace_field)
        if self._needs_trace and not chosen:
            self.add_error("upload", "Choose a file, or a stored trace.")
            return
        try:
            self._parse(trace_id=1 if self.cleaned_data.get("upload") else None)
            if upload := self.cleaned_data.get("upload"):
                hints = {name.removeprefix(_HINT): value for name, value in self._given() if _HINT in name}
                self._trace = actions.read_upload(upload, hints)
        except (InputError, actions.ForbiddenError) as error:
            self.add_error(None, str(error))

    def start(self) -> Run:
        with transaction.atomic():
            options = self._parse(save_trace(self._trace).pk if self._trace else None)
            return actions.start(options, self.user, self.cleaned_data["run_name"])

    def _given(self) -> Iterator[tuple[str, Any]]:
        for name, value in self.cleaned_data.items():
            if value not in (None, "", []):
                yield name, value.pk if isinstance(value, Artifact) else value

    def _parse(self, trace_id: int | None) -> RunOptions:
        values = {name: value for name, value in self._given() if name in self._options}
        options = parse_options(self.kind, values | ({self._trace_field: trace_id} if trace_id else {}))
        actions.check_may_start(options, self.user)
        return options
