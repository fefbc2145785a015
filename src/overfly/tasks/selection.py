"""What a query is run against, and what it chooses."""

from dataclasses import dataclass, field, replace
from typing import Self

from overfly.core.arrays import Floats, Ints, Mask
from overfly.core.detections import Detections
from overfly.core.words import listed, plural
from overfly.tasks.ground import Ground

NORTH_IS_UP = " (taking north as up)"


@dataclass(frozen=True)
class Selection:
    """Chosen objects, and the words for the choice that was really made."""

    objects: Detections
    # The classes, or the landmark, that they were chosen from.
    labels: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    # Such as `the largest {}`, once a superlative has been applied.
    ranked: str = ""
    # Names that are neither searched classes nor landmarks.
    unknown: tuple[str, ...] = ()
    unapplied: tuple[str, ...] = ()
    # A superlative could not tell its last choice from the next object.
    tied: bool = False
    # After `nearest` or `farthest`, how far each object is, in the ground's unit.
    distances: Floats | None = None
    # And, if one object was measured from one other, those two.
    with_anchor: "Selection | None" = None
    # The same choice before its superlative, and before any condition: later turns go back to them.
    group: "Selection | None" = None
    kinds: "Selection | None" = None

    def noun(self, count: int = 2) -> str:
        """The classes and conditions, to follow a number: `ships in the north half`."""
        names = [label if count == 1 else plural(label) for label in self.labels]
        if not 0 < len(names) <= 3:
            names = ["object" if count == 1 else "objects"]
        return " ".join([listed(names, "and" if count > 1 else "or"), *self.conditions])

    @property
    def description(self) -> str:
        """`the westernmost airplane`, `the ships longer than 200 m`."""
        present = tuple(dict.fromkeys(self.objects.labels.tolist())) or self.labels
        noun = replace(self, labels=present).noun(len(self.objects) or 2)
        words = (self.ranked or "the {}").replace("{}", noun, 1)
        return words.replace(NORTH_IS_UP, "", words.count(NORTH_IS_UP) - 1)

    def narrowed(self, rows: Mask | Ints, condition: str) -> Self:
        """Those that meet a condition."""
        conditions = (*self.conditions, condition)
        return replace(self, objects=self.objects[rows], conditions=conditions, distances=None)

    def ignoring(self, *qualifiers: str) -> Self:
        """The same objects, with words that could not be applied to them."""
        return replace(self, unapplied=tuple(dict.fromkeys((*self.unapplied, *qualifiers))))


@dataclass(frozen=True)
class Inventory:
    """All that is known to be in one image."""

    objects: Detections
    searched: list[str]
    ground: Ground
    # Named places, with their names as labels. A point is a box of no size.
    landmarks: Detections = field(default_factory=Detections)
    # What a bare `nearest` is measured from.
    origin_px: tuple[float, float] | None = None
    # What `it` and `them` refer to.
    last: Selection | None = None
