"""What every exam has: cases, a way to ask them, a trivial guess and a score."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from overfly.agent import Agent
from overfly.datasets.pixels import open_scene
from overfly.datasets.record import Record, Split
from overfly.evaluation.settings import Row
from overfly.imagery.scene import Scene

# An answer as `--json` prints it. Silence is the empty one.
Reply = dict[str, Any]
# A measure that could not be taken has the reason in place of its value.
Scores = dict[str, float | str]


@dataclass
class Case:
    """One question, and its truth in the shape of a reply."""

    record: Record | None
    truth: Reply
    asked: dict[str, Any] = field(default_factory=dict)

    @property
    def image(self) -> Record:
        """The record, in an exam that shows images."""
        assert self.record is not None
        return self.record


class Exam(ABC):
    """`known` holds the row's records from other splits: all that a baseline may learn from."""

    # What the trivial baseline does.
    baseline: str
    # Whether the cases come from sources.
    needs_sources = True

    def __init__(self, row: Row, known: Sequence[Record], split: Split) -> None:
        self.row, self.known, self.split = row, known, split

    def cases(self, records: Sequence[Record], rng: random.Random) -> list[Case]:
        """The cases of a seeded choice among the records that have any."""
        chosen: list[list[Case]] = []
        for record in rng.sample(records, len(records)):
            if len(chosen) == self.row.max_images:
                break
            own = list(self.cases_of(record, rng))
            if self.row.per_image and len(own) > self.row.per_image:
                own = rng.sample(own, self.row.per_image)
            chosen += [own] if own else []
        return [case for own in chosen for case in own]

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        """What can be asked about one image."""
        return iter(())

    def scene(self, case: Case) -> Scene:
        """The picture to show."""
        return open_scene(case.image.image, case.image.modality)

    def wanted(self, name: str | None) -> bool:
        """Whether the row covers a class, a scene or a type of question."""
        return not self.row.only or name in self.row.only

    @abstractmethod
    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        """The product's reply. Cases that follow one another on an image share its scene."""

    @abstractmethod
    def guess(self, case: Case) -> Reply:
        """The trivial baseline's reply."""

    @abstractmethod
    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        """Percentages, unless a name says otherwise."""


def percent(hits: Sequence[bool] | Sequence[float]) -> float:
    """The mean, out of 100."""
    return 100 * sum(hits) / len(hits) if hits else 0.0


def f1(hits: int, said: int, true: int) -> float:
    """The F1 score, out of 100."""
    return 200 * hits / (said + true) if said + true else 0.0
