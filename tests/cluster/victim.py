"""`python -m tests.cluster.victim ORDER_FILE control ...` runs the command again whenever it dies.

It kills itself, with SIGKILL, on reaching the step of a write that ORDER_FILE names. The waits for leases and
for a lost write are shortened; nothing else differs from the real command.
"""

import os
import signal
import sys
from functools import partial
from pathlib import Path

from controlplane.adapters.kubernetes import lease
from controlplane.adapters.kubernetes.backend import KubernetesBackend
from controlplane.commands import main
from controlplane.config.startup import setup_django
from controlplane.execution import journal

CALLS = ("apply", "verify", "fence")
STEPS = [f"{when}-{call}" for call in CALLS for when in ("before", "after")]


def mortal(call, order):
    def die_if_told(step):
        if order.exists() and order.read_text() == step:
            order.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    def wrapped(backend, operation):
        die_if_told(f"before-{call.__name__}")
        outcome = call(backend, operation)
        die_if_told(f"after-{call.__name__}")
        return outcome

    return wrapped


def supervise(order):
    setup_django()
    from workers.jobs import control

    lease.DURATION, journal.QUIET_BEFORE_FENCE = 1.0, 0.3
    control.DurableStore = partial(control.DurableStore, lease=1.0)
    for name in CALLS:
        setattr(KubernetesBackend, name, mortal(getattr(KubernetesBackend, name), order))
    while child := os.fork():
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            sys.exit("the controller ended by itself")
    main()


if __name__ == "__main__":
    supervise(Path(sys.argv.pop(1)))
