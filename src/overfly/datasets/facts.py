"""Whether a caption has the number, class and shape of an image's objects right."""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from overfly.core import boxes
from overfly.datasets.record import Record
from overfly.tasks.claims import claims, contradictions
from overfly.tasks.names import SYNONYMS

SHAPES = {
    "elongated": "elongated|long|slender|narrow|oblong|slim|thin|stretched",
    "small": "small|tiny|little|compact|miniature|diminutive",
    "large": "large|big|huge|massive|enormous|giant|sizeable|sizable",
    "round": "round|rounded|circular|spherical",
}


def right_classes(caption: str, counts: Mapping[str, int]) -> bool:
    """It names every class that is there, by any of its names, and no other."""
    said = {claim.label for claim in claims(caption, {*SYNONYMS, *counts}) if claim.most != 0}
    return said == set(counts)


def right_numbers(caption: str, counts: Mapping[str, int]) -> bool:
    """It gives the exact number of every class that is there."""
    classes = {*SYNONYMS, *counts}
    # In `two long, narrow ships` the comma does not end the phrase.
    caption = re.sub(rf"\b({'|'.join(SHAPES.values())}),", r"\1", caption)
    exact = {claim.label for claim in claims(caption, classes) if claim.most is not None}
    return exact >= set(counts) and not contradictions(caption, counts, classes)


def right_shape(caption: str, shape: str) -> bool:
    """It gives that shape, and no other."""
    said = [name for name, words in SHAPES.items() if re.search(rf"\b({words})\b", caption, re.I)]
    return said == [shape]


def shape_of(record: Record) -> str:
    """One word for a record's typical box."""
    sizes_px = np.sort(boxes.sizes(np.array(record.xyxy_px)), axis=1)
    if np.median(sizes_px[:, 1] / sizes_px[:, 0]) >= 2:
        return "elongated"
    return "large" if np.median(sizes_px[:, 1]) > record.width_px / 5 else "small"


def counts_of(record: Record) -> dict[str, int]:
    """How many objects of each class a record has."""
    return dict(Counter(record.labels))
