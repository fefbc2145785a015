"""Altitudes along a track: level where that is safe, with as few waypoints as will do."""

import numpy as np

from overfly.core.arrays import Floats
from overfly.flight import track
from overfly.flight.airspace import Window

# Kept from the floor and the top where there is room, when a cruise has to leave its height.
_SPARE_M = 10.0
# How far a leg may stray from the wanted height to save a waypoint.
_STRAY_M = 5.0
_SLOPE = 0.4


def tightened(window: Window, hover_floor_m: float) -> Window:
    """Limits on the tenths of a metre that files hold, arriving no lower than the hover."""
    floor_m = np.append(window.floor_m[:-1], max(window.floor_m[-1], hover_floor_m))
    return window._replace(floor_m=tenth_above(floor_m), top_m=-tenth_above(-window.top_m))


def tenth_above(altitude_m: Floats | float) -> Floats:
    """Round up to a tenth of a metre."""
    return np.ceil(np.round(np.multiply(altitude_m, 10), 6)) / 10


def cruise_path(window: Window, cruise_m: float) -> Floats:
    """(n, 3) waypoints, of which every leg is within a window that is open all the way."""
    along_m = track.distances_m(window.xy_m)
    wanted_m = _wanted_m(window, along_m, cruise_m)

    def fits(first: int, last: int) -> bool:
        run = slice(first, last + 1)
        line_m = np.interp(along_m[run], along_m[[first, last]], wanted_m[[first, last]])
        allowed = (line_m >= window.floor_m[run]) & (line_m <= window.top_m[run])
        return bool((allowed & (abs(line_m - wanted_m[run]) <= _STRAY_M)).all())

    kept = [0]
    for point in range(1, len(along_m) - 1):
        if window.corners[point] or not fits(kept[-1], point + 1):
            kept.append(point)
    return np.column_stack([window.xy_m, wanted_m])[[*kept, -1]]


def _wanted_m(window: Window, along_m: Floats, cruise_m: float) -> Floats:
    floor_m, top_m = window.floor_m, window.top_m
    if window.surface_m is None:
        return np.clip(round(cruise_m, 1), floor_m, top_m)
    spare_m = np.minimum(_SPARE_M, (top_m - floor_m) / 2)
    wanted_m = np.where(cruise_m > top_m, top_m - spare_m, np.maximum(cruise_m, floor_m + spare_m))
    # Begin a climb early and leave it late, since the way home has the same legs.
    rise_m = _SLOPE * along_m
    after_m = np.maximum.accumulate(wanted_m + rise_m) - rise_m
    before_m = np.maximum.accumulate((wanted_m - rise_m)[::-1])[::-1] + rise_m
    return np.clip(np.maximum(before_m, after_m).round(1), floor_m, top_m)
