"""Scene labels: named outright as in the paper, or chosen from a list."""

import random
from collections.abc import Iterator

from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.framing import any_framing
from overfly.datasets.samples.hints import other_scene, scene_hint
from overfly.datasets.samples.phrasebook import draw
from overfly.dialect.perception import CLASSIFY_PROMPT, write_short
from overfly.tasks.prompts import choice_prompt
from overfly.tasks.scenes import other_names


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """A choice among labels.

    Wrong labels come from the same names as right ones. Otherwise the model would learn that a
    label that it has not been trained on is never the answer.
    """
    if record.scene is None:
        return
    fitting = {record.scene, *other_names(record.scene)}
    right = _any_name(record.scene, rng)
    labels = {right}
    for _ in range(rng.choice([1, 2, 2, 3, 4, 5, 7, 11])):
        scene = other_scene(record, rng) if rng.random() < 0.8 else draw("opt_scene", rng).text
        if fitting.isdisjoint([scene, *other_names(scene)]):
            labels.add(_any_name(scene, rng))
    hint = scene_hint(record, rng, missing=0.35, wrong=0.25)
    if len(labels) > 1:
        turn = choice_prompt(rng.sample(sorted(labels), len(labels)), hint), right
        framed = any_framing(record, rng, crops=False)
        yield framed.sample("classify", "grounded", [turn], "people")


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """The scene's name."""
    if record.scene:
        framed = any_framing(record, rng, crops=False)
        turn = CLASSIFY_PROMPT, write_short(record.scene)
        yield framed.sample("classify", "paper", [turn], "people")


def _any_name(scene: str, rng: random.Random) -> str:
    name = rng.choice([scene, *other_names(scene)])
    return draw("label_form", rng).text.replace("NAME", name)
