"""What a message asks for, as typed values. Names are still in the user's own words."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from overfly.core.answer import Task
from overfly.core.pose import Pose

Verb = Literal[
    "ask", "caption", "detail", "classify", "help", "info",
    "find", "count", "any", "size", "compare", "same",
    "relate", "decompose", "plan", "decide",
]  # fmt: skip

# East and north. Compass words follow the image's place; the others follow its rows and columns.
COMPASS = {
    "north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0),
    "northeast": (1, 1), "northwest": (-1, 1), "southeast": (1, -1), "southwest": (-1, -1),
}  # fmt: skip
SIDES = {
    "top": (0, 1), "bottom": (0, -1), "right": (1, 0), "left": (-1, 0),
    "top right": (1, 1), "top left": (-1, 1), "bottom right": (1, -1), "bottom left": (-1, -1),
}  # fmt: skip
DIRECTIONS = COMPASS | SIDES
REGIONS = (*DIRECTIONS, "center", "box")
RANKS = (*DIRECTIONS, "center", "largest", "smallest", "best", "worst", "nearest", "farthest")
LINKS = (*DIRECTIONS, "near", "far", "in", "out")
# Names that stand for something else: every class, the last object, the last set, typed numbers.
PRONOUNS = ("all", "it", "them", "box", "point")
METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "yd": 0.9144, "mi": 1609.344, "nm": 1852.0}


class Length(NamedTuple):
    """A length as typed. The unit is `px` or a key of `METRES`."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:g} {self.unit}"

    @property
    def metres(self) -> float | None:
        """None for a length in pixels."""
        return self.value * METRES[self.unit] if self.unit in METRES else None


@dataclass(frozen=True)
class Rank:
    """A superlative: the first `count` objects by one of `RANKS`, or only the last of those."""

    by: str
    count: int = 1
    ordinal: bool = False
    # What `nearest` and `farthest` are measured from.
    anchor: "Query | None" = None


@dataclass(frozen=True)
class Link:
    """Where objects must lie, by one of `LINKS`, relative to others."""

    how: str
    anchor: "Query"
    distance: Length | None = None


@dataclass(frozen=True)
class Query:
    """A choice of objects. With no names, it is about those of the last turn."""

    names: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    over: Length | None = None
    under: Length | None = None
    region: str | None = None
    outside: bool = False
    min_score: float | None = None
    link: Link | None = None
    rank: Rank | None = None
    # Words that narrow the choice in a way that boxes cannot tell.
    qualifiers: tuple[str, ...] = ()
    # What was typed where the name or the region is `box` or `point`.
    numbers: tuple[float, ...] = ()


@dataclass(frozen=True)
class Request:
    """A verb and its arguments.

    `compare` has two queries and `relate` one or two. The labels of `classify` are the names of
    its query. The first query of `plan` is the target, and the others are to be passed on the way.
    """

    verb: Verb
    queries: tuple[Query, ...] = ()
    start: Query | None = None
    altitude: Length | None = None
    # Everything that was typed as numbers.
    points: tuple[tuple[float, ...], ...] = ()
    boxes: tuple[tuple[float, ...], ...] = ()
    poses: tuple[Pose, ...] = ()

    @property
    def query(self) -> Query:
        """The first query."""
        return self.queries[0] if self.queries else Query()

    @property
    def sets(self) -> tuple[Query, ...]:
        """The queries. A comparison's second, if it has no names, is of the first one's kind."""
        if self.verb != "compare":
            return self.queries
        first, second = self.queries
        return first, replace(second, names=second.names or first.names)

    @property
    def task(self) -> Task:
        """Which of the paper's eight tasks answers it."""
        match self.verb:
            case "find":
                return "detect"
            case "caption" | "detail":
                return "caption"
            case "classify" | "relate" | "decompose" | "plan" | "decide":
                return self.verb
        return "vqa"
