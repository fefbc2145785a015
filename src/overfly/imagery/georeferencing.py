"""Which of the ways that a GDAL dataset may state its place to believe."""

import logging
from pathlib import Path

import numpy as np
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from overfly.core.place import Place
from overfly.imagery import places
from overfly.imagery.camera import place_photo
from overfly.imagery.earth import WGS84_WKT
from overfly.imagery.raster import Header

_log = logging.getLogger(__name__)


def read_place(dataset: DatasetReader, header: Header, location: Path | str) -> Place | None:
    """A transform, else control points, else RPCs, else a camera's pose."""
    try:
        return _best_place(dataset, header, location)
    except (ValueError, KeyError) as error:
        _log.warning("%s has no place: its georeferencing is unusable (%s).", header.name, error)
        return None


def _best_place(dataset: DatasetReader, header: Header, location: Path | str) -> Place | None:
    size_px = (header.width_px, header.height_px)
    (gcps, gcp_crs), rpcs = dataset.gcps, dataset.rpcs
    # Four corners, which NITF rounds to a second of arc, are only a footprint beside RPCs.
    if rpcs and len(gcps) <= 4 and (gcps or dataset.driver == "NITF"):
        return places.rpc_place(rpcs, size_px)
    if not dataset.transform.is_identity and (wkt := _on_earth(dataset.crs or _prj(location))):
        return places.affine_place(np.reshape(tuple(dataset.transform)[:6], (2, 3)), wkt, size_px)
    if gcps and (wkt := _on_earth(gcp_crs)):
        points = np.array([(point.col, point.row, point.x, point.y) for point in gcps])
        return places.spline_place(points[:, :2], points[:, 2:], wkt, size_px)
    return places.rpc_place(rpcs, size_px) if rpcs else place_photo(header.tags, size_px)


def _prj(location: Path | str) -> CRS | None:
    """A world file holds no CRS, so GIS programs write a .prj file beside it."""
    paths = map(location.with_suffix, (".prj", ".PRJ")) if isinstance(location, Path) else ()
    path = next(filter(Path.is_file, paths), None)
    return CRS.from_wkt(path.read_text("utf-8-sig", "replace").strip()) if path else None


def _on_earth(crs: CRS | None) -> str | None:
    """The WKT; None for no CRS, and for a local one, which has no tie to the Earth."""
    if not crs or not (crs.is_geographic or crs.is_projected):
        return None
    wkt: str = crs.to_wkt()
    return WGS84_WKT if wkt.endswith('AUTHORITY["EPSG","4326"]]') else wkt
