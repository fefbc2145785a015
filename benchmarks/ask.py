"""A follow-up against a first question, and `overfly ask` against a stock transformers script."""

import json
import statistics
from functools import partial
from pathlib import Path

from benchmarks.caption import ENDLESS
from benchmarks.chips import chips, stock_command
from benchmarks.timing import OVERFLY, Row, command_s, output_of, seconds
from overfly import Agent
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.tasks.routing import route

# Boxes answer neither, so both need the encoder's tokens and the language model.
FIRST, SECOND = "Is there a road?", "Are there any houses near the water?"
OPEN_QUESTION = "What is the weather like?"
TOKENS = 5


def run(peers_python: Path) -> list[Row]:
    agent = Agent()
    with chips(6) as images:
        pairs = {
            f"Follow-up, routed, {TOKENS} tokens each": partial(_five_tokens, agent.operations),
            "Follow-up, `Conversation.ask`": partial(_conversation, agent),
        }
        rows = []
        for work, pair in pairs.items():
            first_s, second_s = zip(*[pair(image) for image in images][1:], strict=True)
            medians_s = statistics.median(second_s), statistics.median(first_s)
            rows.append(Row(work, "our first question", *medians_s, 4))
        return [*rows, _whole_process(agent.operations, images[0], peers_python)]


def _five_tokens(operations: Operations, image: Path) -> tuple[float, float]:
    sights, history = [], []

    def ask(question: str) -> None:
        route(operations, question)
        if not sights:
            with Scene.open(image, "sar") as scene:
                sights.append(operations.see(scene))
        history.append(
            (question, operations.write(question, sights, history, ENDLESS, TOKENS).text)
        )

    return seconds(partial(ask, FIRST)), seconds(partial(ask, SECOND))


def _conversation(agent: Agent, image: Path) -> tuple[float, float]:
    conversation = agent.conversation(image, modality="sar")

    def ask(question: str) -> None:
        if not conversation.ask(question).estimate:
            raise SystemExit(f"The language model did not answer {question!r}.")

    return seconds(partial(ask, FIRST)), seconds(partial(ask, SECOND))


def _whole_process(operations: Operations, image: Path, peers_python: Path) -> Row:
    ours = [OVERFLY, "ask", image, OPEN_QUESTION, "--modality", "sar", "--json"]
    answer = json.loads(output_of(ours))
    if not answer.get("estimate"):
        raise SystemExit(f"The language model did not answer: {answer}")
    tokens = len(operations.backbone.vocabulary.encode(answer["answer"]))
    stock = stock_command(peers_python, operations.config.language)
    peer_s = {
        dtype: command_s([*stock, dtype, image, OPEN_QUESTION, str(tokens)], repeats=2)
        for dtype in ("bfloat16", "float32")
    }
    best = min(peer_s, key=peer_s.__getitem__)
    return Row(
        "`overfly ask`, whole process",
        f"a transformers script ({best})",
        command_s(ours, repeats=5),
        peer_s[best],
        3,
        f"one view, {tokens} tokens",
    )
