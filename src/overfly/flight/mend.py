"""From the model's draft to a path that passes every check, or to a refusal."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.flight import heights, track
from overfly.flight.airspace import Airspace, Stop, Window
from overfly.flight.limits import CLEARANCE_M, DRAWN_CORRIDOR_M, REACH_M, Refusal

# A draft's wobble, as a share of its length, that is straightened out.
_WOBBLE = 0.02
# A draft may be this much longer than the shortest safe track.
_LONGEST = 1.15
_HEIGHT_SLIP_M = 10.0
_MAX_DETOURS = 16


class SafePath(NamedTuple):
    """(n, 3) metres from above the start to the hover, and what was changed to make it safe."""

    xyz_m: Floats
    window: Window
    mends: list[str]


def mend(draft_m: Floats, stops: Sequence[Stop], airspace: Airspace, cruise_m: float) -> SafePath:
    """`stops` are the start, the landmarks to pass and the target. The draft may be anything."""
    airspace.check_stops(stops)
    stops_m = np.array([xy_m for _, xy_m in stops])
    track_m, mends = _safe_track(draft_m, stops, airspace)
    hover_floor_m = float(heights.tenth_above(airspace.hover_floor_m(stops_m[-1])))
    window, went_round = _open_window(track_m, stops_m, airspace, hover_floor_m)
    if went_round:
        mends.append("went round a surface too high to clear under the ceiling")
    xyz_m = heights.cruise_path(window, max(cruise_m, airspace.limits.hover_m))
    hover_m = min(max(hover_floor_m, round(airspace.limits.hover_m, 1)), xyz_m[-1, 2])
    mends += _height_mends(draft_m, xyz_m[:, 2], cruise_m, airspace)
    xyz_m = np.vstack([xyz_m, [*stops_m[-1], hover_m]])
    moves = np.append(True, np.diff(track.distances_m(xyz_m)) > 1e-6)
    return SafePath(xyz_m[moves], window, mends)


def _safe_track(
    draft_m: Floats, stops: Sequence[Stop], airspace: Airspace
) -> tuple[Floats, list[str]]:
    """The draft, pinned to its stops, if it is safe and direct; or else the shortest safe track."""
    stops_m = np.array([xy_m for _, xy_m in stops])
    shortest_m = _shortest(stops_m, airspace.zones, airspace)
    if shortest_m is None:
        raise Refusal("the zones to avoid leave no way to the target within the range.")
    if not len(draft_m) or not np.isfinite(draft_m).all():
        return shortest_m, ["replaced a draft that could not be read with the shortest route"]
    points_m = np.vstack([stops_m[0], draft_m[:, :2]])
    pinned_m, mends = _pinned(points_m, stops)
    if track.crosses(pinned_m, airspace.zones):
        return shortest_m, [*mends, "went round a zone to avoid"]
    longest_m = _LONGEST * track.distances_m(shortest_m)[-1]
    if track.distances_m(pinned_m)[-1] > longest_m or airspace.out_of_range(pinned_m):
        return shortest_m, [*mends, "replaced a wandering draft with the shortest route"]
    # With nothing to go round, a bend serves no purpose.
    return (shortest_m if len(shortest_m) == len(stops_m) else pinned_m), mends


def _pinned(points_m: Floats, stops: Sequence[Stop]) -> tuple[Floats, list[str]]:
    """Move the nearest point onto each landmark and the last onto the target; drop the wobble."""
    wobble_m = _WOBBLE * track.distances_m(points_m)[-1]
    sections, mends, first = [], [], 0
    for number, ((_, from_m), (name, to_m)) in enumerate(pairwise(stops), 2):
        misses_m = np.hypot(*(points_m - to_m).T)
        at_end = number == len(stops)
        last = len(points_m) - 1 if at_end else first + int(misses_m[first:].argmin())
        if misses_m[last] > REACH_M:
            mends.append(f"moved the {'end' if at_end else 'route'} onto {name}")
        section = shapely.LineString([from_m, *points_m[first + 1 : last], to_m])
        kept_m = shapely.get_coordinates(section.simplify(wobble_m))
        sections.append(np.vstack([from_m, kept_m[1:-1], to_m]))
        first = last
    return track.joined(sections), mends


def _shortest(stops_m: Floats, zones: shapely.Geometry, airspace: Airspace) -> Floats | None:
    sections = track.sections(stops_m, zones)
    if sections is None or airspace.out_of_range(track.joined(sections)):
        return None
    return track.joined(sections)


def _open_window(
    track_m: Floats, stops_m: Floats, airspace: Airspace, hover_floor_m: float
) -> tuple[Window, bool]:
    """Allowed heights, after going round each place where the floor is above the ceiling."""
    zones = airspace.zones
    for attempt in range(_MAX_DETOURS):
        window = heights.tightened(airspace.window(track_m), hover_floor_m)
        closed = window.floor_m > window.top_m
        if not closed.any():
            return window, attempt > 0
        blocked = shapely.MultiPoint(window.xy_m[closed]).buffer(DRAWN_CORRIDOR_M, quad_segs=2)
        zones = shapely.union_all([zones, blocked])
        next_m = None if closed[[0, -1]].any() else _shortest(stops_m, zones, airspace)
        if next_m is None:
            break
        track_m = next_m
    raise Refusal(
        f"no route was found that clears the surface by {CLEARANCE_M:g} m, and the target by "
        f"{airspace.limits.hover_m:g} m, under the ceiling of {airspace.limits.ceiling_m:g} m."
    )


def _height_mends(
    draft_m: Floats, altitudes_m: Floats, cruise_m: float, airspace: Airspace
) -> list[str]:
    mends = []
    if altitudes_m.max() > cruise_m + 0.1:
        reason = "to clear the surface" if cruise_m >= airspace.limits.hover_m else "for the hover"
        mends.append(f"raised the cruise from {cruise_m:g} m to {altitudes_m.max():g} m {reason}")
    if altitudes_m.min() < cruise_m - 0.1:
        mends.append(
            f"lowered the cruise from {cruise_m:g} m to {altitudes_m.min():g} m for the ceiling"
        )
    if not mends and len(draft_m) > 1:
        slips_m = np.append(
            abs(draft_m[:-1, 2] - cruise_m), airspace.limits.hover_m - draft_m[-1, 2]
        )
        mends += ["corrected the draft's heights"] if slips_m.max() > _HEIGHT_SLIP_M else []
    return mends
