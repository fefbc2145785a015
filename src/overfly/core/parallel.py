"""Work spread over the machine's cores. GDAL, NumPy and ONNX Runtime all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS_VARIABLE = "OVERFLY_THREADS"
# Each thread holds a window, so this also bounds memory.
_MOST_THREADS = 16
_POOL_NAME = "overfly-core"


def cores() -> int:
    """How many threads are worth running, unless `OVERFLY_THREADS` says."""
    if (given := os.environ.get(THREADS_VARIABLE, "")).isdecimal():
        return max(int(given), 1)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_THREADS)


def free_cores() -> int:
    """How many cores this thread may use: one, if the others have work like its own."""
    return 1 if threading.current_thread().name.startswith(_POOL_NAME) else cores()


def map_in_order(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Like `map`, on every core. Work not yet begun is dropped when the iterator is closed."""
    if len(items) < 2:
        yield from map(work, items)
        return
    threads = cores()
    pool = ThreadPoolExecutor(threads, _POOL_NAME)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
