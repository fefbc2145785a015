"""A digital surface model: the height of the ground and of all that stands on it."""

import math
from pathlib import Path

import numpy as np
import rasterio
import shapely
from pyproj import CRS
from rasterio.features import geometry_mask
from rasterio.transform import Affine

from overfly.core.errors import InputError
from overfly.imagery.gdal import GdalRaster
from overfly.imagery.places import MapPlace

_FOOT_M = 0.3048
_UNITS_M = {
    **dict.fromkeys(["m", "meter", "meters", "metre", "metres"], 1.0),
    **dict.fromkeys(["ft", "foot", "feet", "ftus", "us-ft", "us survey foot"], _FOOT_M),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 0.01),
}
# No ground lies outside these, so a value that does is fill that the file did not declare.
_LOWEST_M, _HIGHEST_M = -450, 9000


class Surface:
    """Heights in metres, read only under the shapes that are asked about."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path).absolute()
        if not path.is_file():
            raise InputError(f"There is no surface model {path}. Check its path.")
        self.name = path.name
        self._raster = GdalRaster(path, path.name)
        header, place = self._raster.header, self._raster.place
        # Eight bits are far more often a shaded relief than heights.
        if header.dtype == np.uint8 or sum(band != "alpha" for band in header.colours) != 1:
            raise InputError(
                f"{path.name} is a picture, not a surface model. "
                "Give one band of heights, in 16 bits or more."
            )
        if not isinstance(place, MapPlace):
            raise InputError(f"{path.name} has no place on Earth. Export it as a GeoTIFF.")
        self._place = place
        self._unit_m = self._read_unit_m()
        with rasterio.open(path, driver=header.format) as dataset:
            self._scaling = dataset.scales[0], dataset.offsets[0]

    def span_m(self, shape_lonlat: shapely.Geometry) -> tuple[float, float] | None:
        """The lowest and highest of the cells that a shape touches; None if any is missing."""
        header = self._raster.header
        shape_px = shapely.transform(shape_lonlat, self._place.to_px)
        if not np.isfinite(shapely.get_coordinates(shape_px)).all():
            return None
        left, top, right, bottom = shape_px.bounds
        x1, y1, x2, y2 = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
        if x1 < 0 or y1 < 0 or x2 > header.width_px or y2 > header.height_px:
            return None
        window, size_px = (x1, y1, x2, y2), (x2 - x1, y2 - y1)
        corner = Affine.translation(x1, y1)
        under = geometry_mask([shape_px], size_px[::-1], corner, all_touched=True, invert=True)
        stored = self._raster.read((1,), window, size_px)[..., 0][under]
        valid = self._raster.read_mask(window, size_px)
        if (valid is not None and not valid[under].all()) or (stored == header.nodata).any():
            return None
        scale, offset = self._scaling
        heights_m = (np.array([stored.min(), stored.max()], float) * scale + offset) * self._unit_m
        low_m, high_m = np.sort(heights_m).tolist()
        return (low_m, high_m) if low_m > _LOWEST_M and high_m < _HIGHEST_M else None

    def close(self) -> None:
        """Let go of the file."""
        self._raster.close()

    def _read_unit_m(self) -> float:
        """Feet taken for metres, or metres for feet, would put an aircraft into a hill."""
        stated = self._raster.header.tags.get("UNITS", "").strip().lower()
        crs = CRS.from_wkt(self._place.crs_wkt)
        vertical = [axis for axis in crs.axis_info if axis.direction == "up"]
        if stated in _UNITS_M:
            return _UNITS_M[stated]
        if not stated and vertical:
            return float(vertical[0].unit_conversion_factor)
        if not stated and (crs.is_geographic or crs.axis_info[0].unit_conversion_factor == 1):
            return 1.0
        raise InputError(
            f"Cannot tell whether the heights in {self.name} are metres or feet. "
            f"State it with `gdal_edit -units m {self.name}`, or `-units ft`."
        )
