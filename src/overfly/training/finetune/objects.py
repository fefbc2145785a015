"""Learning boxes: a new network for the user's classes, while the others keep their own."""

import logging
import shutil
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from overfly.core import boxes
from overfly.core.checkpoint import Checkpoint
from overfly.core.config import DetectorConfig, Support
from overfly.core.modality import Modality
from overfly.core.words import tally
from overfly.datasets.pixels import open_scene
from overfly.datasets.record import Record
from overfly.evaluation.box_metrics import boxes_of, class_scores
from overfly.evaluation.detection import RANKING_SCORE
from overfly.inference.operations import Operations
from overfly.training.calibrate import CalibrateStage, calibrate
from overfly.training.detector import DetectorStage, train_detector
from overfly.training.finetune.job import Job, Outcome, StoppedError

log = logging.getLogger(__name__)

Range = tuple[float, float]

_MOST_SCORED = 150
# Exporting and quantising a network, on two cores.
_EXPORT_S = 25
# A known class moves to the new network only for this many points of AP50, since the old one has
# seen far more kinds of imagery.
_WORTH_MOVING = 2
_WEAK_AP50 = 50
# A threshold chosen on this many boxes counts as much as the usual one.
_TRUSTED_BOXES, _USUAL_SCORE = 40, 0.4


def learn_objects(records: list[Record], job: Job) -> list[Outcome]:
    """Train, choose thresholds on the held-out records, and keep what is better."""
    train = [record for record in records if record.split == "train"]
    val = [record for record in records if record.split == "val"][:_MOST_SCORED]
    modality, labels = records[0].modality, Counter(name for r in train for name in r.labels)
    held_out = Counter(name for record in val for name in record.labels)
    log.info("Learning %s; holding out %s.", tally(labels), tally(held_out))
    known = job.start.config.detector.supported(modality) if job.start.config.detector else {}
    known = {label: support for label, support in known.items() if label in labels}
    began_s = time.monotonic()
    before = _ap50(job.start, val) if known else {}
    reserve_s = _EXPORT_S + 2 * max(time.monotonic() - began_s, 0.05 * len(val))
    network = _new_network(
        job.checkpoint, [known[name].network for name in labels if name in known]
    )
    with suppress(StoppedError):
        stage = _stage(network, train, job.budget(reserve_s))
        train_detector(stage, train, job.checkpoint, job.run("Training"))
    calibrate(CalibrateStage(network=network), train + val, job.checkpoint, progress=job.progress)
    config = job.checkpoint.config.detector
    assert config is not None
    for label in labels:
        _temper(config.supported(modality)[label], held_out[label])
    for label, old in known.items():
        _widen(config.supported(modality)[label], old)
    after = _ap50(job.checkpoint, val)
    outcomes = [_settle(label, modality, config, known, before, after) for label in labels]
    _drop_unused(job.checkpoint, config)
    job.checkpoint.save_config()
    return outcomes


def _stage(network: str, train: list[Record], budget: dict[str, Any]) -> DetectorStage:
    lengths_px = boxes.sizes(np.array([box for r in train for box in r.xyxy_px])).max(axis=1)
    # Small crops give more steps, which count for most in a short run.
    crop_px = int(np.clip(np.percentile(lengths_px, 90) * 2 // 32 * 32, 160, 320))
    return DetectorStage(
        network=network, batch=12, lr=1e-3, crop_px=crop_px, max_zoom=1.6, **budget
    )


def _new_network(checkpoint: Checkpoint, parents: list[str]) -> str:
    """A free name, for a copy of the network that knew these classes best."""
    paths = (checkpoint.folder / f"tuned-{number}.safetensors" for number in count(1))
    path = next(path for path in paths if not path.exists())
    if parents:
        shutil.copyfile(checkpoint.part(f"{parents[0]}.safetensors"), path)
    return path.stem


def _ap50(checkpoint: Checkpoint, val: list[Record]) -> dict[str, float]:
    operations, replies = Operations(checkpoint), []
    for record in val:
        with open_scene(record.image, record.modality) as scene:
            found = operations.find(scene, record.complete, RANKING_SCORE)
        replies.append({"detections": found.to_json()})
    scores = class_scores([boxes_of(record) for record in val], replies)
    return {label: float(score.ap50) for label, score in scores.items()}


def _temper(support: Support, held_out: int) -> None:
    """A few easy held-out objects allow a high threshold, which would then miss the hard ones."""
    trust = held_out / (held_out + _TRUSTED_BOXES)
    tempered = trust * support.min_score + (1 - trust) * _USUAL_SCORE
    support.min_score = round(min(support.min_score, tempered), 2)


def _widen(new: Support, old: Support) -> None:
    """A class that is learnt again is still looked for wherever it was before."""

    def union(a: Range | None, b: Range | None) -> Range | None:
        return (min(a[0], b[0]), max(a[1], b[1])) if a and b else a or b

    if old.length_m and new.resolution_m:
        own_m = new.size_px[0] * new.resolution_m[0], new.size_px[1] * new.resolution_m[1]
        new.length_m = union(own_m, old.length_m)
    if old.coarsest_m:
        new.coarsest_m = max(old.coarsest_m, 1.5 * new.resolution_m[1] if new.resolution_m else 0)
    new.length_m = new.length_m or old.length_m
    new.resolution_m = union(new.resolution_m, old.resolution_m)
    new.size_px = union(new.size_px, old.size_px) or new.size_px


def _settle(
    label: str,
    modality: Modality,
    config: DetectorConfig,
    known: dict[str, Support],
    before: dict[str, float],
    after: dict[str, float],
) -> Outcome:
    """Give a known class back to its old network, unless the new one is clearly better."""
    what, new = f"AP50 {label}", config.supported(modality)[label]
    if label in known and after.get(label, 0) < before.get(label, 0) + _WORTH_MOVING:
        config.support[config.support.index(new)] = known[label]
        tried = f"training reached {after[label]:.1f}" if label in after else "none was held out"
        return Outcome(what, before.get(label), before.get(label), f"kept as it was: {tried}")
    remark = f"threshold {new.min_score:.2f}"
    if label not in after:
        remark += "; too few labels to score it or to choose that"
    elif after[label] < _WEAK_AP50:
        remark += "; weak: label more, or give more --minutes"
    return Outcome(what, before.get(label) if label in known else None, after.get(label), remark)


def _drop_unused(checkpoint: Checkpoint, config: DetectorConfig) -> None:
    used = {support.network for support in config.support}
    for weights in checkpoint.folder.glob("tuned-*.safetensors"):
        if weights.stem not in used:
            for path in (weights, *checkpoint.folder.glob(f"{weights.stem}-*.onnx")):
                path.unlink()
