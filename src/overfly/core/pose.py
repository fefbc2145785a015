"""Poses and waypoints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from overfly.core.arrays import Floats


class Pose(NamedTuple):
    """Metres east, north and up, then degrees, with yaw clockwise from north."""

    x_m: float
    y_m: float
    z_m: float
    roll_deg: float = 0.0
    pitch_deg: float = 0.0
    yaw_deg: float = 0.0


@dataclass(frozen=True)
class Waypoint:
    """One point of a flight. The altitude is above take-off."""

    # None only for a point behind the camera of an oblique photo.
    xy_px: tuple[float, float] | None
    altitude_m: float
    yaw_deg: float
    lonlat: tuple[float, float] | None = None


def bearing_deg(east_north: ArrayLike) -> Floats:
    """The direction of (..., 2) offsets, from 0 to 360 clockwise from north."""
    offsets = np.asarray(east_north, float)
    return np.degrees(np.arctan2(offsets[..., 0], offsets[..., 1])) % 360


def turn_deg(from_deg: ArrayLike, to_deg: ArrayLike) -> Floats:
    """The shorter turn between two headings, from -180 to 180; positive is to the right."""
    return (np.subtract(to_deg, from_deg, dtype=float) + 180) % 360 - 180
