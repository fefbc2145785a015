"""Time a peer's captions at the fastest of its settings. Runs in the peers' environment."""

import json
import sys
import time
from collections.abc import Callable

# From (image, prompt, new tokens) to how many tokens the peer read and wrote.
Writer = Callable[[str, str, int], tuple[int, int]]


def serve(loaders: dict[str, Callable[[], Writer]]) -> None:
    """Take a list of jobs as JSON in the last argument, and print their times as JSON."""
    jobs = json.loads(sys.argv[-1])

    def timed(writer: Writer, job: list) -> dict[str, float]:
        start = time.perf_counter()
        read, written = writer(*job)
        return {"seconds": time.perf_counter() - start, "read": read, "written": written}

    writers = {setting: load() for setting, load in loaders.items()}
    for writer in writers.values():
        writer(*jobs[-1][:2], 2)
    best = min(writers, key=lambda setting: timed(writers[setting], jobs[0])["seconds"])
    print(json.dumps({"setting": best, "jobs": [timed(writers[best], job) for job in jobs]}))
