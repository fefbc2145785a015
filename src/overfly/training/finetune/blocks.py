"""Large or partly labelled images as blocks of ground, at a scale that the detector can learn."""

import math
import random
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from overfly.core import boxes
from overfly.core.arrays import Box, Floats
from overfly.core.errors import InputError
from overfly.datasets.pixels import open_scene, write_stretched
from overfly.datasets.record import Record
from overfly.inference.scales import STEP
from overfly.training.finetune import area
from overfly.training.finetune.job import Job
from overfly.training.finetune.labels import Labels

# Larger objects are learnt on a reduced image.
_LARGEST_PX = 200
_LARGEST_WHOLE_PX = 2048
_BLOCK_SIDES_PX = (1024, 768, 512, 384, 256, 192, 128)
# With fewer images than this, blocks are held out instead of images.
ENOUGH_IMAGES = 10
# A box with less than this share in a block is ignored there.
_WHOLE_SHARE = 0.7
_MOST_PIXELS = 400e6


def cut_blocks(labels: Labels, job: Job, folder: Path) -> list[tuple[Record, Path]]:
    """Records to learn from, each with the image that it came from."""
    areas_px = [_area(record, labels.partial, job.options.area) for record in labels.records]
    pairs = [
        (record, area_px)
        for record, area_px in zip(labels.records, areas_px, strict=True)
        if not area_px.is_empty
    ]
    every_px = np.concatenate([np.zeros((0, 4)), *(_boxes_in(*pair) for pair in pairs)])
    if not len(every_px):
        raise InputError(f"No label lies inside {job.options.area}. Draw the area round them.")
    limited = labels.partial or job.options.area
    if limited:
        area.show(pairs, job.checkpoint.folder)
    length_px = float(np.percentile(boxes.sizes(every_px).max(axis=1), 75))
    shrink = _shrink(length_px, placed=all(record.resolution_m for record, _ in pairs))
    largest_px = max(max(record.width_px, record.height_px) for record, _ in pairs)
    if not limited and shrink == 1 and largest_px <= _LARGEST_WHOLE_PX and len(pairs) > 1:
        return [(record, record.image) for record, _ in pairs]
    side_px = _side_px(pairs, shrink, length_px)
    windows = [(index, w) for index, pair in enumerate(pairs) for w in _windows(*pair, side_px)]
    windows = _affordable(windows, pairs, int(_MOST_PIXELS * (shrink / side_px) ** 2))
    blocks = []
    for index, (record, area_px) in enumerate(pairs):
        own = [window for owner, window in windows if owner == index]
        blocks += [
            (block, record.image) for block in _cut(record, area_px, own, shrink, folder, index)
        ]
        job.progress("Cutting blocks", index + 1, len(pairs))
    return blocks


def _area(record: Record, partial: bool, path: Path | None) -> shapely.Geometry:
    whole = shapely.box(0, 0, record.width_px, record.height_px)
    if path:
        with open_scene(record.image, record.modality) as scene:
            return whole & area.drawn(path, scene)
    if partial:
        return whole & area.around(np.array(record.xyxy_px)) if record.labels else shapely.Polygon()
    return whole


def _boxes_in(record: Record, area_px: shapely.Geometry) -> Floats:
    xyxy_px = np.reshape(record.xyxy_px, (-1, 4))
    return xyxy_px[shapely.intersects_xy(area_px, boxes.centres(xyxy_px))]


def _shrink(length_px: float, placed: bool) -> int:
    """Without a ground resolution, a search looks only at full size and one `STEP` smaller."""
    if not placed:
        return STEP if length_px > 1.5 * _LARGEST_PX else 1
    return 2 ** max(math.ceil(math.log2(length_px / _LARGEST_PX)), 0)


def _side_px(pairs: list[tuple[Record, shapely.Geometry]], shrink: int, length_px: float) -> int:
    """The largest blocks of which enough have labels, so that some can be held out."""
    centres_px = [boxes.centres(_boxes_in(*pair)) for pair in pairs]
    sides_px = [side * shrink for side in _BLOCK_SIDES_PX]
    sides_px = [side for side in sides_px if side >= 2.5 * length_px] or sides_px[:1]
    for side_px in sides_px:
        if sum(len(np.unique(own // side_px, axis=0)) for own in centres_px) >= ENOUGH_IMAGES:
            break
    return side_px


def _windows(record: Record, area_px: shapely.Geometry, side_px: int) -> Iterator[Box]:
    """Equal blocks that do not overlap, over the area's extent."""
    x1, y1, x2, y2 = area_px.bounds
    xs, ys = (
        np.linspace(low, high, max(round((high - low) / side_px), 1) + 1).round().tolist()
        for low, high in ((x1, x2), (y1, y2))
    )
    for top, bottom in pairwise(ys):
        for left, right in pairwise(xs):
            if (area_px & shapely.box(left, top, right, bottom)).area >= 1:
                yield left, top, right, bottom


def _affordable(
    windows: list[tuple[int, Box]], pairs: list[tuple[Record, shapely.Geometry]], most: int
) -> list[tuple[int, Box]]:
    """Blocks with labels, then up to three times as many without."""
    rng = random.Random(0)
    labelled: list[tuple[int, Box]] = []
    empty: list[tuple[int, Box]] = []
    for index, window in windows:
        shared = boxes.intersections(np.reshape(pairs[index][0].xyxy_px, (-1, 4)), np.array(window))
        (labelled if shared.any() else empty).append((index, window))
    labelled = rng.sample(labelled, min(len(labelled), most * 3 // 4))
    empty = rng.sample(empty, min(len(empty), 3 * len(labelled), most - len(labelled)))
    return sorted(labelled + empty)


def _cut(
    record: Record,
    area_px: shapely.Geometry,
    windows: list[Box],
    shrink: int,
    folder: Path,
    index: int,
) -> Iterator[Record]:
    """Blocks keep the whole scene's stretch. Outside the area they are black, like nodata."""
    xyxy_px = np.reshape([*record.xyxy_px, *record.ignore_xyxy_px], (-1, 4))
    shapes, names = shapely.box(*xyxy_px.T), np.array(record.labels)
    with open_scene(record.image, record.modality) as scene:
        for number, window in enumerate(windows):
            width, height = (max(round(s / shrink), 1) for s in boxes.sizes(np.array(window)))
            pixels, _ = scene.read(window, (width, height))
            pixels[~area.mask_of(area_px, window, (width, height))] = 0
            path = folder / f"{index:05}-{number:05}.png"
            write_stretched(pixels, path)
            inside = shapely.area(shapely.intersection(shapes, area_px & shapely.box(*window)))
            whole = inside >= _WHOLE_SHARE * boxes.areas(xyxy_px)
            whole[len(names) :] = False
            moved_px = (xyxy_px - window[:2] * 2) / np.tile(boxes.sizes(np.array(window)), 2)
            moved_px = moved_px.clip(0, 1) * ([width, height] * 2)
            changes = {
                "image": path,
                "width_px": width,
                "height_px": height,
                "resolution_m": record.resolution_m and record.resolution_m * shrink,
                "xyxy_px": [tuple(box) for box in moved_px[whole].tolist()],
                "labels": names[whole[: len(names)]].tolist(),
                "ignore_xyxy_px": [tuple(b) for b in moved_px[~whole & (inside > 0)].tolist()],
                "relations": [],
            }
            yield record.model_copy(update=changes)
