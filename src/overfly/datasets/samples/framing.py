"""The few views of each record that samples use, with its boxes moved to match.

Every distinct view costs a pass of the encoder, so a record's views are fixed by its name.
"""

import random
from dataclasses import dataclass
from typing import Literal

import numpy as np

from overfly.core import boxes
from overfly.core.answer import Task
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample, View

# An object is in a crop if this share of its box is.
_KEPT_SHARE = 0.5


@dataclass(frozen=True)
class Framed:
    """A view of a record, and the objects in it, from left to right."""

    record: Record
    view: View
    size_px: tuple[float, float]
    objects: Detections
    # For each object, its row in the record.
    rows: list[int]

    def box(self, row: int) -> Box:
        """One object's box."""
        x1, y1, x2, y2 = self.objects.xyxy_px[row].tolist()
        return x1, y1, x2, y2

    def sample(
        self,
        task: Task | Literal["dialogue"],
        mode: Literal["paper", "grounded"],
        turns: list[tuple[str, str]],
        labelled_by: Literal["people", "rule"],
    ) -> Sample:
        """A sample on this view."""
        return Sample(
            task=task,
            source=self.record.source,
            split=self.record.split,
            labelled_by=labelled_by,
            mode=mode,
            views=[self.view],
            turns=turns,
        )


def is_boxed(record: Record) -> bool:
    """Whether a record has boxes, or has none because there is nothing to box."""
    described = record.captions or record.contains or (record.scene and record.modality == "opt")
    return bool(record.labels or (record.complete and not described))


def framings(record: Record) -> list[Framed]:
    """Every view of a record."""
    return [frame(record, *view) for view in _views(record, crops=True)]


def any_framing(record: Record, rng: random.Random, crops: bool = True) -> Framed:
    """One of a record's views, at random."""
    return frame(record, *rng.choice(_views(record, crops)))


def _views(record: Record, crops: bool) -> list[tuple[Box | None, int]]:
    """The whole image, turned copies, and crops around objects. Richer labels get more."""
    rng = random.Random(record.image.name)
    mixed = len(record.complete) > 8 and len(record.labels) > 0
    turns = rng.sample(range(1, 8), 7 if record.captions or record.questions else 2 + mixed)
    views: list[tuple[Box | None, int]] = [(None, turn) for turn in (0, *turns)]
    if crops and record.labels:
        views += [(_crop(record, rng), rng.randrange(8)) for _ in range(12 if mixed else 5)]
    return views


def frame(record: Record, crop_px: Box | None = None, turn: int = 0) -> Framed:
    """One view of a record."""
    window = np.array(crop_px or (0, 0, record.width_px, record.height_px), float)
    whole = np.reshape(record.xyxy_px, (-1, 4)).astype(float)
    rows = np.flatnonzero(boxes.intersections(whole, window) > _KEPT_SHARE * boxes.areas(whole))
    width, height = boxes.sizes(window).tolist()
    corners = (whole[rows].reshape(-1, 2, 2) - window[:2]).clip(0, (width, height))
    if turn > 3:
        corners[..., 0] = width - corners[..., 0]
    for _ in range(turn % 4):
        corners = np.stack([corners[..., 1], width - corners[..., 0]], axis=-1)
        width, height = height, width
    xyxy_px = np.sort(corners, axis=1).reshape(-1, 4)
    order = np.argsort(xyxy_px[:, 0], kind="stable")
    labels = np.array(record.labels, str)[rows]
    objects = Detections(xyxy_px, labels, np.ones(len(rows)))[order]
    view = View(image=record.image, modality=record.modality, crop_xyxy_px=crop_px, turn=turn)
    return Framed(record, view, (width, height), objects, rows[order].tolist())


def _crop(record: Record, rng: random.Random) -> Box:
    x1, y1, x2, y2 = rng.choice(record.xyxy_px)
    shorter = min(record.width_px, record.height_px)
    side = round(min(shorter, max(shorter * rng.uniform(0.2, 0.7), x2 - x1, y2 - y1)))
    left = round(np.clip((x1 + x2) / 2 - side * rng.uniform(0.2, 0.8), 0, record.width_px - side))
    top = round(np.clip((y1 + y2) / 2 - side * rng.uniform(0.2, 0.8), 0, record.height_px - side))
    return left, top, left + side, top + side
