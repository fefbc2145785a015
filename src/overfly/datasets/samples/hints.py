"""What the scene and contents heads might say of a record: mostly right, at times not."""

import random

from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.phrasebook import draw

_UNSEEN_SHARE = 0.7


def scene_hint(record: Record, rng: random.Random, missing: float, wrong: float) -> str | None:
    """The record's scene, but for those shares of the time."""
    chance = rng.random()
    if chance < missing:
        return None
    if chance < missing + wrong or record.scene is None:
        return other_scene(record, rng)
    return record.scene


def at_times_unseen(sample: Sample, rng: random.Random) -> Sample:
    """Mostly without its picture, so that an image with many samples is not learnt by heart."""
    return sample.model_copy(update={"views": []}) if rng.random() < _UNSEEN_SHARE else sample


def other_scene(record: Record, rng: random.Random) -> str:
    """Any scene of the record's modality."""
    return draw(f"{record.modality}_scene", rng).text


def contents_hint(record: Record, rng: random.Random) -> set[str]:
    """The record's contents with a few mistakes, or mere guesses where it lists none."""
    if record.modality != "opt" or rng.random() < 0.1:
        return set()
    guesses = rng.randrange(5) if record.contains is None else rng.random() < 0.15
    kept = {name for name in record.contains or () if rng.random() > 0.07}
    return kept | {draw("content", rng).text for _ in range(guesses)}
