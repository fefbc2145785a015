"""Boxes written as text, as in the paper."""

import random
from collections.abc import Iterator

from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.framing import Framed, framings, is_boxed
from overfly.dialect.perception import DETECT_PROMPT, write_detection

# A box costs sixteen tokens.
MAX_BOXES = 20


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """One view that is not too crowded to write out."""
    if views := listable(record):
        framed = rng.choice(views)
        yield framed.sample("detect", "paper", [detection_turn(framed)], "people")


def listable(record: Record) -> list[Framed]:
    """The views whose boxes fit in a response."""
    views = framings(record) if is_boxed(record) else []
    return [framed for framed in views if len(framed.objects) <= MAX_BOXES]


def detection_turn(framed: Framed) -> tuple[str, str]:
    """The paper's prompt and response."""
    return DETECT_PROMPT, write_detection(framed.objects, framed.size_px)
