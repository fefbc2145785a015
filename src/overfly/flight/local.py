"""Metres east and north of take-off, in which flights are planned."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import Geod

from overfly.core.arrays import Floats

_WGS84 = Geod(ellps="WGS84")
_METRES_PER_DEGREE = 110_000


@dataclass(frozen=True)
class LocalFrame:
    """Distance and bearing from the origin are exact, at the poles and the antimeridian too."""

    origin_lonlat: tuple[float, float]

    def to_m(self, lonlat: ArrayLike) -> Floats:
        """Map (..., 2) degrees to metres."""
        points = np.asarray(lonlat, float)
        origins = np.broadcast_to(self.origin_lonlat, points.shape).reshape(-1, 2)
        bearing, _, distance_m = _WGS84.inv(*origins.T.tolist(), *points.reshape(-1, 2).T.tolist())
        angle = np.radians(bearing)
        return (np.array([np.sin(angle), np.cos(angle)]) * distance_m).T.reshape(points.shape)

    def to_lonlat(self, xy_m: ArrayLike) -> Floats:
        """Map (..., 2) metres to degrees."""
        points = np.asarray(xy_m, float)
        east, north = points.reshape(-1, 2).T
        origins = np.broadcast_to(self.origin_lonlat, (len(east), 2))
        polar = np.degrees(np.arctan2(east, north)).tolist(), np.hypot(east, north).tolist()
        lon, lat, _ = _WGS84.fwd(*origins.T.tolist(), *polar)
        return np.column_stack([lon, lat]).reshape(points.shape)

    def nearby(self, shapes_lonlat: list[shapely.Geometry], radius_m: float) -> shapely.Geometry:
        """The parts of shapes within about a radius, as one shape in metres."""
        lon, lat = self.origin_lonlat
        high = radius_m / _METRES_PER_DEGREE
        wide = min(high / np.cos(np.radians(min(abs(lat) + high, 90))), 180)
        # Files count longitude from -180 or from 0, and the radius may cross either seam.
        middles = lon + np.array([-360, 0, 360])
        window = shapely.union_all(
            shapely.box(middles - wide, lat - high, middles + wide, lat + high)
        )
        parts = shapely.intersection(shapely.make_valid(shapes_lonlat), window)
        # An edge that is straight in degrees is curved in metres.
        parts = shapely.segmentize(parts[~shapely.is_empty(parts)], wide / 20)
        return shapely.GeometryCollection(list(shapely.transform(parts, self.to_m)))
