"""Sixteen clients with different images against `overfly serve`, on loopback. Linux only.

It fails on any status but 200, on an answer with another image's boxes, on a silent health check
and on memory that grows. It needs no peer: `python -m benchmarks.load [--seconds N]`.
"""

import argparse
import base64
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
from openai import OpenAI

from benchmarks.mosaic import harbour, write_mosaic
from benchmarks.serving import server
from benchmarks.timing import HEADER, Row, seconds

CLIENTS = 16
SECONDS = 120
_SIDE_PX = 512
_HEALTH_PAUSE_S, _HEALTH_LIMIT_S = 0.2, 5
_MOST_GROWTH = 1.1

Boxes = list[dict[str, Any]]


class Client:
    """One user, who knows what is in their own image."""

    def __init__(self, url: str, image: bytes) -> None:
        self._http = httpx2.Client(base_url=url, timeout=120, trust_env=False)
        self._openai = OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        self._image = image
        self.boxes = self.detect()

    def detect(self) -> Boxes:
        form: dict[str, Any] = {"files": {"image": self._image}, "data": {"modality": "sar"}}
        return self._http.post("/v1/detect", **form).raise_for_status().json()["detections"]

    def chat(self, text: str, stream: bool) -> Boxes:
        # Bytes after its end make it a new file each time, of which the server remembers nothing.
        data = base64.b64encode(self._image + b"%d" % time.time_ns()).decode()
        image = {"type": "image_url", "image_url": {"url": f"data:image/tiff;base64,{data}"}}
        message: Any = {"role": "user", "content": [image, {"type": "text", "text": text}]}
        reply: Any = self._openai.chat.completions.create(
            model="overfly-sar", messages=[message], stream=stream
        )
        return (list(reply)[-1] if stream else reply).overfly["detections"]

    def work(self, first: int, until_s: float, times_s: dict[str, list[float]]) -> None:
        requests: list[tuple[str, Callable[[], Boxes]]] = [
            ("detect", self.detect),
            ("count, by chat", partial(self.chat, "How many ships are there?", False)),
            ("find, by chat, streamed", partial(self.chat, "Find the ships.", True)),
            ("caption, by chat, streamed", partial(self.chat, "Describe this image.", True)),
        ]
        turn = first
        while (start_s := time.monotonic()) < until_s:
            name, request = requests[(turn := turn + 1) % len(requests)]
            if request() != self.boxes:
                raise SystemExit(f"{name}: the answer has boxes that are not this client's.")
            times_s[name].append(time.monotonic() - start_s)


def run(_: Path | None = None, duration_s: float = SECONDS) -> list[Row]:
    times_s: dict[str, list[float]] = defaultdict(list)
    with server() as (url, pid), ThreadPoolExecutor(CLIENTS) as pool:
        clients = [Client(url, image) for image in _images()]
        if len({str(client.boxes) for client in clients}) < CLIENTS:
            raise SystemExit("Two images have the same boxes, so a swap would go unseen.")
        until_s, memory_mb = time.monotonic() + duration_s, []
        working = [pool.submit(c.work, n, until_s, times_s) for n, c in enumerate(clients)]
        with httpx2.Client(base_url=url, timeout=_HEALTH_LIMIT_S, trust_env=False) as http:
            while not all(future.done() for future in working):
                times_s["health"].append(seconds(lambda: http.get("/health").raise_for_status()))
                memory_mb.append(_memory_mb(pid))
                time.sleep(_HEALTH_PAUSE_S)
        for future in working:
            future.result()
    quarters_mb = [quarter.max() for quarter in np.array_split(memory_mb, 4)]
    memory = f"peak memory by quarter {', '.join(f'{mb:,.0f}' for mb in quarters_mb)} MB"
    if quarters_mb[-1] > _MOST_GROWTH * quarters_mb[-2]:
        raise SystemExit(f"Memory is still growing: {memory}.")
    return [_row(name, times, memory * (name == "health")) for name, times in times_s.items()]


def _row(name: str, times_s: list[float], remark: str) -> Row:
    median, late, slowest = np.percentile(times_s, [50, 95, 100])
    note = f"median of {len(times_s):,}; 95% within {late:.3g} s, all within {slowest:.3g} s"
    return Row(
        f"{CLIENTS} clients: {name}", "", median, None, None, f"{note}; {remark}".strip("; ")
    )


def _images() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        scene, path = harbour(Path(folder), colour=False), Path(folder, "part.tif")
        for number in range(CLIENTS):
            top, left = number // 4 * 100, number % 4 * 130
            part = scene[:, top : top + _SIDE_PX, left : left + _SIDE_PX]
            yield write_mosaic(path, part, (_SIDE_PX, _SIDE_PX), 10).read_bytes()


def _memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1.024e-3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.load", description=__doc__)
    parser.add_argument("--seconds", type=float, default=SECONDS)
    print(HEADER, *run(duration_s=parser.parse_args().seconds), sep="\n")
