"""Places of georeferenced rasters: an affine transform, control points or RPCs."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.errors import InputError
from overfly.core.place import Place
from overfly.imagery.camera import CameraPlace
from overfly.imagery.earth import WGS84_WKT, lonlat_to_offsets_m, wrap_deg
from overfly.imagery.raster import Size
from overfly.imagery.warps import Spline, Warp, invert

if TYPE_CHECKING:
    from pyproj import Transformer

# Powers of longitude, latitude and height in the twenty terms of an RPC00B polynomial.
_RPC_TERMS = "000 100 010 001 110 101 011 200 020 002 111 300 120 102 210 030 012 201 021 003"
_RPC_POWERS = np.array([list(map(int, term)) for term in _RPC_TERMS.split()])


@dataclass(frozen=True, eq=False)
class MapPlace:
    """Pixels to a CRS and back by a pair of warps, and from there to WGS 84."""

    kind: str
    crs_wkt: str
    to_map: Warp
    from_map: Warp
    centre_px: Floats

    @property
    def crs_name(self) -> str:
        """The CRS as its WKT names it."""
        return self.crs_wkt.split('"')[1]

    def to_lonlat(self, xy_px: Floats) -> Floats:
        lonlat = _project(self.to_map(_points(xy_px)), self.crs_wkt, "FORWARD")
        lonlat[:, 0] = wrap_deg(lonlat[:, 0])
        lonlat[~(np.abs(lonlat[:, 1]) <= 90 + 1e-9)] = np.nan
        return lonlat

    def to_px(self, lonlat: Floats) -> Floats:
        xy = _project(_points(lonlat), self.crs_wkt, "INVERSE")
        if self._turn:
            centre = self.to_map(_points(self.centre_px))[0, 0]
            xy[:, 0] -= np.round((xy[:, 0] - centre) / self._turn) * self._turn
        return self.from_map(xy)

    def uncertainty_m(self, xy_px: Floats) -> None:
        return None

    @cached_property
    def _turn(self) -> float:
        """How far x advances once around the Earth, in a CRS whose x is a multiple of longitude."""
        probes = np.array([[10.0, 0], [20, 0], [10, 50], [20, 50]])
        x = _project(probes, self.crs_wkt, "INVERSE")[:, 0]
        return float(36 * (x[1] - x[0])) if np.allclose(x[:2], x[2:], rtol=1e-4) else 0.0


def affine_place(matrix: Floats, crs_wkt: str, size_px: Size) -> MapPlace:
    """A place from a (2, 3) transform of pixel corners."""
    linear, origin = matrix[:, :2], matrix[:, 2]
    inverse = np.linalg.inv(linear)
    return MapPlace(
        "affine transform",
        crs_wkt,
        lambda xy_px: xy_px @ linear.T + origin,
        lambda xy: (xy - origin) @ inverse.T,
        np.divide(size_px, 2),
    )


def spline_place(xy_px: Floats, xy: Floats, crs_wkt: str, size_px: Size) -> MapPlace:
    """A place through control points."""
    if crs_wkt.startswith("GEOG"):
        xy, crs_wkt = _continuous(xy, crs_wkt)
    spline, centre_px = Spline(xy_px, xy), np.divide(size_px, 2)
    return MapPlace(
        f"spline through {len(xy)} control points",
        crs_wkt,
        spline,
        lambda targets: invert(spline, targets, centre_px, 1.0),
        centre_px,
    )


def _continuous(lonlat: Floats, crs_wkt: str) -> tuple[Floats, str]:
    """Degrees without the jump at the antimeridian, or a polar map where they wheel about."""
    lon, lat = lonlat[0, 0] + wrap_deg(lonlat[:, 0] - lonlat[0, 0]), lonlat[:, 1]
    if np.abs(lat).min() < 75 or np.ptp(lon) < 30:
        return np.column_stack([lon, lat]), crs_wkt
    from pyproj import CRS

    polar_wkt = CRS.from_epsg(3995 if lat[0] > 0 else 3031).to_wkt()
    return _project(lonlat, polar_wkt, "INVERSE"), polar_wkt


def rpc_place(rpc: Any, size_px: Size) -> MapPlace:
    """A place from rasterio's RPCs, with the ground at the model's mean height."""
    origin, span = np.array([rpc.long_off, rpc.lat_off]), np.array([rpc.long_scale, rpc.lat_scale])
    polynomials = [rpc.samp_num_coeff, rpc.line_num_coeff, rpc.samp_den_coeff, rpc.line_den_coeff]
    level = _RPC_POWERS[:, 2] == 0
    coefficients = np.array(polynomials).T[level]

    def to_px(lonlat: Floats) -> Floats:
        scaled = (lonlat - origin) / span
        sums = np.prod(scaled[:, None] ** _RPC_POWERS[level, :2], axis=-1) @ coefficients
        centres_px = sums[:, :2] / sums[:, 2:] * (rpc.samp_scale, rpc.line_scale)
        return centres_px + np.array([rpc.samp_off, rpc.line_off]) + 0.5

    return MapPlace(
        f"RPCs at a height of {rpc.height_off:.0f} m",
        WGS84_WKT,
        lambda xy_px: invert(to_px, xy_px, origin, 1e-6),
        to_px,
        np.divide(size_px, 2),
    )


def ground_resolution_m(place: Place, size_px: Size) -> float | None:
    """The side of a square with the ground area of the central pixel."""
    if isinstance(place, CameraPlace):
        return place.resolution_m
    lonlat = place.to_lonlat(np.divide(size_px, 2) + np.array([[0, 0], [1, 0], [0, 1]]))
    if np.isnan(lonlat).any():
        return None
    if abs(lonlat[0, 1]) > 89.9:
        lonlat = place.to_lonlat(np.divide(size_px, 4) + np.array([[0, 0], [1, 0], [0, 1]]))
    (a, b), (c, d) = lonlat_to_offsets_m(lonlat[1:], lonlat[0])
    side_m = float(np.sqrt(abs(a * d - b * c)))
    return side_m if side_m > 0 else None


def _points(points: Floats) -> Floats:
    return np.array(points, float).reshape(-1, 2)


def _project(xy: Floats, crs_wkt: str, direction: str) -> Floats:
    """Between a CRS and WGS 84; NaN off the projection."""
    if crs_wkt == WGS84_WKT:
        return xy.copy()
    # Lists, because pyproj takes an array of one element for a scalar.
    x, y = xy.T.tolist()
    moved = np.column_stack(_transformer(crs_wkt).transform(x, y, direction=direction))
    moved[~np.isfinite(moved).all(1)] = np.nan
    return moved


@lru_cache(maxsize=32)
def _transformer(crs_wkt: str) -> "Transformer":
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(crs_wkt, "EPSG:4326", always_xy=True)
    except ProjError as error:
        name = crs_wkt.split('"')[1]
        raise InputError(
            f"The image's CRS, {name}, cannot be turned into longitude and latitude. "
            "Assign a CRS on Earth, or remove it to work in pixels."
        ) from error
