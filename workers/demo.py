"""The synthetic runs that fill the dashboard on first start."""

import numpy as np

from controlplane.contracts.options import parse_options
from controlplane.models import Run
from controlplane.records.artifacts import save_trace
from controlplane.simulation.traffic import shop_traffic
from workers.dispatch import start_run

A_MONDAY = 1_767_571_200.0  # 5 January 2026


def start_demo() -> None:
    trace = save_trace(shop_traffic(A_MONDAY, days=6, random=np.random.default_rng(1)))
    shop = {"trace": trace.pk, "pod_rps": 20, "warmup": "4d"}
    runs: list[tuple[str, str, dict[str, object]]] = [
        ("Demo: a web shop against the HPA", "replay", shop),
        ("Demo: eight roles on a shared cluster", "simulate", {"scenario": "eight-roles"}),
        ("", "experiment", {"experiment": "Demo: against the HPA", "scenario": "eight-roles", "seeds": 3}),
        ("Demo: what each role contributes", "assessment", {"seeds": 3}),
        ("Demo: tuning the sizing rule", "tune", {**shop, "trials": 5}),
    ]
    for name, kind, options in runs:
        start_run(parse_options(kind, options), name, "demo", source=Run.Source.SYNTHETIC)
