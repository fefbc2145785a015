"""Metres east and north of take-off, in which flights are planned."""

from dataclasses import dataclass

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.imagery.earth import lonlat_to_offsets_m, offsets_m_to_lonlat


@dataclass(frozen=True)
class LocalFrame:
    """A line that is straight in degrees is straight here too."""

    origin_lonlat: tuple[float, float]

    @property
    def degrees_per_m(self) -> Floats:
        """Of longitude and of latitude."""
        return 1 / self.to_m(np.add([self.origin_lonlat], 1))[0]

    def to_m(self, lonlat: Floats) -> Floats:
        """Map (n, 2) degrees to metres."""
        return lonlat_to_offsets_m(lonlat, self.origin_lonlat)

    def to_lonlat(self, xy_m: Floats) -> Floats:
        """Map (n, 2) metres to degrees."""
        return offsets_m_to_lonlat(np.reshape(xy_m, (-1, 2)), self.origin_lonlat)

    def nearby(self, shapes_lonlat: list[shapely.Geometry], reach_m: float) -> shapely.Geometry:
        """The parts of shapes within a reach of the origin, as one shape in metres."""
        lon, lat = self.origin_lonlat
        wide, high = reach_m * self.degrees_per_m
        # Files count longitude from -180 or from 0, and the reach may cross either seam.
        middles = lon + np.array([[-360], [0], [360]])
        windows = shapely.box(middles - wide, lat - high, middles + wide, lat + high)
        parts = shapely.intersection(shapely.make_valid(shapes_lonlat), windows)
        parts = shapely.transform(parts[~shapely.is_empty(parts)], self.to_m)
        return shapely.GeometryCollection(list(parts))
