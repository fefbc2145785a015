"""Average precision by COCO's own procedure, with no limit on the objects in an image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from overfly.core.arrays import Box
from overfly.datasets.record import Record
from overfly.evaluation.exam import Reply


class ClassScore(NamedTuple):
    """Out of 100. `recall` counts every box given, whatever its score, at an IoU of a half."""

    ap50: float
    ap50_95: float
    recall: float


def boxes_of(record: Record) -> Reply:
    """A record's boxes as a reply, with the regions that count neither for nor against."""
    pairs = zip(record.labels, record.xyxy_px, strict=True)
    detections = [{"label": label, "score": 1.0, "xyxy_px": list(box)} for label, box in pairs]
    return {"detections": detections, "ignore_xyxy_px": record.ignore_xyxy_px}


def class_scores(truths: Sequence[Reply], replies: Sequence[Reply]) -> dict[str, ClassScore]:
    """The score of each class that has a true box."""
    from faster_coco_eval import COCO, COCOeval_faster

    labels = sorted({box["label"] for truth in truths for box in truth["detections"]})
    true, found = _rows(truths, labels), _rows(replies, labels)
    if not found:
        return dict.fromkeys(labels, ClassScore(0, 0, 0))
    true += [
        _row(image, category, box) | {"iscrowd": 1}
        for image, truth in enumerate(truths, 1)
        for box in truth.get("ignore_xyxy_px", ())
        for category in range(1, len(labels) + 1)
    ]
    ground = COCO(
        {
            "images": [{"id": image} for image in range(1, len(truths) + 1)],
            "categories": [{"id": index, "name": name} for index, name in enumerate(labels, 1)],
            "annotations": [row | {"id": index} for index, row in enumerate(true, 1)],
        }
    )
    judge = COCOeval_faster(ground, ground.loadRes(found), "bbox", print_function=lambda *_: None)
    judge.params.maxDets = [len(found)]
    judge.params.areaRng, judge.params.areaRngLbl = [[0, np.inf]], ["all"]
    judge.evaluate()
    judge.accumulate()
    # (IoU thresholds, recall steps, classes) and (IoU thresholds, classes).
    precision, recall = (100 * judge.eval[name][..., 0, 0] for name in ("precision", "recall"))
    return {
        label: ClassScore(precision[0, :, k].mean(), precision[:, :, k].mean(), recall[0, k])
        for k, label in enumerate(labels)
    }


def mean_ap50(truths: Sequence[Reply], replies: Sequence[Reply]) -> float:
    """AP50, averaged over the classes."""
    scores = class_scores(truths, replies).values()
    return float(np.mean([score.ap50 for score in scores])) if scores else 0.0


def _rows(replies: Sequence[Reply], labels: list[str]) -> list[dict[str, Any]]:
    return [
        _row(image, labels.index(box["label"]) + 1, box["xyxy_px"]) | {"score": box["score"]}
        for image, reply in enumerate(replies, 1)
        for box in reply.get("detections", ())
        if box["label"] in labels
    ]


def _row(image: int, category: int, xyxy_px: Box) -> dict[str, Any]:
    x1, y1, x2, y2 = map(float, xyxy_px)
    box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1), "iscrowd": 0}
    return {"image_id": image, "category_id": category, **box}
