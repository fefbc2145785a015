"""A flight that has passed its checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from overfly.core.arrays import Floats, Mask
from overfly.core.detections import Detections
from overfly.core.geojson import DECIMALS
from overfly.core.pose import Waypoint
from overfly.flight import track
from overfly.flight.airspace import Airspace, Stop
from overfly.flight.chart import Chart
from overfly.flight.mend import SafePath

if TYPE_CHECKING:
    from overfly.imagery.scene import Scene

_LOOKS_PER_LEG = 200
_MASK_PX = 512


@dataclass(frozen=True, eq=False)
class FlightPlan:
    """The way out, from above the start to the hover. The way home retraces it."""

    # The start, the landmarks to pass and the target.
    stops: Sequence[Stop]
    path: SafePath
    airspace: Airspace
    # The image that shows the target, and any other photos of the same sortie.
    scene: "Scene"
    chart: Chart
    other_charts: Sequence[Chart] = ()
    # The model's own poses, before any check.
    draft_m: Floats | None = None
    # The target in `scene`, if it was found there.
    target: Detections = field(default_factory=Detections)

    @cached_property
    def waypoints(self) -> list[Waypoint]:
        """The way out."""
        return self._waypoints(self.path.xyz_m)

    @cached_property
    def way_home(self) -> list[Waypoint]:
        """From the hover, which it leaves out, to above the start."""
        return self._waypoints(self.path.xyz_m[::-1])[1:]

    @property
    def track_m(self) -> Floats:
        """Where the waypoints lie. Leg 1 joins the first two."""
        return self.path.xyz_m[:, :2]

    @property
    def length_m(self) -> float:
        """The way out, over the ground."""
        return float(track.distances_m(self.track_m)[-1])

    @cached_property
    def looks_m(self) -> Floats:
        """(legs, n, 2) points along each leg."""
        return np.linspace(self.track_m[:-1], self.track_m[1:], _LOOKS_PER_LEG, axis=1)

    @cached_property
    def seen(self) -> Mask:
        """Which of `looks_m` some image shows."""
        points_m = self.looks_m.reshape(-1, 2)
        size_px = min(self.scene.width_px, _MASK_PX), min(self.scene.height_px, _MASK_PX)
        seen = self.chart.covers(points_m, self.scene.read(None, size_px)[1])
        for chart in self.other_charts:
            seen[~seen] = chart.covers(points_m[~seen])
        return seen.reshape(-1, _LOOKS_PER_LEG)

    @property
    def unseen_legs(self) -> list[int]:
        """The legs, counted from 1, of which some part is in no image."""
        return (np.flatnonzero(~self.seen.all(axis=1)) + 1).tolist()

    @property
    def unseen_m(self) -> float:
        """How much of the way out is in no image."""
        return float(np.diff(track.distances_m(self.track_m)) @ (~self.seen).mean(axis=1))

    def to_json(self) -> dict[str, Any]:
        """The `plan` object of `--json`."""
        summary = {
            "mended": self.path.mends,
            "unseen_legs": self.unseen_legs,
            "obstacles_checked": self.airspace.surface is not None,
        }
        return summary | ({"length_m": round(self.length_m, 1)} if self.airspace.frame else {})

    def write(self, path: str | Path) -> None:
        """Write a .plan, .waypoints, .geojson or .kml file."""
        from overfly.flight.missions import write

        write(path, self)

    def write_preview(self, path: str | Path) -> None:
        """Write a picture of the route and its heights."""
        from overfly.flight.preview import write_preview

        write_preview(path, self)

    def _waypoints(self, xyz_m: Floats) -> list[Waypoint]:
        frame, xy_m = self.airspace.frame, xyz_m[:, :2]
        lonlat = frame.to_lonlat(xy_m) if frame else np.full(xy_m.shape, np.nan)
        columns = self.chart.to_px(xy_m), xyz_m[:, 2], track.headings_deg(xyz_m), lonlat
        return [
            Waypoint(_pair(px, 1), float(z_m), round(float(yaw), 1) % 360, _pair(degrees, DECIMALS))
            for px, z_m, yaw, degrees in zip(*columns, strict=True)
        ]


def _pair(values: Floats, decimals: int) -> tuple[float, float] | None:
    x, y = values.round(decimals).tolist()
    return (x, y) if np.isfinite(values).all() else None
