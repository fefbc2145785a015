"""Vector files as users bring them: areas, land masks, zones, landmarks and labels."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.core.errors import InputError


class Shape(NamedTuple):
    """One feature, in WGS 84 longitude and latitude. Empty attributes are None."""

    geometry: shapely.Geometry
    attributes: dict[str, Any]


def read_shapes(path: str | Path) -> list[Shape]:
    """Read every layer of a GeoJSON, GeoPackage, Shapefile, KML or other OGR file."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    if not Path(path).exists():
        raise InputError(f"There is no file {path}. Check its path.")
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
        if not layers:
            raise InputError(f"{path} holds no shapes. Give a GeoJSON, GeoPackage or Shapefile.")
        return [shape for layer in layers for shape in _read_layer(Path(path), layer)]
    except (DataSourceError, DataLayerError) as error:
        raise InputError(
            f"Cannot read shapes from {path}. Give a whole GeoJSON, GeoPackage, Shapefile or KML."
        ) from error


def read_polygons(path: str | Path) -> list[shapely.Geometry]:
    """The polygons of a file, of which there must be one. Self-crossing ones are mended."""
    shapes = [shape.geometry for shape in read_shapes(path)]
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapes))) if shapes else []
    polygons = [part for part in parts if part.geom_type == "Polygon"]
    if not polygons:
        raise InputError(f"{path} holds no polygons. Draw the area as a polygon.")
    return polygons


def _read_layer(path: Path, layer: str) -> list[Shape]:
    from pyogrio.raw import read

    with warnings.catch_warnings(action="ignore"):  # GDAL's notes on what it repaired
        meta, _, wkb, columns = read(path, layer=layer, force_2d=True, datetime_as_string=True)
    geometries = _to_lonlat(shapely.from_wkb(wkb, on_invalid="fix"), meta["crs"], path)
    values = [[_plain(cell) for cell in column.tolist()] for column in columns]
    names = meta["fields"].tolist()
    return [
        Shape(geometry, {name: column[row] for name, column in zip(names, values, strict=True)})
        for row, geometry in enumerate(geometries)
        if geometry is not None and not geometry.is_empty
    ]


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    return None if isinstance(cell, float) and np.isnan(cell) else cell


def _to_lonlat(geometries: np.ndarray, crs: str | None, path: Path) -> np.ndarray:
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    fault = InputError(
        f"The coordinates in {path} do not fit its CRS, or it names none. "
        "Save it again with its CRS, or in WGS 84 longitude and latitude."
    )
    try:
        transformer = Transformer.from_crs(crs or "EPSG:4326", "EPSG:4326", always_xy=True)
    except ProjError as error:
        raise fault from error

    def project(xy: Floats) -> Floats:
        lonlat = np.column_stack(transformer.transform(*xy.T))
        if not (np.abs(lonlat) <= (360, 90.001)).all():
            raise fault
        return lonlat

    return shapely.transform(geometries, project)
