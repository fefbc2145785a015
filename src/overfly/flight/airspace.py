"""The checks: where a flight may go, and between which heights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from overfly.core.arrays import Floats, Mask
from overfly.core.geodesy import distance_m
from overfly.flight import track
from overfly.flight.limits import CLEARANCE_M, CORRIDOR_M, DRAWN_CORRIDOR_M, Limits, Refusal
from overfly.flight.local import LocalFrame

if TYPE_CHECKING:
    from overfly.flight.surface import Surface

_PIECE_M = 15.0
# How far from the stated start the aircraft may really stand.
_TAKE_OFF_M = 2.0

Stop = tuple[str, Floats]


class Window(NamedTuple):
    """Points along a track, and at each the heights above take-off that the checks allow.

    A straight line between two neighbours is safe if both of its ends are within theirs.
    """

    xy_m: Floats
    # Which of the points are the track's own.
    corners: Mask
    floor_m: Floats
    top_m: Floats
    # The highest surface in the corridor, where there is a model of it.
    surface_m: Floats | None


@dataclass(frozen=True)
class Airspace:
    """Positions are metres from take-off. With no `frame` the image has no place and no scale."""

    limits: Limits
    frame: LocalFrame | None = None
    avoid_lonlat: Sequence[shapely.Geometry] = ()
    surface: "Surface | None" = None

    @cached_property
    def avoid_m(self) -> shapely.Geometry:
        """The zones as they were drawn, as far as they could matter."""
        if not (self.frame and self.avoid_lonlat):
            return shapely.Polygon()
        return self.frame.nearby(list(self.avoid_lonlat), 1.1 * self.limits.range_m + 100)

    @cached_property
    def zones(self) -> shapely.Geometry:
        """The zones widened by the corridor: no track may touch these."""
        parts = shapely.get_parts(self.avoid_m)
        return shapely.union_all(shapely.buffer(parts, DRAWN_CORRIDOR_M, quad_segs=6))

    @cached_property
    def take_off_m(self) -> tuple[float, float]:
        """The lowest and highest surface on which the aircraft may be standing."""
        return self._span_m(shapely.Point(0, 0).buffer(_TAKE_OFF_M), "at the start")

    def check_stops(self, stops: Sequence[Stop]) -> None:
        """Refuse a start, landmark or target that no flight could include."""
        for name, xy_m in stops:
            if self.out_of_range(xy_m):
                raise Refusal(
                    f"{name} is {self.reach_m(xy_m):,.0f} m from the start, beyond the range of "
                    f"{self.limits.range_m:,.0f} m. Start nearer, or raise --range."
                )
            if self.zones.intersects(shapely.Point(xy_m)):
                raise Refusal(f"{name} is in a zone to avoid, or within {CORRIDOR_M:g} m of one.")

    def reach_m(self, track_m: Floats) -> float:
        """The greatest distance from take-off."""
        if self.frame is None:
            return 0.0
        origin = np.array(self.frame.origin_lonlat)
        return float(distance_m(self.frame.to_lonlat(track_m), origin).max())

    def out_of_range(self, track_m: Floats) -> bool:
        """Whether a point, or any of a track, lies beyond the range."""
        return not self.reach_m(track_m) <= self.limits.range_m - 0.01

    def window(self, track_m: Floats) -> Window:
        """The allowed heights along a track. A gap in the surface model refuses the flight."""
        if self.surface is None:
            ones = np.ones(len(track_m))
            floor_m, top_m = ones * self.limits.hover_m, ones * self.limits.ceiling_m
            return Window(track_m, ones > 0, floor_m, top_m, None)
        corners_m = track.distances_m(track_m)
        legs_m = [
            np.linspace(a, b, int((b - a) / _PIECE_M) + 2)[1:] for a, b in pairwise(corners_m)
        ]
        along_m = np.concatenate([[0], *legs_m])
        xy_m = track.points_at(track_m, along_m)
        pieces = shapely.linestrings(np.stack([xy_m[:-1], xy_m[1:]], axis=1))
        spans_m = [
            self._span_m(corridor, f"{metres:,.0f} m along the route")
            for corridor, metres in zip(
                shapely.buffer(pieces, DRAWN_CORRIDOR_M), along_m[:-1], strict=True
            )
        ]
        # A point answers for the pieces on both of its sides.
        padded_m = np.array([spans_m[0], *spans_m, spans_m[-1]])
        low_m = np.minimum(padded_m[:-1, 0], padded_m[1:, 0])
        high_m = np.maximum(padded_m[:-1, 1], padded_m[1:, 1])
        surface_m = high_m - self.take_off_m[0]
        top_m = low_m - self.take_off_m[1] + self.limits.ceiling_m
        return Window(xy_m, np.isin(along_m, corners_m), surface_m + CLEARANCE_M, top_m, surface_m)

    def hover_floor_m(self, goal_m: Floats) -> float:
        """The lowest altitude at which to hover over a target."""
        if self.surface is None:
            return self.limits.hover_m
        _, high_m = self._span_m(shapely.Point(goal_m).buffer(DRAWN_CORRIDOR_M), "at the target")
        return high_m - self.take_off_m[0] + max(self.limits.hover_m, CLEARANCE_M)

    def _span_m(self, shape_m: shapely.Geometry, where: str) -> tuple[float, float]:
        if self.surface is None or self.frame is None:
            return 0.0, 0.0
        span_m = self.surface.span_m(shapely.transform(shape_m, self.frame.to_lonlat))
        if span_m is None:
            raise Refusal(
                f"the surface model {self.surface.name} has a gap {where}, which may hide "
                f"an obstacle. Give one that covers {CORRIDOR_M:g} m to each side of the route."
            )
        return span_m
