"""`overfly serve` on loopback, for as long as a benchmark needs it."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.timing import OVERFLY


@contextmanager
def server() -> Iterator[tuple[str, int]]:
    """Its address and its process id."""
    argv = [OVERFLY, "serve", "--port", "0", "--api-key", ""]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline() if process.stderr else ""
            if not (url := re.search(r"http://127\.0\.0\.1:\d+", line)):
                raise SystemExit(f"The server did not start: {line}")
            yield url[0], process.pid
        finally:
            process.terminate()
