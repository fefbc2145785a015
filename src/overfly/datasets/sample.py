"""One dialogue to train the language model on."""

from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from overfly.core.answer import Task
from overfly.core.arrays import Box
from overfly.core.config import Strict
from overfly.core.modality import Modality
from overfly.datasets.record import Split

SixNumbers = tuple[float, float, float, float, float, float]


class View(Strict):
    """A picture to show: an image, cropped, then mirrored if `turn` > 3, then turned."""

    model_config = ConfigDict(frozen=True)

    image: Path
    modality: Modality
    crop_xyxy_px: Box | None = None
    # np.rot90(np.fliplr(pixels) if turn > 3 else pixels, turn % 4)
    turn: int = 0


class Flight(Strict):
    """What the trajectory decoder is given and should give, in its own units."""

    start: SixNumbers
    goal: tuple[float, float, float]
    poses: list[SixNumbers]


class Sample(Strict):
    """Views first, then prompts and responses in turn. Routing samples have no view."""

    task: Task | Literal["route", "dialogue"]
    source: str
    split: Split
    labelled_by: Literal["people", "rule", "model"]
    # The paper's own prompts, or ours with evidence in them.
    mode: Literal["paper", "grounded"]
    views: list[View] = []
    turns: list[tuple[str, str]]
    flight: Flight | None = None
