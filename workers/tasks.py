from workers.app import PERFORM, app
from workers.job import perform


@app.task(name=PERFORM)
def perform_run(run_id: int) -> None:
    perform(run_id)
