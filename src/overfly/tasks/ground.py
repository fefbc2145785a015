"""Lengths and directions in an image: on the ground where it has a place, else in pixels."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Box, Floats
from overfly.core.place import Place
from overfly.tasks.query import COMPASS, DIRECTIONS

if TYPE_CHECKING:
    from overfly.imagery.scene import Scene

_WINDS = ("north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest")


@dataclass(frozen=True)
class Ground:
    """An image's size, with its place or at least its scale, where these are known."""

    size_px: tuple[float, float]
    place: Place | None = None
    resolution_m: float | None = None

    @classmethod
    def of(cls, scene: "Scene") -> Self:
        """The ground that a scene shows."""
        return cls((scene.width_px, scene.height_px), scene.place, scene.resolution_m)

    @property
    def unit(self) -> str:
        """`m`, or `px` for an image with no scale."""
        return "m" if self.place or self.resolution_m else "px"

    @property
    def in_pixels(self) -> "Ground":
        """The same image, measured in pixels."""
        return Ground(self.size_px)

    def east_north(self, xy_px: Floats) -> Floats:
        """(..., 2) pixels as offsets from the middle, in `unit`. With no place, north is up."""
        if self.place is None or not xy_px.size:
            return (xy_px - np.divide(self.size_px, 2)) * (1, -1) * (self.resolution_m or 1)
        from pyproj import Geod

        lonlat = self.place.to_lonlat(xy_px.reshape(-1, 2).astype(float))
        middle = np.broadcast_to(self._middle_lonlat, lonlat.shape)
        azimuth_deg, _, range_m = Geod(ellps="WGS84").inv(*middle.T, *lonlat.T)
        azimuth = np.radians(azimuth_deg)
        return (np.stack([np.sin(azimuth), np.cos(azimuth)]) * range_m).T.reshape(xy_px.shape)

    def sides(self, xyxy_px: Floats) -> Floats:
        """(n, 2) longer and shorter side of each box, in `unit`."""
        corners = self.east_north(boxes.corners(xyxy_px))
        edges = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1)
        return np.sort((edges[:, :2] + edges[:, 2:]) / 2, axis=1)[:, ::-1]

    def toward(self, direction: str, xy_px: Floats) -> Floats:
        """How far (n, 2) points lie from the middle along each axis that a direction has."""
        frame = self if direction in COMPASS else self.in_pixels
        signs = np.array(DIRECTIONS[direction])
        return (frame.east_north(xy_px) * signs)[:, signs != 0]

    def course(self, from_px: Floats, to_px: Floats) -> tuple[float, float]:
        """Distance in `unit`, and degrees clockwise from north, between two points."""
        start, end = self.east_north(np.stack([from_px, to_px]))
        east, north = end - start
        return float(np.hypot(east, north)), float(np.degrees(np.arctan2(east, north)) % 360)

    def region_box(self, region: str) -> Box:
        """The half, quarter or middle ninth of the image that lies most in a named region."""
        width, height = self.size_px
        if region == "center":
            return width / 3, height / 3, 2 * width / 3, 2 * height / 3
        signs = np.array(list(COMPASS.values())) * (1, -1)
        signs = signs[(signs != 0).all(axis=1) == all(DIRECTIONS[region])]
        middles_px = (0.5 + signs / 4) * self.size_px
        best = signs[np.nan_to_num(self.toward(region, middles_px).sum(axis=1)).argmax()]
        x1, y1 = np.where(best > 0, 0.5, 0) * self.size_px
        x2, y2 = np.where(best < 0, 0.5, 1) * self.size_px
        return float(x1), float(y1), float(x2), float(y2)

    def say(self, length: float) -> str:
        """A length in `unit`, to the precision that boxes have."""
        if self.unit == "m" and length >= 10_000:
            return f"{length / 1000:,.1f} km"
        return f"{length:,.{int(self.unit == 'm' and length < 10)}f} {self.unit}"

    @cached_property
    def _middle_lonlat(self) -> Floats:
        """The middle of an oblique photo may show sky; then the first point below that has none."""
        points_px = np.array([(0.5, 0.5), (0.5, 0.75), (0.5, 1.0)]) * self.size_px
        lonlat = self.place.to_lonlat(points_px) if self.place else points_px
        return lonlat[np.isfinite(lonlat).all(axis=1).argmax()]


def wind(bearing_deg: float) -> str:
    """The nearest of the eight compass points."""
    return _WINDS[round(bearing_deg / 45) % 8]
