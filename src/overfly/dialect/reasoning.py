"""The paper's prompts and responses for relation reasoning and instruction decomposition."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.dialect.boxes import Size, read_boxes, write_boxes
from overfly.dialect.perception import read_objects, write_objects
from overfly.dialect.tokens import DECOMPOSITION, REASONING, span_pattern, spans, wrap

_LOCATION = "Step 1: Locate the target area: The target area locates at the "

_NAMED_BOX = rf"{span_pattern('ref')}\s*{span_pattern('det')}"
_TRIPLE = re.compile(rf"{_NAMED_BOX} is {span_pattern('rel')} the {_NAMED_BOX}")


class Relation(NamedTuple):
    """The subject is `relation` the object."""

    subject: str
    relation: str
    object: str


class Decomposition(NamedTuple):
    """Where a region is, what it holds, and (subject's row, relation, object's row) among those."""

    direction: str
    objects: Detections
    relations: list[tuple[int, str, int]]


def relation_prompt(subject_px: Box, object_px: Box, size_px: Size, name: str = "object") -> str:
    """Ask how two boxes are related. The paper names the subject; users need not."""
    return (
        f"{REASONING}What is the relationship between {wrap('ref', name)}"
        f"{write_boxes(subject_px, size_px)} and the object in {write_boxes(object_px, size_px)} "
        "in the image? And output their categories."
    )


def write_relation(relation: Relation) -> str:
    """The response to `relation_prompt`."""
    subject, words, other = relation
    return (
        f"subject: {subject}, object: {other}, the {subject} is {wrap('rel', words)} the {other}."
    )


def read_relation(response: str) -> Relation | None:
    """None if the response does not name both objects and a relation."""
    names = re.search(r"subject: ([^,]+), object: ([^,]+),", response)
    relations = spans("rel", response)
    return Relation(names[1], relations[0], names[2]) if names and relations else None


def decomposition_grammar(directions: Iterable[str]) -> str:
    """A Lark grammar that holds a response to the form of its first step."""
    opening = f"{_LOCATION}(?:{'|'.join(directions)}) of the image;"
    return f"start: /{opening}(?s:.+)/"


def decomposition_prompt(region_px: Box, size_px: Size) -> str:
    """Ask for the four steps on a region."""
    return f"{DECOMPOSITION}Analyze the region {write_boxes(region_px, size_px)} of the image."


def write_decomposition(parts: Decomposition, size_px: Size) -> str:
    """The response to `decomposition_prompt`."""
    direction, objects, relations = parts

    def named(row: int) -> str:
        return wrap("ref", objects.labels[row]) + write_boxes(objects.xyxy_px[row], size_px)

    including = f", including: {write_objects(objects, size_px)}" if len(objects) else ""
    triples = ", ".join(
        f"{named(i)} is {wrap('rel', relation)} the {named(j)}" for i, relation, j in relations
    )
    return (
        f"{_LOCATION}{direction} of the image;\n"
        f"Step 2: Perform object detection: There are {len(objects)} entities in the target area"
        f"{including};\n"
        f"Step 3: Perform relation analysis: There are {len(relations)} relations found"
        f"{': ' if triples else ''}{triples};\n"
        f"Step 4: Perform context summary: {len(set(objects.labels))} object types with "
        f"{len(relations)} interactions."
    )


def read_decomposition(response: str, size_px: Size) -> Decomposition | None:
    """None without a direction. Each end of a relation is the listed box that overlaps it most."""
    direction = re.search(r"locates at the ([a-z ]+?) of the image", response)
    if direction is None:
        return None
    listing, _, analysis = response.partition("Step 3")
    objects = read_objects(listing, size_px)
    relations = []
    for _, subject, relation, _, other in _TRIPLE.findall(analysis) if len(objects) else ():
        overlaps = boxes.iou(read_boxes(subject + other, size_px)[:, None], objects.xyxy_px)
        rows = overlaps.argmax(axis=1).tolist()
        if len(rows) == len(set(rows)) == 2 and np.all(overlaps.max(axis=1) > 0):
            relations.append((rows[0], relation, rows[1]))
    return Decomposition(direction[1], objects, list(dict.fromkeys(relations)))
