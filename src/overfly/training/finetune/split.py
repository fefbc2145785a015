"""Holding some of the labels out, so that no image or ground is both learnt and scored."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from overfly.core.errors import InputError
from overfly.core.words import counted
from overfly.datasets.leaks import fingerprint
from overfly.datasets.record import Record

log = logging.getLogger(__name__)

_HELD_OUT = 0.2
_MOST_RUNS = 40


def hold_out(records: Sequence[Record], origins: Sequence[str], seed: int) -> list[Record]:
    """Put about a fifth in `val`, unless some are there. Records of one origin stay together."""
    groups = _groups(records, origins)
    if not any(record.split == "val" for record in records):
        for group in _chosen(_runs(groups), random.Random(seed)):
            for record in group:
                record.split = "val"
    copies = {
        id(record)
        for group in groups
        for record in group
        if record.split == "train" and any(other.split == "val" for other in group)
    }
    if copies:
        log.info("Left out %s that copy held-out ones.", counted(len(copies), "training image"))
    kept = [record for record in records if id(record) not in copies]
    for split in ("train", "val"):
        if not any(_lessons([record]) for record in kept if record.split == split):
            raise InputError(
                "There are too few labels to both learn from and score on. Label at least two "
                "images of each class, or objects in more parts of the raster; 40 images work well."
            )
    return kept


def _groups(records: Sequence[Record], origins: Sequence[str]) -> list[list[Record]]:
    """Records of one origin, and files of equal content, in the order of their names."""
    groups: dict[str, list[Record]] = {}
    first_origin: dict[str, str] = {}
    for origin, record in sorted(zip(origins, records, strict=True), key=lambda pair: pair[0]):
        origin = first_origin.setdefault(fingerprint(record.image), origin)
        groups.setdefault(origin, []).append(record)
    return list(groups.values())


def _runs(groups: list[list[Record]]) -> list[list[Record]]:
    """Neighbours by name stay together too, since they are often frames of one flight."""
    by_scene: dict[str | None, list[list[Record]]] = {}
    for group in groups:
        by_scene.setdefault(group[0].scene, []).append(group)
    runs = []
    for own in by_scene.values():
        length = -(-len(own) // _MOST_RUNS)
        runs += [list(chain(*own[at : at + length])) for at in range(0, len(own), length)]
    return runs


def _chosen(runs: list[list[Record]], rng: random.Random) -> list[list[Record]]:
    """Of some random choices, the one nearest a fifth of each class that leaves each to learn."""
    lessons = [_lessons(run) for run in runs]
    totals = sum(lessons, Counter[str]())

    def fault(choice: list[int]) -> float:
        held = sum((lessons[index] for index in choice), Counter[str]())
        shares = [held[name] / total for name, total in totals.items()]
        return sum(abs(share - _HELD_OUT) + (share == 0) + 10 * (share == 1) for share in shares)

    size = max(round(len(runs) * _HELD_OUT), 1)
    sizes = [min(size + extra * len(totals) // 4, len(runs)) for extra in range(5)]
    choices = [rng.sample(range(len(runs)), own) for own in sizes for _ in range(100)]
    return [runs[index] for index in min(choices, key=fault)]


def _lessons(records: Sequence[Record]) -> Counter[str]:
    """How much there is to learn of each class, of each scene, and of words."""
    lessons = Counter(label for record in records for label in record.labels)
    lessons.update(f"scene {record.scene}" for record in records if record.scene)
    lessons.update("in words" for record in records if record.captions or record.questions)
    return lessons
