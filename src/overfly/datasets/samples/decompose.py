"""The paper's four steps on a region."""

import random
from collections.abc import Iterator

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Box
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.framing import Framed
from overfly.datasets.samples.relate import framed_for_relations, relations_in
from overfly.dialect.reasoning import Decomposition, decomposition_prompt, write_decomposition
from overfly.tasks.relations import direction_of, rows_within

# Each object costs its own box and about one relation: sixty tokens.
_MAX_OBJECTS = 5
_TRIES = 6


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """A region with a few objects, or now and then with none."""
    framed = framed_for_relations(record, rng)
    fewest = rng.choice([0, 1, 1, 2, 2, 2])
    for _ in range(_TRIES if len(framed.objects) else 0):
        region_px = _region(framed, rng, around_object=fewest > 0)
        rows = np.flatnonzero(rows_within(framed.objects.xyxy_px, region_px)).tolist()
        if min(fewest, len(framed.objects)) <= len(rows) <= _MAX_OBJECTS:
            direction = direction_of(region_px, framed.size_px)
            parts = Decomposition(direction, framed.objects[rows], relations_in(framed, rows))
            prompt = decomposition_prompt(region_px, framed.size_px)
            turn = prompt, write_decomposition(parts, framed.size_px)
            yield framed.sample(
                "decompose", "paper", [turn], "people" if record.relations else "rule"
            )
            return


def _region(framed: Framed, rng: random.Random, around_object: bool) -> Box:
    size_px = np.array(framed.size_px)
    sides_px = size_px * (rng.uniform(0.2, 0.6), rng.uniform(0.2, 0.6))
    spot_px = size_px * (rng.random(), rng.random())
    if around_object:
        spot_px = boxes.centres(np.array(framed.box(rng.randrange(len(framed.objects)))))
    corner_px = spot_px - sides_px * (rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8))
    x1, y1 = corner_px.clip(0, size_px - sides_px).tolist()
    return x1, y1, x1 + float(sides_px[0]), y1 + float(sides_px[1])
