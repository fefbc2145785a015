"""The paper's multi-turn subset: one image classified, captioned and searched in any order."""

import random
from collections.abc import Iterator

from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.caption import caption_turn
from overfly.datasets.samples.detect import detection_turn, listable
from overfly.dialect.perception import CLASSIFY_PROMPT, write_short


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Two or three turns on one view."""
    if views := listable(record):
        framed = rng.choice(views)
        turns = [detection_turn(framed), caption_turn(framed, rng)]
        if record.scene:
            turns.append((CLASSIFY_PROMPT, write_short(record.scene)))
        rng.shuffle(turns)
        yield framed.sample("dialogue", "paper", turns, "rule")
