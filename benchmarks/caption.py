"""Caption a new image with the model loaded, against llama.cpp and stock transformers."""

import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.chips import PEERS, chips, stock_command
from benchmarks.timing import Row, output_of
from overfly import Agent
from overfly.core.parallel import cores
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations

PROMPT = "Describe the image."
TOKENS = 20
IMAGES = 4
# Words without an end, so that the response is as long as the limit.
ENDLESS = "start: /[A-Za-z ,.]{2000}/"


class Caption(NamedTuple):
    image: Path
    tokens: int
    seconds: float


def write_exactly(operations: Operations, image: Path, tokens: int) -> int:
    with Scene.open(image, "sar") as scene:
        writing = operations.write(PROMPT, [operations.see(scene)], (), ENDLESS, tokens)
        list(writing)
    return writing.new_tokens


def run(peers_python: Path) -> list[Row]:
    gguf_folder, agent = _gguf_folder(), Agent()
    operations = agent.operations

    def whole_task(image: Path) -> int:
        conversation = agent.conversation(image, modality="sar")
        conversation.caption()
        return conversation.new_tokens

    with chips(IMAGES + 1) as images:
        cases = {
            f"Caption, {TOKENS} tokens": _timed(
                lambda i: write_exactly(operations, i, TOKENS), images
            ),
            "`Agent.caption`, with its scan": _timed(whole_task, images),
        }
        llama = [peers_python, PEERS / "llama_captions.py", gguf_folder, str(cores())]
        stock = stock_command(peers_python, operations.config.language)
        return [
            *_against("llama.cpp, 8-bit", llama, 2, cases),
            *_against("transformers", stock, 4, cases),
        ]


def _timed(caption: Callable[[Path], int], images: list[Path]) -> list[Caption]:
    """Every image but the first, which warms up."""
    results = []
    for image in images:
        start = time.perf_counter()
        results.append(Caption(image, caption(image), time.perf_counter() - start))
    return results[1:]


def _against(
    peer: str, argv: list[str | Path], target: float, cases: dict[str, list[Caption]]
) -> list[Row]:
    jobs = [(str(ours.image), PROMPT, ours.tokens) for case in cases.values() for ours in case]
    report = json.loads(output_of([*argv, json.dumps(jobs)]).splitlines()[-1])
    # One view is 64 tokens.
    if any(not 64 < job["read"] < 128 for job in report["jobs"]):
        raise SystemExit(f"{peer} did not read exactly one view: {report}")
    if [job["written"] for job in report["jobs"]] != [tokens for _, _, tokens in jobs]:
        raise SystemExit(f"{peer} did not write as many tokens as Overfly: {report}")
    times_s = iter(job["seconds"] for job in report["jobs"])
    return [
        Row(
            work,
            f"{peer} ({report['setting']})",
            statistics.median(ours.seconds for ours in case),
            statistics.median(next(times_s) for _ in case),
            target,
            f"one view, {statistics.median(ours.tokens for ours in case):g} tokens",
        )
        for work, case in cases.items()
    ]


def _gguf_folder() -> str:
    if folder := os.environ.get("GGUF_FOLDER"):
        return folder
    raise SystemExit("Set GGUF_FOLDER to the folder of llama.cpp's model. See docs/speed.md.")
