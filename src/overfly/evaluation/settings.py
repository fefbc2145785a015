"""The `eval` section of a recipe."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from overfly.core.config import Strict
from overfly.datasets.record import Split

# The last two are controls: the paper's way on another image, and with nothing trained.
Way = Literal["grounded", "paper", "wrong-image", "untuned"]
Change = Literal["half", "double", "grey", "black-hot", "turned"]
ExamName = Literal[
    "detect",
    "robust",
    "empty",
    "blank",
    "classify",
    "caption",
    "caption-facts",
    "vqa",
    "relate",
    "decompose",
    "route",
    "plan",
    "decide",
]


class Row(Strict):
    """One exam on the images of one or more sources."""

    exam: ExamName
    # None for `blank` and `route`, which bring their own cases.
    sources: list[str] = []
    name: str | None = None
    ways: list[Way] = ["grounded"]
    # Only these classes, scenes or types of question. By default, all that the sources have.
    only: list[str] = []
    # A seeded choice of at most so many images; for `route`, wordings.
    max_images: PositiveInt | None = None
    # Questions, pairs, regions or flights for each image, at most.
    per_image: PositiveInt | None = None
    # For `robust`.
    changes: list[Change] = ["half", "double", "turned"]
    # For `classify`: show a square of this side round an object, so that size gives no hint.
    chip_px: PositiveInt | None = None
    # For `vqa`: compare counts by RSVQA-LR's five ranges.
    binned: bool = False

    @property
    def title(self) -> str:
        """What the table and `--rows` call it."""
        return self.name or "/".join([self.exam, "+".join(self.sources)]).rstrip("/")


class EvalSettings(Strict):
    """What to score, and where the table and the predictions go."""

    output: Path
    split: Split = "test"
    seed: int = 0
    rows: list[Row]
