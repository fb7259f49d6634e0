import subprocess

from tests.evaluation.support import SMALL, write
from tests.support.programs import wait_for


def test_pairs_fan_out_to_a_celery_worker(product, tmp_path):
    scenario = write(tmp_path / "small.yaml", SMALL)
    plan = ("--scenario", scenario, "--without", "a", "--margin", "1%", "--seeds", 6)
    digest = product.json("experiment", "register", "restarts", *plan)["digest"]
    enqueue = (
        "from controlplane.contracts.options.experiment import Options;"
        "from workers.dispatch import start_run;"
        "start_run(Options(experiment='restarts'))"
    )
    product.run("shell", "-c", enqueue)
    with product.process(
        "worker", "--queue", "jobs", "--concurrency", 2, stderr=subprocess.DEVNULL
    ) as worker:
        states = "select state, error from controlplane_run where kind = 'experiment'"
        wait_for(lambda: product.query(states)[0][0] not in ("queued", "running"), timeout=200)
        worker.terminate()
        worker.wait()
    assert product.query(states) == [("finished", "")]
    assert "Accepted (modelled)" in product.run("experiment", "verify", "restarts", "--digest", digest).stdout
    assert [(row["name"], row["verdict"]) for row in product.json("experiment", "list")] == [
        ("restarts", "accepted")
    ]
