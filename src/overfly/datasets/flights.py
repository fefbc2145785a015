"""Flights made by rule over real boxes: a target, a start, a landmark to pass, a zone to avoid.

Only the boxes are real. Landmarks and zones are invented, and so is the scale of an image that
comes without one.
"""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from overfly.core import boxes
from overfly.core.arrays import Floats
from overfly.datasets.record import Record
from overfly.dialect.flights import STEPS
from overfly.flight import track
from overfly.flight.limits import CRUISE_M, DRAWN_CORRIDOR_M, Limits

_USUAL_LENGTH_M = {
    "airplane": 45, "ship": 110, "storage tank": 35, "vehicle": 4.5, "person": 1.2, "bicycle": 1.8,
    "harbor": 150, "bridge": 100, "tennis court": 28, "basketball court": 32,
    "baseball diamond": 60, "ground track field": 170,
}  # fmt: skip
_OTHER_LENGTH_M = 50
_FARTHEST_M = 1800
_AXES = {"west": (-1, 0), "east": (1, 0), "north": (0, 1), "south": (0, -1)}
_PLACES = (
    "harbor", "pier", "gate", "depot", "tower", "church", "school", "mast", "hangar", "station",
    "lighthouse", "farm", "camp", "clinic", "quarry", "junction", "mill", "beacon", "terminal",
)  # fmt: skip
_PLACE_FORMS = ("{place}", "{place} {number}", "old {place}", "main {place}", "Ashby {place}")


class Target(NamedTuple):
    """A box, and what sets it apart in its class: `only`, a direction, a size or `nearest`."""

    row: int
    label: str
    by: str


@dataclass(frozen=True)
class Errand:
    """Positions are metres east and north of the image's top left corner."""

    resolution_m: float
    target: Target
    start_m: Floats
    goal_m: Floats
    cruise_m: float
    hover_m: float
    # The landmark that the target is nearest to, and the one to pass.
    anchor: tuple[str, Floats] | None
    via: tuple[str, Floats] | None
    # Centre and radius of a zone.
    zone_m: Floats | None

    @property
    def landmarks(self) -> list[tuple[str, Floats]]:
        """The names and positions that a pilot would supply."""
        return [landmark for landmark in (self.anchor, self.via) if landmark]

    @property
    def stops_m(self) -> Floats:
        """Start, landmark to pass and goal."""
        return np.array([self.start_m, *([self.via[1]] if self.via else []), self.goal_m])

    @property
    def obstacle_m(self) -> Floats | None:
        """The zone, widened by the corridor."""
        return None if self.zone_m is None else self.zone_m + np.array([0, 0, DRAWN_CORRIDOR_M])

    def reference(self) -> Floats:
        """The (STEPS, 6) poses of the reference flight."""
        return reference_flight(self.stops_m, self.cruise_m, self.hover_m, self.obstacle_m)


def reference_flight(
    stops_m: Floats, cruise_m: float, hover_m: float, obstacle_m: Floats | None = None
) -> Floats:
    """Climb, fly level through two or three stops and round a disc, then descend."""
    zone = shapely.Polygon()
    if obstacle_m is not None:
        zone = shapely.Point(obstacle_m[:2]).buffer(_berth_m(obstacle_m[2]), quad_segs=3)
    sections = track.sections(stops_m, zone)
    if sections is None:
        raise ValueError("A stop lies inside the obstacle.")
    cruise = [track.resample(section, (STEPS - 2) // len(sections)) for section in sections]
    poses = np.zeros((STEPS, 6))
    poses[:, :2] = np.vstack([stops_m[0], *cruise, stops_m[-1]])
    poses[:, 2] = [*[cruise_m] * (STEPS - 1), hover_m]
    poses[:, 5] = track.headings_deg(poses)
    return poses


def invent_errand(record: Record, rng: random.Random, plain: bool = False) -> Errand | None:
    """None for an image with no clear target. A `plain` errand has default heights and no zone."""
    rows = [row for row, label in enumerate(record.labels) if label in record.complete]
    if not rows:
        return None
    resolution_m = record.resolution_m or _likely_resolution_m(record)
    centres_m = boxes.centres(np.array(record.xyxy_px)) * (resolution_m, -resolution_m)
    size_m = np.array([record.width_px, -record.height_px]) * resolution_m
    anchor_name, via_name = (_place_name(place, rng) for place in rng.sample(_PLACES, 2))
    row = rng.choice(rows)
    anchor_m = centres_m[row] + size_m * [rng.gauss(0, 0.12), rng.gauss(0, 0.12)]
    targets = _clear_targets(record, record.labels[row], centres_m, anchor_m, abs(size_m).max())
    if not targets:
        return None
    target = rng.choice(targets)
    goal_m = centres_m[target.row]
    start_m = _invent_start(goal_m, size_m, rng)
    via = (via_name, _invent_via(start_m, goal_m, rng)) if rng.random() < 0.5 else None
    stops_m = np.array([start_m, *([via[1]] if via else []), goal_m])
    usual = plain or rng.random() < 0.4
    return Errand(
        resolution_m,
        target,
        start_m,
        goal_m,
        cruise_m=CRUISE_M if usual else rng.randint(35, 120),
        hover_m=Limits.hover_m if usual else rng.choice([15, 20, 30, 30, 30, 35]),
        anchor=(anchor_name, anchor_m) if target.by == "nearest" else None,
        via=via,
        zone_m=None if plain or rng.random() < 0.4 else _invent_zone(stops_m, rng),
    )


def _berth_m(radius_m: float) -> float:
    """Wide enough that straight legs between a few poses stay clear."""
    return 1.3 * radius_m


def _likely_resolution_m(record: Record) -> float:
    sides_px = np.ptp(np.reshape(record.xyxy_px, (-1, 2, 2)), axis=1).max(axis=1)
    lengths_m = [_USUAL_LENGTH_M.get(label, _OTHER_LENGTH_M) for label in record.labels]
    return float(np.median(lengths_m / sides_px))


def _place_name(place: str, rng: random.Random) -> str:
    return rng.choice(_PLACE_FORMS).format(place=place, number=rng.randint(1, 12))


def _clear_targets(
    record: Record, label: str, centres_m: Floats, anchor_m: Floats, extent_m: float
) -> list[Target]:
    """The superlatives that one object of a class wins by a margin that anyone would see."""
    rows = np.flatnonzero(np.array(record.labels) == label)
    nearness = -np.hypot(*(centres_m[rows] - anchor_m).T) / (0.02 * extent_m)
    if len(rows) == 1:
        return [Target(int(rows[0]), label, by) for by in ("only", "only", "nearest")]
    size = np.log(boxes.areas(np.array(record.xyxy_px)[rows])) / math.log(1.6)
    merits = {by: centres_m[rows] @ axis / (0.02 * extent_m) for by, axis in _AXES.items()}
    merits |= {"nearest": nearness, "largest": size, "smallest": -size}
    return [
        Target(int(rows[merit.argmax()]), label, by)
        for by, merit in merits.items()
        if np.diff(np.sort(merit)[-2:])[0] >= 1
    ]


def _invent_start(goal_m: Floats, size_m: Floats, rng: random.Random) -> Floats:
    """In or near the image, or for one in five anywhere in range."""
    offset_m = size_m * [rng.uniform(-0.05, 1.05), rng.uniform(-0.05, 1.05)] - goal_m
    distance_m = max(float(np.hypot(*offset_m)), 1e-6)
    wanted_m = distance_m * (rng.uniform(1, 4) if rng.random() < 0.2 else 1)
    if not 40 <= wanted_m <= _FARTHEST_M:
        wanted_m = rng.uniform(40, 100) if wanted_m < 40 else rng.uniform(0.3, 1) * _FARTHEST_M
    return goal_m + offset_m / distance_m * wanted_m


def _invent_via(start_m: Floats, goal_m: Floats, rng: random.Random) -> Floats:
    """Beside the line, or for one in five far from it."""
    line_m = goal_m - start_m
    ahead, aside = rng.uniform(0.15, 0.85), rng.uniform(-0.5, 0.5)
    if rng.random() < 0.2:
        ahead, aside = rng.uniform(-0.5, 1.8), rng.uniform(-1.5, 1.5)
    offset_m = ahead * line_m + aside * line_m[::-1] * (1, -1)
    return start_m + offset_m * min(1, _FARTHEST_M / np.hypot(*offset_m))


def _invent_zone(stops_m: Floats, rng: random.Random) -> Floats | None:
    """A disc across one leg, if there is room for it between the stops."""
    leg = rng.randrange(len(stops_m) - 1)
    line_m = stops_m[leg + 1] - stops_m[leg]
    share = rng.uniform(0.06, 0.25)
    aside = rng.uniform(-0.9, 0.9) * share
    centre_m = stops_m[leg] + rng.uniform(0.3, 0.7) * line_m + aside * line_m[::-1] * (1, -1)
    radius_m = share * float(np.hypot(*line_m))
    room_m = np.hypot(*(stops_m - centre_m).T).min()
    if radius_m < DRAWN_CORRIDOR_M + 2 or room_m < _berth_m(radius_m) + 5:
        return None
    return np.array([*centre_m, radius_m - DRAWN_CORRIDOR_M])
