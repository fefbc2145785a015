"""Lengths on the WGS 84 ellipsoid."""

import numpy as np

from overfly.core.arrays import Floats


def distance_m(a_lonlat: Floats, b_lonlat: Floats) -> Floats:
    """Ground distance between (..., 2) points, broadcast. NaN where either has no place."""
    from pyproj import Geod

    a, b = np.broadcast_arrays(np.asarray(a_lonlat, float), np.asarray(b_lonlat, float))
    _, _, lengths_m = Geod(ellps="WGS84").inv(*a.reshape(-1, 2).T, *b.reshape(-1, 2).T)
    return np.reshape(lengths_m, a.shape[:-1])
