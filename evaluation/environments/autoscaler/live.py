"""One Deployment of a live cluster, steered under the same Lease, validator and journal as by `control`."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from controlplane.adapters.kubernetes.live import LiveCluster
from controlplane.config.startup import open_database
from controlplane.contracts.errors import InputError
from controlplane.contracts.options.control import Options
from evaluation.environments.autoscaler.plant import Plant, Sight, Steering
lazy from controlplane.records.journal import DurableStore
lazy from controlplane.records.runs import new_holder

LOOK_EVERY = 5.0  # seconds


class LiveDeployment(Plant):
    """`name` is NAMESPACE/NAME, and `options` are those of `control`: it writes nothing without `apply`."""

    def __init__(
        self,
        name: str,
        *,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
        **options: Any,
    ) -> None:
        namespace, _, deployment = name.partition("/")
        if not deployment:
            raise InputError(f"name the Deployment as NAMESPACE/NAME, not {name!r}")
        settings = Options(namespace=namespace, **options)
        open_database()
        self.steering, self._clock, self._sleep = Steering(name), clock, sleep
        with ExitStack() as stack:
            self._cluster = stack.enter_context(LiveCluster(settings, f"agent {new_holder()}", clock))
            store = DurableStore(self._cluster.scope, alias=self._cluster.scope_by_address)
            stack.callback(store.release)
            self._controller = self.steering.controller(self._cluster.backend, settings.apply, store=store)
            self._stack = stack.pop_all()

    def begin(self, generator: np.random.Generator, options: Mapping[str, Any]) -> Sight:
        """The Deployment keeps its count from one episode to the next."""
        self.control()
        return self._sight()

    def control(self) -> None:
        self._cluster.before_tick()
        self._controller.tick()
        self._cluster.backend.announce()

    def wait(self, seconds: float) -> Sight:
        until = self._clock() + seconds
        while (left := until - self._clock()) > 0:
            self._sleep(min(left, LOOK_EVERY))
            self.control()
        return self._sight()

    def close(self) -> None:
        self._stack.close()

    def _sight(self) -> Sight:
        snapshot, name = self._controller.situation.snapshot, self.steering.service
        if name not in snapshot.services:
            raise InputError(f"there is no Deployment {name}")
        return Sight(snapshot.at, snapshot.services[name], snapshot.nodes.values())
