"""The synthetic runs that fill the dashboard on first start."""

from dataclasses import replace
from typing import Any

import numpy as np
from django.db.models.functions import Now

from controlplane.contracts.options import parse_options
from controlplane.models import Run
from controlplane.records.artifacts import save_trace
from controlplane.records.runs import create_run
from controlplane.simulation.scenario import START
from controlplane.simulation.traffic import shop_traffic
from workers.dispatch import start_run

MARKS: dict[str, Any] = {"by": "demo", "source": Run.Source.SYNTHETIC}


def start_demo() -> None:
    fortnight = shop_traffic(START, days=14, random=np.random.default_rng(1))
    start = replace(fortnight, name="demo-shop, three days", rates=fortnight.rates[: 3 * 1440])
    replay = parse_options("replay", {"trace": save_trace(fortnight).pk, "pod_rps": 20})
    start_run(replay, "Demo: a web shop against the HPA", **MARKS)
    simulation = parse_options("simulate", {"scenario": "eight-roles"})
    start_run(simulation, "Demo: eight roles on a shared cluster", **MARKS)

    later: list[tuple[str, str, dict[str, object]]] = [
        ("", "experiment", {"experiment": "Demo: against the HPA", "scenario": "eight-roles", "seeds": 3}),
        ("Demo: what each role contributes", "assessment", {"seeds": 3}),
        ("Demo: tuning the sizing rule", "tune", {"trace": save_trace(start).pk, "pod_rps": 20, "trials": 5}),
    ]
    # Marked as sent, they wait for the sweep, and leave the cores to the page that the user sees first.
    for name, kind, options in later:
        create_run(parse_options(kind, options), name, sent_at=Now(), **MARKS)
