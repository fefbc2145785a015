"""Makers turn a record into samples of one task. A recipe says how often each runs on a source."""

import random
from collections.abc import Callable, Iterator

from overfly.core.words import sentence
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples import (
    caption,
    classify,
    decide,
    decompose,
    detect,
    dialogue,
    plan,
    relate,
    vqa,
)
from overfly.datasets.samples.phrasebook import draw
from overfly.datasets.samples.route import make_routes
from overfly.tasks.prompts import DETAIL_PROMPT

__all__ = ["MAKERS", "Maker", "make_routes", "open_prompt"]

Maker = Callable[[Record, random.Random], Iterator[Sample]]

MAKERS: dict[str, Maker] = {
    "caption": caption.make,
    "classify": classify.make,
    "vqa": vqa.make,
    "relate": relate.make,
    "plan": plan.make,
    "plan-text": plan.make_text,
    "detect-paper": detect.make,
    "caption-paper": caption.make_paper,
    "classify-paper": classify.make_paper,
    "vqa-paper": vqa.make_paper,
    "relate-paper": relate.make_paper,
    "decompose-paper": decompose.make_paper,
    "dialogue-paper": dialogue.make_paper,
    "plan-paper": plan.make_paper,
    "plan-paper-text": plan.make_paper_text,
    "decide": decide.make,
}


def open_prompt(rng: random.Random) -> str:
    """An open question, as the tasks put it to the model: the user's words and nothing else."""
    if rng.random() < 0.2:
        return DETAIL_PROMPT
    question = draw("open_question" if rng.random() < 0.75 else "open_about_objects", rng).text
    if question.startswith(("describe", "explain")):
        return sentence(question)
    return sentence(f"{question}?") if rng.random() < 0.8 else question + rng.choice(["", "?"])
