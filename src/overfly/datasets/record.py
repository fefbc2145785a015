"""One labelled image, whatever layout it came from."""

from pathlib import Path
from typing import Literal

from overfly.core.arrays import Box
from overfly.core.config import Strict
from overfly.core.modality import Modality
from overfly.datasets.episode import Episode

Split = Literal["train", "val", "test"]


class Question(Strict):
    """A question and its answer, with the source's own type where it has one."""

    question: str
    answer: str
    type: str | None = None


class Record(Strict):
    """An image and all that its source says of it. Labels are lower-case singular."""

    image: Path
    source: str
    split: Split
    modality: Modality
    width_px: int
    height_px: int
    resolution_m: float | None = None
    xyxy_px: list[Box] = []
    labels: list[str] = []
    # Classes of which every instance has a box, so that no box means none. Others are unknown.
    complete: list[str] = []
    ignore_xyxy_px: list[Box] = []
    # Subject's box index, relation, object's box index.
    relations: list[tuple[int, str, int]] = []
    scene: str | None = None
    contains: list[str] | None = None
    captions: list[str] = []
    # Of several, the one to train on most. `overfly build` chooses it.
    typical_caption: str | None = None
    questions: list[Question] = []
    episodes: list[Episode] = []
