"""A drone photo's place: rays from a pinhole camera onto flat ground at take-off height."""

import math
import re
from dataclasses import dataclass

import numpy as np

from overfly.core.arrays import Floats
from overfly.imagery.earth import WGS84_WKT, lonlat_to_offsets_m, offsets_m_to_lonlat
from overfly.imagery.raster import Size

# Closer to the horizon than this, a degree of error moves the ground point by a fifth or more.
MIN_DEPRESSION_DEG = 5.0
# Assumed errors of a consumer drone. Relief is how far the ground departs from take-off height.
_GPS_M, _YAW_DEG, _TILT_DEG, _RELIEF_M, _RELIEF_PER_M = 3.0, 3.0, 1.0, 2.0, 0.05
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
# By EXIF orientation: from right and down in the upright photo to right and down on the sensor.
_TO_SENSOR = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, 1), (-1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, -1), (1, 0)),
}


@dataclass(frozen=True, eq=False)
class CameraPlace:
    """`axes` has the upright photo's forward, right and down as columns, in north, east, down."""

    lonlat: tuple[float, float]
    height_m: float
    axes: Floats
    focal_px: float
    centre_px: tuple[float, float]

    kind = "drone camera"
    crs_name = "WGS 84"
    crs_wkt = WGS84_WKT

    def to_lonlat(self, xy_px: Floats) -> Floats:
        return offsets_m_to_lonlat(self._ground_m(xy_px), self.lonlat)

    def to_px(self, lonlat: Floats) -> Floats:
        east_m, north_m = lonlat_to_offsets_m(lonlat, self.lonlat).T
        rays = np.column_stack([north_m, east_m, np.full_like(east_m, self.height_m)]) @ self.axes
        forward = np.where(rays[:, :1] > 1e-6, rays[:, :1], np.nan)
        return rays[:, 1:] / forward * self.focal_px + self.centre_px

    def uncertainty_m(self, xy_px: Floats) -> Floats:
        reach_m = np.hypot(*self._ground_m(xy_px).T)
        relief_m = _RELIEF_M + _RELIEF_PER_M * reach_m
        errors_m = (
            reach_m * math.radians(_YAW_DEG),
            (reach_m**2 + self.height_m**2) / self.height_m * math.radians(_TILT_DEG),
            reach_m / self.height_m * relief_m,
        )
        return np.sqrt(_GPS_M**2 + sum(error**2 for error in errors_m))

    @property
    def resolution_m(self) -> float | None:
        """The width of the central pixel, across the line of sight."""
        reach_m = np.hypot(*self._ground_m(np.array([self.centre_px]))[0])
        return None if np.isnan(reach_m) else math.hypot(reach_m, self.height_m) / self.focal_px

    def _ground_m(self, xy_px: Floats) -> Floats:
        """Metres east and north of the camera."""
        offsets = (np.asarray(xy_px, float).reshape(-1, 2) - self.centre_px) / self.focal_px
        rays = np.column_stack([np.ones(len(offsets)), offsets]) @ self.axes.T
        steep = rays[:, 2] / np.linalg.norm(rays, axis=1) >= np.sin(np.radians(MIN_DEPRESSION_DEG))
        return rays[:, 1::-1] * self.height_m / np.where(steep, rays[:, 2], np.nan)[:, None]


def place_photo(tags: dict[str, str], stored_px: Size, orientation: int = 1) -> CameraPlace | None:
    """Place a photo by its EXIF and XMP fields; None unless they give the whole pose."""
    height_m = _number(tags, "RelativeAltitude", "AboveGroundAltitude")
    if not height_m > 0:
        return None
    lon = _degrees(tags, "Longitude", "W", "GpsLongitude", "GpsLongtitude", "Longitude")
    lat = _degrees(tags, "Latitude", "S", "GpsLatitude", "Latitude")
    yaw, pitch = _number(tags, "GimbalYawDegree"), _number(tags, "GimbalPitchDegree")
    roll = np.nan_to_num(_number(tags, "GimbalRollDegree"))
    focal_px = _focal_px(tags, stored_px)
    # A receiver without a fix writes zeros.
    located = abs(lon) <= 180 and abs(lat) < 90 and (lon, lat) != (0, 0)
    if not (located and focal_px > 0 and math.isfinite(yaw + pitch + height_m + focal_px)):
        return None
    axes = _rotation(yaw, pitch, roll)
    axes[:, 1:] = axes[:, 1:] @ _TO_SENSOR[orientation]
    width_px, height_px = stored_px if orientation < 5 else stored_px[::-1]
    return CameraPlace((lon, lat), height_m, axes, focal_px, (width_px / 2, height_px / 2))


def _rotation(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Floats:
    angles = np.radians([yaw_deg, pitch_deg, roll_deg])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    pitch = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    return yaw @ pitch @ roll


def _focal_px(tags: dict[str, str], size_px: Size) -> float:
    """Makers match the sensor's diagonal to 35 mm film. A wide photo is a 4:3 sensor, cropped."""
    long_px, short_px = max(size_px), min(size_px)
    diagonal_px = math.hypot(long_px, short_px if long_px < 1.6 * short_px else long_px * 3 / 4)
    zoom = np.fmax(_number(tags, "EXIF_DigitalZoomRatio"), 1)
    focal_mm = _number(tags, "EXIF_FocalLengthIn35mmFilm")
    return float(focal_mm * zoom / _FULL_FRAME_DIAGONAL_MM * diagonal_px)


def _degrees(tags: dict[str, str], axis: str, negative: str, *xmp_keys: str) -> float:
    parts = _numbers(tags.get(f"EXIF_GPS{axis}", ""))
    hemisphere = tags.get(f"EXIF_GPS{axis}Ref", "").strip("\0 ").upper()
    if len(parts) != 3 or not hemisphere:
        return _number(tags, *xmp_keys)
    return (parts[0] + parts[1] / 60 + parts[2] / 3600) * (-1 if hemisphere == negative else 1)


def _number(tags: dict[str, str], *keys: str) -> float:
    """The first of the fields that holds a number, or NaN."""
    return next((number for key in keys for number in _numbers(tags.get(key, ""))), math.nan)


def _numbers(text: str) -> list[float]:
    found = re.findall(r"([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?:/([1-9]\d*))?", text)
    return [float(number) / float(divisor or 1) for number, divisor in found]
