"""The `eval` section of a recipe."""

from collections import Counter
from pathlib import Path
from typing import Literal, Self, get_args

from pydantic import PositiveInt, model_validator

from overfly.core.config import Strict
from overfly.core.errors import InputError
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
    "open",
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

    def narrowed(
        self, names: list[str] | None, ways: list[str] | None, max_images: int | None
    ) -> Self:
        """Only the rows with some titles, exams or sources, in some ways, on fewer images."""

        def called(row: Row) -> set[str]:
            return {row.title, row.exam, *row.sources}

        for name in set(names or ()).difference(*map(called, self.rows)):
            titles = ", ".join(row.title for row in self.rows)
            raise InputError(f"The recipe has no row {name!r}. It has {titles}.")
        for way in set(ways or ()).difference(get_args(Way)):
            raise InputError(f"Unknown way {way!r}. Use {', '.join(get_args(Way))}.")
        rows = [row.model_copy() for row in self.rows if not names or called(row) & set(names)]
        for row in rows:
            row.ways = [way for way in row.ways if not ways or way in ways]
            row.max_images = min(filter(None, (row.max_images, max_images)), default=None)
        if not any(row.ways for row in rows):
            raise InputError("No chosen row is asked in those ways. Add them to its `ways`.")
        return self.model_copy(update={"rows": [row for row in rows if row.ways]})

    @model_validator(mode="after")
    def _titles_differ(self) -> Self:
        for title, count in Counter(row.title for row in self.rows).items():
            if count > 1:
                raise ValueError(f"two rows are called {title}; give one a `name`")
        return self
