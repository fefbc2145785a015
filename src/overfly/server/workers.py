"""Slow work runs on a few threads, reports as it goes, and stops when its client leaves."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from overfly.core.parallel import cores

Result = TypeVar("Result")


class Event(NamedTuple):
    """`progress`, a piece of `text`, or the `result`, which is the last."""

    kind: str
    value: Any


class Job:
    """What running work reports to. Each report raises once nobody is listening."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._abandoned = threading.Event()

    def progress(self, what: str, done: int, total: int) -> None:
        """A `core.progress.Progress`."""
        self._report(Event("progress", {"what": what, "done": done, "total": total}))

    def on_text(self, piece: str) -> None:
        """More of the answer."""
        self._report(Event("text", piece))

    def _report(self, event: Event) -> None:
        if self._abandoned.is_set():
            raise ClientDisconnect
        self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def follow(self, request: Request, done: "asyncio.Future[Any]") -> AsyncIterator[Event]:
        """The events of the work whose outcome is `done`."""

        def abandon(_: object) -> None:
            self._abandoned.set()
            done.cancel()

        leaving = asyncio.create_task(_departure(request))
        leaving.add_done_callback(abandon)
        done.add_done_callback(lambda _: self._events.put_nowait(None))
        try:
            while event := await self._events.get():
                yield event
            if done.cancelled():
                raise ClientDisconnect
            yield Event("result", done.result())
        finally:
            leaving.cancel()


class Workers:
    """At least two, so that a long scan does not hold up everyone else."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max(2, cores() // 4), "overfly-worker")
        self._jobs: set[Job] = set()

    @property
    def jobs(self) -> int:
        """How many are waiting or running."""
        return len(self._jobs)

    def events(self, request: Request, work: Callable[[Job], Any]) -> AsyncIterator[Event]:
        """Queue work for a request whose body has been read. Its failure is raised."""
        job = Job()
        self._jobs.add(job)
        future = self._pool.submit(work, job)
        future.add_done_callback(lambda _: self._jobs.discard(job))
        return job.follow(request, asyncio.wrap_future(future))

    async def result(self, request: Request, work: Callable[[Job], Result]) -> Result:
        """Queue work, and wait for it."""
        async for event in self.events(request, work):
            value = event.value
        return value

    def close(self) -> None:
        """Drop what waits, and wait for what runs."""
        self._pool.shutdown(cancel_futures=True)


async def _departure(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
