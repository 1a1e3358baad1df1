"""One answer for all clients."""

import asyncio
import time
from collections.abc import Callable

from models.base.errors import BeltsortError

PATIENCE_S = 5.0


class NoAnswer(BeltsortError):
    pass


class Shared[Value]:
    """However many ask, `fetch` runs once at a time, in a thread, and no more often than `every_s`."""

    def __init__(self, fetch: Callable[[], Value], every_s: float) -> None:
        self.every_s = every_s
        self._fetch = fetch
        self._answer: asyncio.Future[Value] | None = None
        self._fetched_t = 0.0

    @property
    def due_in_s(self) -> float:
        return self._fetched_t + self.every_s - time.monotonic()

    async def get(self) -> Value:
        if not self._answer or (self._answer.done() and self.due_in_s <= 0):
            self._fetched_t = time.monotonic()
            self._answer = asyncio.ensure_future(asyncio.to_thread(self._fetch))
        answer = self._answer
        await asyncio.wait([answer], timeout=PATIENCE_S)
        if not answer.done():
            raise NoAnswer("The line does not answer.", "It may be stuck: look at its log.")
        return answer.result()

    def forget(self) -> None:
        self._answer = None
