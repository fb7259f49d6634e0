"""The constants of the default rule. Users need not set them; `tune` searches them."""

from controlplane.contracts.entities import Record


class SizingSettings(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    hold: float = 300.0
