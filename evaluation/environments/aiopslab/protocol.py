"""AIOpsLab's turns. A reply holds one fenced block with one call, and the next turn's text is its result."""

import ast
import asyncio
import json
import re
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

from controlplane.contracts.errors import InputError

PROMPT = "Please take the next action"
MAX_REPLY = 100_000
Ask = Callable[..., str]  # makes the call of that name with those arguments, and gives its result


class Call(NamedTuple):
    name: str
    arguments: list[Any]
    keywords: dict[str, Any]


def write_reply(name: str, *arguments: object, thought: str = "") -> str:
    call = f"{name}({', '.join(map(json.dumps, arguments))})"
    return f"{thought.replace('`', '')}\n```\n{call}\n```".lstrip()


def read_reply(reply: str) -> Call:
    """Arguments are read as literals, and nothing is run."""
    blocks = re.findall(r"```\s*\n(.*?)\n\s*```", reply, re.DOTALL) if len(reply) <= MAX_REPLY else []
    if len(blocks) != 1 or reply.count("```") != 2:
        raise InputError("a reply must hold exactly one fenced block, with no language tag")
    try:
        match ast.parse(blocks[0].strip(), mode="eval").body:
            case ast.Call(ast.Name(name), arguments, keywords):
                named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
                return Call(name, [ast.literal_eval(one) for one in arguments], named)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError("the block must hold one call whose arguments are plain values") from error
    raise InputError("the block holds no call")


class _AbandonedError(Exception):
    """No more turns will come."""


class Conversation:
    """Lets plain sequential code take the agent's side.

    The control cycle expects a write to return its reply, while the protocol wants each call handed back
    first. So the code runs in a thread of its own, which waits at each call for the next turn.
    """

    def __init__(self, speak: Callable[[Ask], str]) -> None:
        """`speak` returns the last reply, the one that submits."""
        self._results: SimpleQueue[str | None] = SimpleQueue()
        self._replies: SimpleQueue[str | Exception] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=(speak,), name="aiopslab", daemon=True)
        self._thread.start()

    async def turn(self, text: str) -> str:
        self._results.put(text.removesuffix(PROMPT).removesuffix("\n"))
        if isinstance(reply := await asyncio.to_thread(self._replies.get), Exception):
            raise reply
        return reply

    def close(self) -> None:
        self._results.put(None)
        self._thread.join()

    def _run(self, speak: Callable[[Ask], str]) -> None:
        last: str | Exception
        if self._results.get() is None:
            return
        try:
            last = speak(self._ask)
        except _AbandonedError:
            return
        except Exception as error:  # for `turn` to raise
            last = error
        self._replies.put(last)
        while self._results.get() is not None:
            self._replies.put(last)

    def _ask(self, name: str, *arguments: object) -> str:
        self._replies.put(write_reply(name, *arguments))
        if (result := self._results.get()) is None:
            raise _AbandonedError
        return result
