"""How long live control stops when its worker freezes or dies, and whether a search slows it.

It needs the lab cluster's programs, PostgreSQL and Redis.
"""

import signal
import statistics
import tempfile
import time
from pathlib import Path

from tests.drills.site import Site, running_site
from tests.lab.fixtures import running_lab

REACTIONS = 10


def reaction(site: Site) -> str:
    seconds = [site.await_scaled(site.overload()) for _ in range(REACTIONS)]
    return f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_lab() as lab,
        running_site(lab, Path(folder)) as site,
    ):
        print(f"From load to scale write, idle:            {reaction(site)}")
        search = site.start_search()
        print(f"From load to scale write, during a search: {reaction(site)}")
        site.cancel(search)

        frozen, name = site.freeze_leader()
        print(f"From a freeze to the lost write's repair:  {site.await_scaled(name):.1f} s")
        site.signal(frozen, signal.SIGCONT)
        site.await_idle_worker()

        site.kill_leader()
        killed_at = time.monotonic()
        site.await_scaled(site.overload())
        print(f"From a kill to the standby's first write:  {time.monotonic() - killed_at:.1f} s")
        site.check()


if __name__ == "__main__":
    main()
