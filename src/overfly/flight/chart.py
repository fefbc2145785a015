"""An image laid under a flight: pixels to metres from take-off, and back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from overfly.core.arrays import Floats, Mask
from overfly.core.place import Place
from overfly.flight.local import LocalFrame

_UP = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Chart:
    """With no place, north is up, a pixel counts as a metre, and take-off is at `start_px`."""

    size_px: tuple[float, float]
    place: Place | None = None
    frame: LocalFrame | None = None
    start_px: tuple[float, float] = (0.0, 0.0)

    def to_m(self, xy_px: ArrayLike) -> Floats:
        """Map (n, 2) pixels to metres; NaN where a pixel shows sky."""
        points_px = np.asarray(xy_px, float).reshape(-1, 2)
        if self.place and self.frame:
            return self.frame.to_m(self.place.to_lonlat(points_px))
        return (points_px - self.start_px) * _UP

    def to_px(self, xy_m: Floats) -> Floats:
        """Map (n, 2) metres to pixels, in the image or not; NaN behind a camera."""
        if self.place and self.frame:
            return self.place.to_px(self.frame.to_lonlat(xy_m))
        return xy_m * _UP + self.start_px

    def covers(self, xy_m: Floats, valid: Mask | None = None) -> Mask:
        """Which points are in the image, and on data by a mask of any size."""
        shares = self.to_px(xy_m) / self.size_px
        inside: Mask = np.all((shares >= -1e-6) & (shares <= 1 + 1e-6), axis=1)
        if valid is not None:
            columns, rows = (shares[inside].clip(0, 1 - 1e-9) * valid.shape[::-1]).astype(int).T
            inside[inside] = valid[rows, columns]
        return inside
