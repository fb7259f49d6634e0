"""The agent. It gathers telemetry, and submits what role G makes of it. Repairs take the ordinary cycle."""

import re
import time
from collections.abc import Callable, Mapping

import polars as pl

from controlplane.adapters.aiopslab import telemetry
from controlplane.adapters.aiopslab.exports import METRIC_COLUMNS, SPAN_COLUMNS, no_rows, read_printed
from controlplane.contracts.durations import MINUTE
from controlplane.contracts.entities import Service, Usage
from controlplane.contracts.errors import InputError
from controlplane.contracts.forecast import Forecast
from controlplane.contracts.journal import JournalStore
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice
from controlplane.execution.controller import Controller
from controlplane.policy.replicas import Plan
from controlplane.policy.roles.diagnosis import Diagnosis
from controlplane.policy.roles.recovery import Recovery
from controlplane.policy.roles.signs import Topic
from controlplane.policy.roles.sizing import Sizing
from evaluation.environments.aiopslab.kubectl import KubectlBackend
from evaluation.environments.aiopslab.protocol import Ask, Conversation, write_reply
lazy from controlplane.config.startup import open_database
lazy from controlplane.records.journal import DurableStore

LOOK_BACK = 10  # minutes
ROUNDS = 8  # of a repair, a minute apart
SERIES = ("container_cpu_usage_seconds_total", "container_memory_working_set_bytes")
# AIOpsLab's system level and fault type for each of G's topics. Causes come before their effects.
CAUSES: dict[str, tuple[str, str]] = {
    Topic.NODE_FAILURE: ("Hardware", "Dependency Problem"),
    Topic.OUT_OF_MEMORY: ("Virtualization", "Misconfiguration"),
    Topic.CRASH_LOOP: ("Application", "Misconfiguration"),
    Topic.MEMORY_LEAK: ("Application", "Code Defect"),
    Topic.OVERLOAD: ("Virtualization", "Operation Error"),
    Topic.SLOW: ("Application", "Dependency Problem"),
}
# A task is known by the example of `submit` in its instructions.
_TASKS = {"analysis": r"system_level", "detection": r"submit\(\W*(Yes|No)", "localization": r"submit\(\s*\["}


class KeepCount:
    def plan(self, service: Service, forecast: Forecast | None, now: float) -> Plan:
        return Plan(service.replicas, "Only a recovery changes its count.")


class Agent:
    """Without `may_write` it changes nothing. With it, it changes the Deployments that have opted in."""

    def __init__(
        self,
        may_write: bool = False,
        store: JournalStore | None = None,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._may_write, self._store, self._clock, self._sleep = may_write, store, clock, sleep
        self._conversation: Conversation | None = None

    def init_context(self, description: str, instructions: str, apis: Mapping[str, str]) -> None:
        if not (namespace := re.search(r"Namespace:\s*([a-z0-9][a-z0-9-]*)", description)):
            raise InputError("the problem's description names no namespace")
        self.close()
        task = next((task for task, sign in _TASKS.items() if re.search(sign, instructions)), "mitigation")
        self._conversation = Conversation(lambda ask: self._solve(ask, task, namespace[1]))

    async def get_action(self, text: str) -> str:
        if self._conversation is None:
            raise InputError("call init_context before get_action")
        return await self._conversation.turn(text)

    def close(self) -> None:
        if self._conversation:
            self._conversation.close()
        self._conversation = None

    def _solve(self, ask: Ask, task: str, namespace: str) -> str:
        history = list(telemetry.snapshots(_metrics(ask, namespace), _spans(ask, namespace), namespace))
        repairs = self._may_write and task == "mitigation"
        backend, store = (
            KubectlBackend(ask, namespace),
            self._store or (_journal(namespace) if repairs else None),
        )
        controller = Controller(backend, [Diagnosis(), Recovery(), Sizing(KeepCount())], store=store)
        backend.refresh()
        usage: dict[str, Usage | None] = {}
        for snapshot in history:
            usage |= {name: one.usage for name, one in snapshot.services.items() if one.measured(snapshot.at)}
            backend.show(snapshot.at, usage, past=True)
            controller.tick()
        controller.guards.may_write = repairs
        for round_ in range(ROUNDS if repairs else 1):
            if round_:
                self._sleep(MINUTE)
                backend.refresh()
            backend.show(self._clock(), usage)
            controller.tick(max_cycles=1)
            services = controller.situation.snapshot.services.values()
            if not _hypotheses(controller) and not any(one.rolling_out for one in services):
                break
        return _submission(task, controller)


def _metrics(ask: Ask, namespace: str) -> pl.DataFrame:
    folder = re.search(r"exported to directory: (.+)", ask("get_metrics", namespace, LOOK_BACK))
    texts = (
        [ask("read_metrics", f"{folder[1]}/container/kpi_{series}.csv") for series in SERIES]
        if folder
        else []
    )
    return pl.concat([no_rows(METRIC_COLUMNS), *(read_printed(text, METRIC_COLUMNS) for text in texts)])


def _spans(ask: Ask, namespace: str) -> pl.DataFrame:
    path = re.search(r"exported to: (.+\.csv)", ask("get_traces", namespace, LOOK_BACK))
    return read_printed(ask("read_traces", path[1]) if path else "", SPAN_COLUMNS)


def _journal(namespace: str) -> JournalStore:
    """A real cluster gets the durable journal."""

    open_database()
    return DurableStore(f"aiopslab/{namespace}")


def _hypotheses(controller: Controller) -> list[Advice]:
    """Those of G's that come first among the causes."""
    said = [
        one for inbox in controller.situation.advice.values() for one in inbox if one.owner is Role.DIAGNOSIS
    ]
    return next((found for topic in CAUSES if (found := [one for one in said if one.topic == topic])), [])


def _submission(task: str, controller: Controller) -> str:
    found = _hypotheses(controller)
    thought = " ".join(f"{one.service}: {one.reason}" for one in found) or "Role G has no hypothesis."
    if blind := controller.situation.snapshot.blind:
        return write_reply("submit", thought=f"There is no answer, because {blind}.")
    answers: dict[str, list[object]] = {
        "detection": ["Yes" if found else "No"],
        "localization": [sorted({one.service for one in found})],
        "analysis": [dict(zip(("system_level", "fault_type"), CAUSES[found[0].topic], strict=True))]
        if found
        else [],
        "mitigation": [],
    }
    return write_reply("submit", *answers[task], thought=thought)
