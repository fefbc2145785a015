"""The stage that makes a trained detector usable: int8 graphs, support and thresholds."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from overfly.core.arrays import Floats, Mask, Pixels
from overfly.core.boxes import areas, intersections, iou, sizes
from overfly.core.checkpoint import Checkpoint
from overfly.core.config import DetectorConfig, Strict, Support
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.modality import Modality
from overfly.core.progress import Progress, silent
from overfly.datasets.pixels import read_pixels
from overfly.datasets.record import Record
from overfly.engines.onnx_detector import OnnxDetector
from overfly.model.detector import Detector
from overfly.model.detector_export import export_detector

log = logging.getLogger(__name__)
_CROPS, _CROP_PX = 48, 256
_THRESHOLDS = np.arange(0.15, 0.71, 0.01)
Range = tuple[float, float]
# For one class in one image: the scores of what was found, which were hits, and the true count.
Outcome = tuple[Floats, Mask, int]


class CalibrateStage(Strict):
    """Facts about classes that boxes alone do not give."""

    kind: Literal["calibrate"] = "calibrate"
    network: str = "detector"
    # Shortest and longest that a real one can be.
    length_m: dict[str, Range] = {}
    # The resolution past which a typical one cannot be seen, if the sources' ranges overstate it.
    coarsest_m: dict[str, float] = {}
    # No threshold goes below this, however few false alarms a small split shows.
    least_score: float = 0
    # By source, the most false boxes of one class for each of its images that hold nothing.
    false_alarms: dict[str, NonNegativeFloat] = {}
    # Validation images per source, at most; and as many empty ones, for `false_alarms`.
    max_images: PositiveInt = 150
    # A class with fewer training boxes in a modality is not supported there.
    min_boxes: PositiveInt = 1


def calibrate(
    stage: CalibrateStage,
    records: Iterable[Record],
    checkpoint: Checkpoint,
    resolutions_m: dict[str, Range | None] | None = None,
    progress: Progress = silent,
) -> None:
    """Support every class that the `train` records box, with a threshold from the `val` ones.

    `resolutions_m` gives, by source, the range for records that have no resolution of their own.
    """
    config = checkpoint.config.detector
    if config is None:
        raise InputError("There is no detector to calibrate. Put a detector stage first.")
    records = [record for record in records if record.complete or record.labels]
    train = [record for record in records if record.split == "train"]
    fresh = _support(stage, train, config.classes, resolutions_m or {})
    replaced = {(entry.label, entry.modality) for entry in fresh}
    config.support = [s for s in config.support if (s.label, s.modality) not in replaced] + fresh
    detector = Detector.load(checkpoint.part(f"{stage.network}.safetensors"))
    modalities = sorted({entry.modality for entry in fresh})
    for done, modality in enumerate(modalities):
        progress("Quantising", done, len(modalities))
        crops = _crops([record for record in train if record.modality == modality])
        path = checkpoint.folder / f"{stage.network}-{modality}.onnx"
        export_detector(detector, modality, crops, path)
    held_out = [*chain(*_by_source((r for r in records if r.split == "val"), stage.max_images))]
    empty = empty_images(stage, records)
    outcomes = _outcomes([*held_out, *chain(*empty)], checkpoint, config, fresh, progress)

    def of(some: Sequence[Record], entry: Support) -> list[Outcome]:
        keys = ((r.source, r.image, entry.label) for r in some if r.modality == entry.modality)
        return [outcomes[key] for key in keys if key in outcomes]

    for entry in fresh:
        quiet = [
            quiet_threshold([scores for scores, _, _ in found], stage.false_alarms[own[0].source])
            for own in empty
            if (found := of(own, entry))
        ]
        picked = pick_threshold(of(held_out, entry), entry.min_score)
        entry.min_score = max(picked, stage.least_score, *quiet)
        log.info("%s (%s): threshold %.2f", entry.label, entry.modality, entry.min_score)
    checkpoint.save_config()


def empty_images(stage: CalibrateStage, records: Iterable[Record]) -> list[list[Record]]:
    """Those of each source in `false_alarms`. `val` has too few, so `train` helps."""
    named = (r for r in records if r.source in stage.false_alarms and r.split != "test")
    return _by_source((record for record in named if not record.labels), stage.max_images)


def quiet_threshold(false_scores: Sequence[Floats], rate: float) -> float:
    """From the scores in each empty image: the lowest threshold that keeps to a rate."""
    alarms = (np.concatenate(false_scores) >= _THRESHOLDS[:, None]).sum(axis=1)
    quiet = _THRESHOLDS[alarms <= rate * len(false_scores)]
    return round(float(quiet.min(initial=_THRESHOLDS[-1])), 2)


def pick_threshold(outcomes: Sequence[Outcome], default: float) -> float:
    """The middle of the scores of near-best F1.

    The very best one is mostly noise on a small split.
    """
    if not (truths := sum(count for _, _, count in outcomes)):
        return default
    kept = np.concatenate([scores for scores, _, _ in outcomes]) >= _THRESHOLDS[:, None]
    hits = np.concatenate([hits for _, hits, _ in outcomes])
    f1 = 2 * (kept & hits).sum(axis=1) / (kept.sum(axis=1) + truths)
    return round(float(np.median(_THRESHOLDS[f1 >= f1.max() - 0.01])), 2)


def _support(
    stage: CalibrateStage,
    train: Sequence[Record],
    classes: Sequence[str],
    resolutions_m: dict[str, Range | None],
) -> list[Support]:
    lengths_px: dict[tuple[str, Modality], list[float]] = defaultdict(list)
    seen_m: dict[tuple[str, Modality], set[float]] = defaultdict(set)
    for record in train:
        own_m = [record.resolution_m] if record.resolution_m else resolutions_m.get(record.source)
        for label, box in zip(record.labels, record.xyxy_px, strict=True):
            lengths_px[label, record.modality].append(sizes(np.array(box)).max())
            seen_m[label, record.modality].update(own_m or ())
    return [
        Support(
            label=label,
            modality=modality,
            min_score=0.4,
            network=stage.network,
            size_px=tuple(np.percentile(lengths, (5, 95)).round()),
            resolution_m=(min(seen), max(seen)) if (seen := seen_m[label, modality]) else None,
            length_m=stage.length_m.get(label),
            coarsest_m=stage.coarsest_m.get(label),
        )
        for (label, modality), lengths in sorted(lengths_px.items())
        if label in classes and len(lengths) >= stage.min_boxes
    ]


def _crops(records: Sequence[Record]) -> list[Pixels]:
    """Pieces around objects, whose activations set the int8 ranges."""
    rng, crops = random.Random(0), []
    for record in rng.choices([record for record in records if record.xyxy_px], k=_CROPS):
        x, y = (max(0, int(side) - _CROP_PX // 3) for side in rng.choice(record.xyxy_px)[:2])
        piece = read_pixels(record.image, record.modality)[y : y + _CROP_PX, x : x + _CROP_PX]
        crops.append(np.pad(piece, [(0, _CROP_PX - side) for side in piece.shape[:2]] + [(0, 0)]))
    return crops


def _by_source(records: Iterable[Record], most: int) -> list[list[Record]]:
    sources = defaultdict(list)
    for record in records:
        sources[record.source].append(record)
    rng = random.Random(0)
    return [rng.sample(own, min(most, len(own))) for own in sources.values()]


def _outcomes(
    records: Sequence[Record],
    checkpoint: Checkpoint,
    config: DetectorConfig,
    entries: Sequence[Support],
    progress: Progress,
) -> dict[tuple[str, Path, str], Outcome]:
    """By source, image and class, wherever the class is labelled completely."""
    # Late, so that a machine that only trains needs no GDAL.
    from overfly.imagery.scene import Scene
    from overfly.inference.find import find

    engine, outcomes = OnnxDetector(checkpoint), {}
    distinct = {(record.source, record.image): record for record in records}
    for done, record in enumerate(distinct.values()):
        progress("Choosing thresholds", done, len(distinct))
        labels = [e.label for e in entries if e.modality == record.modality]
        if labels := [label for label in labels if label in record.complete]:
            scene = Scene.open(record.image, record.modality)
            found = find(scene, engine, config, classes=labels, min_score=_THRESHOLDS[0])
            for label in labels:
                outcome = _match(found[found.labels == label], record, label)
                outcomes[record.source, record.image, label] = outcome
    return outcomes


def _match(found: Detections, record: Record, label: str) -> Outcome:
    """Best first, each true box once, at an IoU of a half."""
    truth = np.reshape(record.xyxy_px, (-1, 4))[[own == label for own in record.labels]]
    overlaps = iou(found.xyxy_px[:, None], truth)
    hits = np.zeros(len(found), bool)
    for row in np.flatnonzero((overlaps >= 0.5).any(axis=1)):
        if overlaps[row].max() >= 0.5:
            hits[row] = True
            overlaps[:, overlaps[row].argmax()] = 0
    ignored = intersections(found.xyxy_px[:, None], np.reshape(record.ignore_xyxy_px, (-1, 4)))
    counted = hits | (ignored.sum(axis=1) < areas(found.xyxy_px) / 2)
    return found.scores[counted], hits[counted], len(truth)
