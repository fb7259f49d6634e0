"""Records made by hand, for states that no quick run reaches."""

from datetime import timedelta

import numpy as np
from django.utils import timezone

from controlplane.contracts.actions import Scale
from controlplane.contracts.backend import Operation
from controlplane.contracts.journal import Entry, Step, WriteState
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Proposal
from controlplane.models import Run, ServiceStatus
from controlplane.records.journal import entry_row
from controlplane.simulation.traffic import shop_traffic

MARKUP = "=1+1 <img src=x onerror=alert(1)><a href='x'>a"
VIEWS = [
    *("/", "/agents/", "/decisions/", "/evidence/", "/learning/"),
    *("/comparison/", "/comparison/trends/", "/comparison/objectives/", "/comparison/responses/"),
]
START = 1_767_571_200.0
GAP = slice(500, 530)  # minutes of the trace


def trace():
    traffic = shop_traffic(START, 0.5, np.random.default_rng(1), peak=200)
    traffic.rates[600:610] *= 4
    traffic.rates[GAP] = np.nan
    return traffic


def trace_csv():
    rows = [f"{START + 60 * minute:.0f},{60 * rate:.0f}" for minute, rate in enumerate(trace().rates)]
    return "\n".join(["timestamp,requests", *(row for row in rows if "nan" not in row)]).encode()


def live_run(age=1, **fields):
    fields = {"state": "running", "data_at": timezone.now() - timedelta(seconds=age)} | fields
    options = {"kubeconfig": "absent.yaml", "apply": True}
    return Run.objects.create(
        kind="control", name="Control of shop", source="live", options=options, **fields
    )


def status(run, name, attention=0, **fields):
    usual = {
        "tenant": "shop",
        "mode": "control",
        "replicas": 14,
        "ready": 14,
        "capacity": 700,
        "unit": "req/s",
    }
    return ServiceStatus(run=run, service=name, attention=attention, **usual | fields)


def unknown_write(run, service="checkout", age=0):
    at = timezone.now().timestamp() - age
    proposal = Proposal(
        id="d1",
        owner=Role.SIZING,
        action=Scale(service, 9, 14),
        tenant="shop",
        service=service,
        revision=1,
        digest="d",
        expires_at=at + 30,
        evidence=(),
        reason="Load is rising.",
    )
    steps = [Step(at, WriteState.PENDING), Step(at, WriteState.UNKNOWN, "The reply was lost.")]
    entry = Entry(Operation(id=f"op-{service}", proposal=proposal, version="7"), steps)
    row = entry_row(entry, scope="lab", live=True, run=run)
    row.save()
    return row
