"""The hybrid baseline: a language model every five steps, and the rule in between and on any failure."""

import asyncio
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

import httpx
import msgspec

from controlplane.contracts.addresses import web_address
from controlplane.contracts.errors import InputError
from evaluation.environments.vitascale.controller import ControllerAgent
from evaluation.environments.vitascale.episode import LARGEST_ACTION, Action, Episode, Observation
from evaluation.environments.vitascale.graders import clamp_score
from evaluation.environments.vitascale.rule import rule
from evaluation.environments.vitascale.tracks import (
    BENCH_TRACKS,
    FEWEST,
    INSTANCE_CAPACITY,
    INSTANCE_COST,
    MOST,
    STEPS,
    find_track,
)

MODEL_EVERY = 5
INSTRUCTIONS = (
    f"You size a fleet of {FEWEST} to {MOST} instances. Each serves {INSTANCE_CAPACITY} requests a minute "
    f"and costs {INSTANCE_COST} a step. Keep capacity above the load, cheaply and with few changes. "
    'Reply with one JSON object and nothing else: {"action_type": "scale_up" | "scale_down" | '
    f'"do_nothing" | "migrate_load", "num_instances": 0 to {LARGEST_ACTION}}}'
)
_FENCES = re.compile(r"^```\w*|```$")


class Model:
    """An OpenAI-compatible chat model."""

    def __init__(self, client: httpx.AsyncClient, name: str, timeout: float) -> None:
        self.name = name
        self.failures: Counter[str] = Counter()
        self._client = client
        self._timeout = timeout

    async def choose(self, seen: Observation) -> Action | None:
        messages = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": msgspec.json.encode(seen).decode()},
        ]
        request = {"model": self.name, "messages": messages, "temperature": 0, "max_tokens": 60}
        try:
            async with asyncio.timeout(self._timeout):  # for the whole call: a reply may also trickle in
                response = await self._client.post("chat/completions", json=request, timeout=None)
            text = response.raise_for_status().json()["choices"][0]["message"]["content"]
            chosen = msgspec.json.decode(_FENCES.sub("", text.strip()))
            return Action(
                chosen["action_type"], max(0, min(LARGEST_ACTION, int(chosen.get("num_instances", 0))))
            )
        except TimeoutError:
            self.failures["too slow"] += 1
        except httpx.HTTPStatusError as error:
            self.failures[f"HTTP {error.response.status_code}"] += 1
        except httpx.HTTPError:
            self.failures["no connection"] += 1
        except ValueError, LookupError, TypeError, AttributeError, RecursionError:
            self.failures["not an action"] += 1
        return None


class Played(NamedTuple):
    observation: Observation
    reward: float
    done: bool
    info: dict[str, Any]


class LocalEnvironment:
    async def reset(self, task: str, seed: int | None) -> Observation:
        self._episode = Episode(task, seed)
        return self._episode.observation

    async def step(self, action: Action) -> Played:
        return Played(*self._episode.step(action))


class RemoteEnvironment:
    """Any server with VitaScale's routes."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    async def reset(self, task: str, seed: int | None) -> Observation:
        query = {"task_id": task} | ({} if seed is None else {"seed": str(seed)})
        return (await self._post("reset", params=query)).observation

    async def step(self, action: Action) -> Played:
        return await self._post("step", json=msgspec.to_builtins(action))

    async def _post(self, route: str, **request: Any) -> Played:
        try:
            reply = (await self._client.post(route, **request)).raise_for_status().json()
            return msgspec.convert([reply[field] for field in Played._fields], Played)
        except httpx.HTTPStatusError as error:
            raise InputError(f"ENV_URL answered /{route} with HTTP {error.response.status_code}") from error
        except httpx.HTTPError as error:
            raise InputError(f"ENV_URL did not answer /{route} ({type(error).__name__})") from error
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"ENV_URL did not answer /{route} as VitaScale does") from error


async def run_track(
    environment: LocalEnvironment | RemoteEnvironment,
    task: str,
    seed: int | None,
    player: Model | str,
    say: Callable[[str], None],
) -> None:
    """Print one track's block. A failure is raised after the block has been closed."""
    model = player if isinstance(player, Model) else None
    agent = ControllerAgent(find_track(task)) if player == "controller" else rule
    steps, rewards, score = 0, [], None
    say(f"[START] task={task} env=vitascale model={model.name if model else player}")
    try:
        seen, done = await environment.reset(task, seed), False
        while not done and steps < STEPS:
            action = (await model.choose(seen) if model and steps % MODEL_EVERY == 0 else None) or agent(seen)
            steps += 1
            head = f"[STEP] step={steps} action={action.action_type}({action.num_instances})"
            try:
                seen, reward, done, info = await environment.step(action)
            except InputError as error:
                say(f"{head} reward=0.00 done=true error={error}")
                raise
            say(f"{head} reward={reward:.2f} done={str(done).lower()} error=null")
            rewards.append(reward)
            score = info.get("final_score")
    finally:
        score = clamp_score(sum(rewards) / STEPS if score is None else score)
        listed = ",".join(f"{reward:.2f}" for reward in rewards)
        say(f"[END] success={str(score >= 0.5).lower()} steps={steps} score={score:.4f} rewards={listed}")


async def run_baseline(
    settings: Mapping[str, str],
    tasks: Sequence[str],
    seed: int | None,
    timeout: float,
    agent: str,
    say: Callable[[str], None],
) -> None:
    """Play each track, even after one has failed."""
    for task in tasks:
        find_track(task)
    async with AsyncExitStack() as clients:
        environment: LocalEnvironment | RemoteEnvironment = LocalEnvironment()
        model, failure = None, None
        if settings.get("ENV_URL"):
            client = httpx.AsyncClient(base_url=_address(settings, "ENV_URL"), timeout=timeout)
            environment = RemoteEnvironment(await clients.enter_async_context(client))
        if agent == "hybrid" and settings.get("API_BASE_URL"):
            token = settings.get("HF_TOKEN", "").strip()
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            client = httpx.AsyncClient(base_url=_address(settings, "API_BASE_URL"), headers=headers)
            model = Model(
                await clients.enter_async_context(client),
                settings.get("MODEL_NAME") or "gpt-4o-mini",
                timeout,
            )
        for task in tasks or BENCH_TRACKS:
            try:
                await run_track(
                    environment, task, seed, model or ("rule" if agent == "hybrid" else agent), say
                )
            except InputError as error:
                failure = error
    if model and model.failures:
        causes = ", ".join(f"{cause}: {count}" for cause, count in model.failures.items())
        print(f"The rule stood in for {model.failures.total()} model calls ({causes}).", file=sys.stderr)
    if failure:
        raise failure


def _address(settings: Mapping[str, str], name: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if web_address(url := settings[name].strip()):
            return httpx.URL(url)
    raise InputError(f"{name} must be an http:// or https:// address")
