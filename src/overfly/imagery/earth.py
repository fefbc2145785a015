"""Short distances on the WGS 84 ellipsoid, without the cost of importing PROJ."""

import numpy as np

from overfly.core.arrays import Floats

WGS84_WKT = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
_RADIUS_M = 6378137.0
_ECCENTRICITY_SQUARED = 0.00669437999014


def wrap_deg(lon_deg: Floats) -> Floats:
    """Longitudes, or differences of them, within -180..180."""
    return np.where(np.abs(lon_deg) > 180, (lon_deg + 180) % 360 - 180, lon_deg)


def lonlat_to_offsets_m(lonlat: Floats, origin: Floats | tuple[float, float]) -> Floats:
    """Metres east and north of a nearby origin, for (n, 2) degrees."""
    steps = np.asarray(lonlat, float).reshape(-1, 2) - origin
    steps[:, 0] = wrap_deg(steps[:, 0])
    return steps * _metres_per_degree(origin[1])


def offsets_m_to_lonlat(offsets_m: Floats, origin: Floats | tuple[float, float]) -> Floats:
    """The inverse of `lonlat_to_offsets_m`."""
    lonlat = offsets_m / _metres_per_degree(origin[1]) + origin
    lonlat[:, 0] = wrap_deg(lonlat[:, 0])
    return lonlat


def _metres_per_degree(lat_deg: float) -> Floats:
    lat = np.radians(lat_deg)
    flattened = 1 - _ECCENTRICITY_SQUARED * np.sin(lat) ** 2
    east, north = np.cos(lat), (1 - _ECCENTRICITY_SQUARED) / flattened
    return np.radians(_RADIUS_M / np.sqrt(flattened)) * np.array([east, north])
