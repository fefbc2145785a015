"""Batches of augmented crops for the detector, each a pure function of its step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.random import Generator

from overfly.core.arrays import Floats, Mask, Pixels
from overfly.core.boxes import areas, centres
from overfly.core.modality import MODALITIES, Modality
from overfly.datasets.record import Record
from overfly.training.detector_loss import IGNORED, PADDING
from overfly.training.looks import nothing_like, vary_look

# The loss holds a map per box; past this many, the rest of a crop's boxes are one ignored region.
_MAX_BOXES = 160


@dataclass(frozen=True)
class Picture:
    """A decoded image, grey unless optical, with (n, 5) boxes: x1, y1, x2, y2, class id."""

    pixels: Pixels
    modality: Modality
    boxes: Floats
    complete: Mask

    @classmethod
    def of(cls, record: Record, pixels: Pixels, classes: Sequence[str]) -> Self:
        """Pair a record with its stretched pixels."""
        if record.modality != "opt":
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        rows = [
            (*box, classes.index(label))
            for box, label in zip(record.xyxy_px, record.labels, strict=True)
            if label in classes
        ]
        rows += [(*box, IGNORED) for box in record.ignore_xyxy_px]
        boxes = np.array(rows, np.float32).reshape(-1, 5)
        return cls(pixels, record.modality, boxes, np.isin(classes, record.complete))


class _Pool:
    """One source's pictures, drawn so that its rare classes come up more often."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self.pictures, self.modality = pictures, pictures[0].modality
        present = [set(p.boxes[:, 4].tolist()) - {IGNORED} or {PADDING} for p in pictures]
        images = Counter(class_id for ids in present for class_id in ids)
        self._ends = np.cumsum([max(images[i] ** -0.5 for i in ids) for ids in present])

    def draw(self, rng: Generator) -> Picture:
        return self.pictures[np.searchsorted(self._ends, rng.random() * self._ends[-1])]


class Crops:
    """Call with a step for its batch. Every batch has the same mix of modalities."""

    def __init__(
        self,
        sources: Sequence[tuple[Sequence[Picture], float]],
        size_px: int,
        batch: int,
        rows: range,
        seed: int,
        zoom: float,
        plain: float,
    ) -> None:
        self._size_px, self._rows, self._seed = size_px, rows, seed
        self._zoom, self._plain = zoom, plain
        self._pools: dict[Modality, tuple[list[_Pool], Floats]] = {}
        for modality in MODALITIES:
            own = [(_Pool(p), weight) for p, weight in sources if p[0].modality == modality]
            if own:
                self._pools[modality] = [p for p, _ in own], np.cumsum([w for _, w in own])
        ends = np.cumsum([weights[-1] for _, weights in self._pools.values()])
        slots = np.searchsorted(ends, (np.arange(batch) + 0.5) / batch * ends[-1])
        self._modalities = [list(self._pools)[slot] for slot in slots]

    def __call__(self, step: int) -> dict[str, Any]:
        modalities = [self._modalities[row] for row in self._rows]
        size = self._size_px
        pixels = {
            modality: np.empty((count, size, size, 3 if modality == "opt" else 1), np.uint8)
            for modality, count in Counter(modalities).items()
        }
        slots = [slot for stack in pixels.values() for slot in stack]
        boxes = np.full((len(slots), _MAX_BOXES + 1, 6), PADDING, np.float32)
        complete, most = [], 1
        for index, row in enumerate(self._rows):
            rng = np.random.default_rng((self._seed, step, row))
            crop, found, known = self._crop(modalities[index], rng)
            slots[index][:] = np.atleast_3d(crop)
            boxes[index, : len(found)], most = found, max(most, len(found))
            complete.append(known)
        return {"pixels": pixels, "boxes": boxes[:, :most].copy(), "complete": np.stack(complete)}

    def _pool(self, modality: Modality, rng: Generator) -> _Pool:
        pools, ends = self._pools[modality]
        return pools[np.searchsorted(ends, rng.random() * ends[-1])]

    def _crop(self, modality: Modality, rng: Generator) -> tuple[Pixels, Floats, Mask]:
        pool, size = self._pool(modality, rng), self._size_px
        picture = pool.draw(rng)
        complete = picture.complete
        crop = np.empty((size, size, *picture.pixels.shape[2:]), np.uint8)
        if rng.random() < 0.015:
            crop = vary_look(nothing_like(crop, rng), modality, rng)
            return crop, np.zeros((0, 6), np.float32), np.ones_like(complete)
        parts, plain = [], rng.random() < self._plain
        small = min(picture.pixels.shape[:2]) < size
        for x1, y1, x2, y2 in _panes(size, rng, split=rng.random() < (0.8 if small else 0.4)):
            crop[y1:y2, x1:x2], boxes = _cut(picture, (x2 - x1, y2 - y1), self._zoom, plain, rng)
            parts.append(boxes + np.array([x1, y1, x1, y1, 0, 0]))
            complete = complete & picture.complete
            # A neighbour from another source may join if it labels no less.
            picture = self._pool(modality, rng).draw(rng)
            if (complete & ~picture.complete).any():
                picture = pool.draw(rng)
        boxes = np.concatenate(parts)
        if not plain or rng.random() < 0.3:
            crop = vary_look(crop, modality, rng)
        if rng.random() < 0.05:
            boxes = _blank_wedge(crop, boxes, rng)
        return crop, _capped(boxes), complete


def _panes(size: int, rng: Generator, split: bool) -> list[tuple[int, int, int, int]]:
    if not split:
        return [(0, 0, size, size)]
    x, y = map(int, rng.uniform(0.3, 0.7, 2) * size)
    return [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]


def _cut(
    picture: Picture, size_px: tuple[int, int], max_zoom: float, plain: bool, rng: Generator
) -> tuple[Pixels, Floats]:
    """A turned and zoomed piece, usually around an object, with (n, 6) boxes for the loss.

    A plain piece stays upright and near its own scale, since up means something in oblique views.
    """
    max_zoom = min(max_zoom, 1.2) if plain else max_zoom
    objects = picture.boxes[picture.boxes[:, 4] >= 0, :4]
    extent_px, pane_px = np.array(picture.pixels.shape[1::-1]), np.array(size_px)
    zoom = max_zoom ** (rng.uniform(-1, 1) * (1 if rng.random() < 0.75 else 0.3))
    centre_px = rng.random(2) * extent_px
    if len(objects) and rng.random() < 0.75:
        anchor = objects[rng.integers(len(objects))]
        length_px = (anchor[2:] - anchor[:2]).max()
        if rng.random() < 0.15:
            zoom = np.clip(np.exp(rng.uniform(2.4, 5.4)) / length_px, max_zoom**-1.7, max_zoom**1.4)
        zoom = max(zoom, min(1, 8 / length_px))
        slack_px = np.maximum(pane_px.min() / zoom - length_px, 0) / 2
        centre_px = centres(anchor) + rng.uniform(-1, 1, 2) * slack_px
    exact = plain or rng.random() < 0.65
    angle = 0 if plain else np.pi / 2 * (rng.integers(4) if exact else rng.uniform(0, 4))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    squash = np.exp(rng.normal(0, 0.05))
    mirror = -1 if rng.random() < (0.25 if plain else 0.5) else 1
    linear = zoom * turn * [squash * mirror, 1 / squash]
    half_px = np.abs(np.linalg.inv(linear)) @ pane_px / 2
    # Keep most of the piece inside the picture.
    margin_px = np.minimum(half_px * (0.9 if exact else 0.6), extent_px / 2)
    centre_px = centre_px.clip(margin_px, extent_px - margin_px)
    offset = pane_px / 2 - linear @ centre_px
    pixels = _warp(picture.pixels, linear, offset, centre_px, half_px, size_px)
    return pixels, _move(picture.boxes, linear, offset, pane_px, exact)


def _warp(
    pixels: Pixels,
    linear: Floats,
    offset: Floats,
    centre_px: Floats,
    half_px: Floats,
    size_px: tuple[int, int],
) -> Pixels:
    x1, y1 = np.maximum(centre_px - half_px - 2, 0).astype(int)
    x2, y2 = (centre_px + half_px + 3).astype(int)
    pixels, offset = pixels[y1:y2, x1:x2], offset + linear @ (x1, y1)
    # Halving first averages pixels, as the scan does when it shrinks a scene.
    while abs(np.linalg.det(linear)) < 0.36 and min(pixels.shape[:2]) > 3:
        height, width = (side // 2 for side in pixels.shape[:2])
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height))
        linear = linear * 2
    # OpenCV counts from the centre of the first pixel; boxes count from its corner.
    matrix = np.column_stack([linear, offset + linear @ (0.5, 0.5) - 0.5])
    return cv2.warpAffine(pixels, matrix, size_px)


def _move(boxes: Floats, linear: Floats, offset: Floats, pane_px: Floats, exact: bool) -> Floats:
    middle = centres(boxes[:, :4]) @ linear.T + offset
    # The box around the turned ellipse: exact for quarter turns, and tighter than the corners.
    half = np.sqrt(((boxes[:, 2:4] - boxes[:, :2]) / 2) ** 2 @ (linear**2).T)
    whole = np.hstack([middle - half, middle + half])
    seen = whole.clip(0, np.tile(pane_px, 2))
    doubtful = (areas(seen) < 0.35 * areas(whole)) | (half.max(axis=1) < 2)
    class_ids = np.where(doubtful, IGNORED, boxes[:, 4])
    return np.column_stack([seen, class_ids, np.full(len(seen), exact)])[areas(seen) > 0]


def _blank_wedge(crop: Pixels, boxes: Floats, rng: Generator) -> Floats:
    """Black out one side of a line, like the edge of a swath."""
    size, angle = len(crop), rng.uniform(0, 2 * np.pi)
    across = np.array([np.cos(angle), np.sin(angle)])
    along = across[::-1] * (-1, 1)
    start = size / 2 + across * size * rng.uniform(0, 0.4)
    corners = start + size * np.array([along, along + across, across - along, -along])
    cv2.fillConvexPoly(crop, corners.astype(np.int32), (0, 0, 0))
    depth = (centres(boxes[:, :4]) - start) @ across
    reach = (boxes[:, 2:4] - boxes[:, :2]) @ np.abs(across) / 2
    boxes[depth > -reach / 2, 4] = IGNORED
    return boxes[depth < reach]


def _capped(boxes: Floats) -> Floats:
    if len(boxes) <= _MAX_BOXES:
        return boxes
    boxes = boxes[np.argsort(boxes[:, 1])]
    rest = boxes[_MAX_BOXES:]
    region = [*rest[:, :2].min(axis=0), *rest[:, 2:4].max(axis=0), IGNORED, 0]
    return np.vstack([boxes[:_MAX_BOXES], region])
