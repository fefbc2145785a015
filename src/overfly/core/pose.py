"""Poses and waypoints."""

from dataclasses import dataclass
from typing import NamedTuple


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

    xy_px: tuple[float, float]
    altitude_m: float
    yaw_deg: float
    lonlat: tuple[float, float] | None = None
