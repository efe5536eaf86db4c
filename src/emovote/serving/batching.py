"""Requests that wait together are labelled together, in rounds, while the server goes on.

No round waits to fill up. Each takes about as long as ROUND_SECONDS, and is shared out equally, so
a large request is labelled in parts, and a small one passes it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from emovote.serving import limits
from emovote.serving.limits import Refusal

ROUND_SECONDS = 0.1
# A round's size is in characters, and each text costs some beside its own.
SMALLEST_ROUND, LARGEST_ROUND, TEXT_COST = 4000, 250_000, 20
MOST_LOOKS, TURNS_TO_ARRIVE = 8, 4  # turns of the event loop, from a socket to the queue
PATIENT_SECONDS = 0.25  # after this wait, it pays to see whether the client is still there
CLIENT_LEFT = 499

Item = tuple[str, str]  # a text and its language
Gone = Callable[[], Awaitable[bool]]


@dataclass(eq=False)
class Job:
    items: Sequence[Item]
    way: Hashable  # only those that are labelled in the same way can share a call
    gone: Gone
    done: asyncio.Future[list[Any]]
    arrived: float = field(default_factory=time.monotonic)
    answers: list[Any] = field(default_factory=list)

    def next_part(self, share: float) -> Sequence[Item]:
        """At least one text."""
        start = end = len(self.answers)
        while end < len(self.items) and share > 0:
            share -= len(self.items[end][0]) + TEXT_COST
            end += 1
        return self.items[start:end]


class Batcher:
    def __init__(self, label: Callable[[list[Item], Any], list[Any]], most_waiting: int) -> None:
        self._label, self._most_waiting = label, most_waiting
        self._jobs: deque[Job] = deque()
        self._thread = ThreadPoolExecutor(1)
        self._rounds: asyncio.Task[None] | None = None
        self._round_size: float = SMALLEST_ROUND
        self.waiting = self._characters = 0

    async def answers(self, items: Sequence[Item], way: Hashable, gone: Gone) -> list[Any]:
        if not items:
            return []
        if self.waiting >= self._most_waiting or self._characters >= limits.QUEUE_CHARACTERS:
            raise Refusal(429, f"{self.waiting:,} texts are waiting. Try again in a moment.")
        job = Job(items, way, gone, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._count(items, +1)
        if not self._rounds or self._rounds.done():
            self._rounds = asyncio.create_task(self._work())
        return await job.done

    async def _work(self) -> None:
        while self._jobs:
            await self._take_in_arrivals()
            parts, size = await self._take()
            started = time.monotonic()
            for way in dict.fromkeys(job.way for job in parts):
                await self._share({job: parts[job] for job in parts if job.way == way}, way)
            fitting = size * ROUND_SECONDS / max(time.monotonic() - started, 1e-6)
            self._round_size = min(max(fitting, SMALLEST_ROUND), LARGEST_ROUND)

    async def _take_in_arrivals(self) -> None:
        """Let the server send the last round's answers, and read the requests that have come.

        A call has a fixed cost, which a round that started with the first of them would pay twice.
        """
        for _ in range(MOST_LOOKS):
            known = len(self._jobs)
            for _ in range(TURNS_TO_ARRIVE):
                await asyncio.sleep(0)
            if len(self._jobs) == known:
                return

    async def _take(self) -> tuple[dict[Job, Sequence[Item]], int]:
        parts, size, now = {}, 0, time.monotonic()
        share = self._round_size / len(self._jobs)
        while self._jobs and size < self._round_size:
            job = self._jobs.popleft()
            if now - job.arrived > PATIENT_SECONDS and await job.gone():
                self._end(job, Refusal(CLIENT_LEFT, "The client left."))
            else:
                parts[job] = job.next_part(share)
                size += sum([len(text) + TEXT_COST for text, _ in parts[job]])
        return parts, size

    async def _share(self, parts: dict[Job, Sequence[Item]], way: Hashable) -> None:
        """One call for all. If that fails, one for each, so that only the cause of it fails."""
        items = [item for part in parts.values() for item in part]
        try:
            answers = await asyncio.wrap_future(self._thread.submit(self._label, items, way))
        except Exception as error:
            for job, part in parts.items():
                if len(parts) == 1:
                    self._end(job, error)
                else:
                    await self._share({job: part}, way)
            return
        self._count(items, -1)
        start = 0
        for job, part in parts.items():
            job.answers += answers[start : (start := start + len(part))]
            if len(job.answers) < len(job.items):
                self._jobs.append(job)
            elif not job.done.cancelled():
                job.done.set_result(job.answers)

    def _end(self, job: Job, error: Exception) -> None:
        self._count(job.items[len(job.answers) :], -1)
        if not job.done.cancelled():
            job.done.set_exception(error)

    def _count(self, items: Sequence[Item], sign: int) -> None:
        self.waiting += sign * len(items)
        self._characters += sign * sum([len(text) for text, _ in items])
