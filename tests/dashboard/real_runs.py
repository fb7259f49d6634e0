"""Makes small real runs of several kinds, and writes them to the snapshot file that it is given."""

import sys
from pathlib import Path

from controlplane.config.startup import open_database


def main(path):
    open_database()
    from controlplane.contracts.options import parse_options
    from controlplane.records.artifacts import save_trace
    from controlplane.records.snapshots import export_snapshot
    from tests.dashboard import records
    from workers.job import run_here

    replay = {"trace": save_trace(records.trace()).pk, "pod_rps": 20}
    plans = [
        ("replay", replay),
        ("replay", replay | {"slo": 99, "policy": ["coordinated", "hpa"]}),
        ("simulate", {"scenario": "eight-roles", "duration": "70m"}),
        ("experiment", {"experiment": "loops", "scenario": "crash-loop", "seeds": 3}),
        ("assessment", {"role": ["A"], "seeds": 3}),
        ("tune", replay | {"trials": 2}),
    ]
    runs = [run_here(parse_options(kind, options)) for kind, options in plans]
    with path.open("wb") as file:
        export_snapshot(runs, file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
