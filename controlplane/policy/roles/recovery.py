"""Role A: checks G's hypotheses against the snapshot, and sends each need to the role that owns the cure."""

from collections.abc import Iterable, Iterator, Sequence

from controlplane.contracts.actions import Restart
from controlplane.contracts.entities import Kind, Service
from controlplane.contracts.feasibility import may_disrupt
from controlplane.contracts.guards import RESTART_LIMIT
from controlplane.contracts.ownership import Role
from controlplane.contracts.proposals import Advice, Hold, Opinion
from controlplane.contracts.snapshot import Changes, Snapshot
from controlplane.policy.roles.signs import LIKELY, Topic, endangered, present_need
from controlplane.policy.situation import Situation


class Recovery:
    role = Role.RECOVERY

    def subjects(self, snapshot: Snapshot, changed: Changes) -> Iterable[str]:
        return changed.get(Kind.SERVICE, ())

    def consider(self, situation: Situation, subject: str) -> Sequence[Opinion]:
        hypotheses = situation.advice_for(self.role, subject)
        service = situation.snapshot.services.get(subject) if hypotheses else None
        if service is None:
            return ()
        return [opinion for one in hypotheses for opinion in self.answer(situation, service, one)]

    def answer(self, situation: Situation, service: Service, hypothesis: Advice) -> Iterable[Opinion]:
        now = situation.snapshot.at
        match hypothesis.topic:
            case Topic.OUT_OF_MEMORY if service.short_of_memory(now):
                return [
                    _to_sizing(situation, service, hypothesis, "The kill is on record, at the present size.")
                ]
            case Topic.OVERLOAD if present_need(service, now) > service.replicas:
                return [
                    _to_sizing(situation, service, hypothesis, "It needs more pods; a restart would harm it.")
                ]
            case Topic.NODE_FAILURE:
                return _evacuate(situation, service, hypothesis)
            case Topic.MEMORY_LEAK:
                return _stop_leak(situation, service, hypothesis)
            case Topic.CRASH_LOOP:
                return [_stop_crashes(situation, service, hypothesis)]
        return [
            Hold(reason=f"{hypothesis.reason} Nothing shows that a restart would help.", service=service.name)
        ]


def _to_sizing(situation: Situation, service: Service, hypothesis: Advice, reason: str) -> Advice:
    return situation.advise(
        Role.RECOVERY,
        Role.SIZING,
        hypothesis.topic,
        service,
        f"{hypothesis.reason} {reason}",
        confirmed=hypothesis.confirmed,
        parents=[hypothesis],
    )


def _evacuate(situation: Situation, service: Service, hypothesis: Advice) -> Iterator[Opinion]:
    """Moves share a cooldown and growth does not, so each endangered pod gets a stand-in first."""
    for pod, node in endangered(situation, service):
        if node.ready and not hypothesis.confirmed:
            yield _unconfirmed(service, hypothesis)
            continue
        trouble = f"{pod.name} is on {node.name}, which {'is likely to fail' if node.ready else 'is lost'}."
        for to, topic in ((Role.SIZING, Topic.SPARE_POD), (Role.PLACEMENT, Topic.MOVE)):
            yield situation.advise(
                Role.RECOVERY,
                to,
                topic,
                service,
                trouble,
                node=node.name,
                pod=pod.name,
                confirmed=True,
                evidence=[node],
                parents=[hypothesis],
            )


def _stop_leak(situation: Situation, service: Service, hypothesis: Advice) -> Iterator[Opinion]:
    risk = situation.risks.get(service.key)
    if not hypothesis.confirmed and not (risk and (risk.oom or 0.0) >= LIKELY):
        yield _unconfirmed(service, hypothesis)
        return
    answer = _restart(situation, service, hypothesis, "A rolling restart frees what has leaked.")
    yield answer
    if isinstance(answer, Hold) and answer.incident:
        yield _to_sizing(
            situation, service, hypothesis, "Restarts are used up, and more memory would buy time."
        )


def _stop_crashes(situation: Situation, service: Service, hypothesis: Advice) -> Opinion:
    now, nodes = situation.snapshot.at, situation.snapshot.nodes
    if not hypothesis.confirmed:
        return _unconfirmed(service, hypothesis)
    if present_need(service, now) > service.replicas:
        return Hold(
            reason="The crashes may come from overload, so pods are added first.", service=service.name
        )
    looping = [nodes.get(pod.node or "") for pod in service.pods if pod.crash_looping]
    if service.short_of_memory(now) or not any(node is None or node.ready for node in looping):
        return Hold(
            reason="Memory or a lost node explains the crashes, so it is not restarted.", service=service.name
        )
    if service.rolling_out:
        reason = "Its pods crash during a rollout. A restart would run the same release again."
        return Hold(reason=reason, service=service.name, incident="failing-rollout")
    return _restart(situation, service, hypothesis, "Fresh pods may clear it.")


def _restart(situation: Situation, service: Service, hypothesis: Advice, hope: str) -> Opinion:
    now, guards = situation.snapshot.at, situation.guards
    if refusal := may_disrupt(service, now, guards):
        return Hold(reason=f"{hypothesis.reason} {refusal.reason}", service=service.name)
    if len(guards.recent_restarts(service.key, now)) >= RESTART_LIMIT:
        reason = f"{hypothesis.reason} {RESTART_LIMIT} restarts within the hour did not cure it."
        return Hold(reason=reason, service=service.name, incident="restart-limit")
    score = 1.0 - 0.5 * min(1.0, service.ready / max(1, service.replicas))
    return situation.propose(
        Role.RECOVERY,
        Restart(service.name),
        service,
        f"{hypothesis.reason} {hope}",
        score=score,
        recovery=True,
        parents=[hypothesis],
    )


def _unconfirmed(service: Service, hypothesis: Advice) -> Hold:
    return Hold(reason=f"{hypothesis.reason} It waits for later evidence.", service=service.name)
