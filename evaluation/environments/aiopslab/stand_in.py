"""Problems with a hidden fault, played in AIOpsLab's turns and graded by its rules."""

import random
from collections.abc import Mapping
from typing import Any, Protocol

from controlplane.adapters.aiopslab.sessions import SessionResult, Turn
from controlplane.contracts.actions import MIB
from controlplane.contracts.durations import DAY, MINUTE
from controlplane.contracts.errors import InputError
from controlplane.simulation import faults
from controlplane.simulation.scenario import Load, NodeSpec, Scenario, ServiceSpec, Spike, TenantSpec
from evaluation.environments.aiopslab.lab import Lab
from evaluation.environments.aiopslab.manifests import NAMESPACE
from evaluation.environments.aiopslab.protocol import PROMPT, read_reply

SERVICES = ("frontend", "search", "geo", "rate", "profile", "booking")
NODES = NodeSpec(name="node", count=6)
BEGINS = 12 * MINUTE  # when the agent is called
# Each with its system level and fault type.
FAULTS = {
    "oom": ("Virtualization", "Misconfiguration"),
    "crash-loop": ("Application", "Misconfiguration"),
    "memory-leak": ("Application", "Code Defect"),
    "node-loss": ("Hardware", "Dependency Problem"),
    "noisy-neighbour": ("Application", "Code Defect"),
}
HARMLESS = ("none", "surge")
SUBMISSIONS = {
    "detection": 'submit("Yes") if there is a fault, and submit("No") if there is none',
    "localization": 'submit(["name"]) with the faulty services, or submit([]) if there is no fault',
    "analysis": 'submit({"system_level": "...", "fault_type": "..."})',
    "mitigation": "submit() once you have repaired the application",
}
APIS = {
    "get_logs": "get_logs(namespace, service)",
    "get_metrics": "get_metrics(namespace, duration=5) exports that many minutes, and names the folder",
    "get_traces": "get_traces(namespace, duration=5) exports that many minutes, and names the file",
    "read_metrics": "read_metrics(file_path)",
    "read_traces": "read_traces(file_path)",
    "exec_shell": "exec_shell(command), for kubectl get and kubectl patch deployment",
}


class Player(Protocol):
    def init_context(self, description: str, instructions: str, apis: Mapping[str, str]) -> None: ...

    async def get_action(self, text: str) -> str: ...


class Problem:
    """The seed draws the load, the fault's target, its size and its start."""

    def __init__(self, task: str, fault: str, seed: int = 0) -> None:
        if task not in SUBMISSIONS or fault not in (*FAULTS, *HARMLESS):
            raise InputError(
                f"a problem is one of {', '.join(SUBMISSIONS)} with {', '.join((*FAULTS, *HARMLESS))}"
            )
        self.task, self.fault, self.id = task, fault, f"{fault}-{task}-{seed}"
        draw = random.Random(self.id)
        target, node, at = (
            draw.choice(SERVICES),
            draw.choice(NODES.names()),
            BEGINS - draw.uniform(2, 8) * MINUTE,
        )
        surge = (Spike(at=at, duration=DAY, factor=1.15),) if fault == "surge" else ()
        sizes = {name: draw.randint(2, 4) for name in SERVICES}
        services = tuple(
            ServiceSpec(
                name=name,
                tenant=NAMESPACE,
                replicas=pods,
                load=Load(rate=pods * draw.uniform(20, 38), spikes=surge),
            )
            for name, pods in sizes.items()
        )
        injected: dict[str, faults.Fault] = {
            "oom": faults.OutOfMemory(at=at, service=target, memory_used=draw.uniform(550, 1000) * MIB),
            "crash-loop": faults.CrashLoop(at=at, service=target, persistent=draw.random() < 0.25),
            "memory-leak": faults.MemoryLeak(at=at, service=target, per_minute=draw.uniform(5, 40) * MIB),
            "node-loss": faults.NodeLoss(at=at, node=node),
            "noisy-neighbour": faults.NoisyNeighbour(at=at, service=target, cpu=draw.uniform(6, 16)),
        }
        self.lab = Lab(
            Scenario(
                name="stand-in",
                duration=DAY / 8,
                seed=draw.getrandbits(32),
                nodes=(NODES,),
                tenants=(TenantSpec(name=NAMESPACE),),
                services=services,
                faults=(injected[fault],) if fault in injected else (),
            )
        )
        residents = {str(pod.service) for pod in self.lab.simulator.cluster.residents[node].values()}
        self.culprits = set() if fault in HARMLESS else residents if fault == "node-loss" else {target}
        self.lab.pass_time(BEGINS)

    async def play(self, agent: Player, max_steps: int = 30) -> SessionResult:
        instructions = f"Reply with one call in a fenced block. End with {SUBMISSIONS[self.task]}."
        agent.init_context(f"Service Name: Bookings\nNamespace: {NAMESPACE}", instructions, APIS)
        began, turns, text, answer = self.lab.simulator.now, [], PROMPT, None
        for _ in range(max_steps):
            turns.append(Turn("assistant", reply := await agent.get_action(text)))
            try:
                name, arguments, keywords = read_reply(reply)
                if name == "submit":
                    answer = next(iter((*arguments, *keywords.values())), None)
                    break
                result = (
                    getattr(self.lab, name)(*arguments, **keywords)
                    if name in APIS
                    else f"Invalid action: {name}"
                )
            except (ValueError, TypeError, LookupError, AttributeError) as error:  # the agent's mistake
                result = f"Error: {error}"
            turns.append(Turn("env", result))
            text = f"{result}\n{PROMPT}"
        ended = self.lab.simulator.now
        results = {
            f"TT{self.task[0].upper()}": ended - began,
            "steps": (len(turns) + 1) // 2,
            **self.grade(answer),
        }
        return SessionResult(
            session_id=self.id,
            problem_id=self.id,
            start_time=began,
            end_time=ended,
            trace=turns,
            results=results,
        )

    def grade(self, answer: Any) -> dict[str, Any]:
        if self.task == "detection":
            said, truth = str(answer).strip().lower(), "no" if self.fault in HARMLESS else "yes"
            verdict = "Correct" if said == truth else "Incorrect"
            return {"Detection Accuracy": verdict if isinstance(answer, str) else "Invalid Format"}
        if self.task == "localization":
            named = set(map(str, answer)) if isinstance(answer, list) else None
            exact, contained = (
                named == self.culprits,
                bool(named and self.culprits and named >= self.culprits),
            )
            accuracy = (
                100.0 if exact else 100 * len(self.culprits) / len(named) if named and contained else 0.0
            )
            return {"Localization Accuracy": accuracy, "success": exact, "is_subset": exact or contained}
        if self.task == "analysis":
            given = answer if isinstance(answer, dict) else {}
            truths = zip(("system_level", "fault_type"), FAULTS.get(self.fault, (None, None)), strict=True)
            marks = {f"{key}_correct": given.get(key) == truth for key, truth in truths}
            return marks | {"success": all(marks.values())}
        return {"success": self._stays_healthy()}

    def _stays_healthy(self) -> bool:
        """Every pod is ready in each of five minutes, and no service has been scaled away."""
        state = self.lab.simulator.state
        for _ in range(5):
            self.lab.pass_time(MINUTE)
            if not all(pod.ready for pod in state.pods.values()):
                return False
        return all(deployment.replicas for deployment in state.deployments.values())
