"""Vector files, chosen by extension. Any number of images go to one file."""

import csv
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from overfly.core.files import atomic_path, format_suffix
from overfly.core.geojson import Geometry, feature
from overfly.exports.kml import write_kml
from overfly.exports.layer import Feature, Layer, Row, flatten

WGS84 = "EPSG:4326"
SUFFIXES = (".geojson", ".gpkg", ".kml", ".csv", ".json")
# So that a file with nothing in it still has a header.
_BASE_COLUMNS = flatten({"image": "", "label": "", "score": 0.0, "xyxy_px": [0.0] * 4})


def check_format(path: Path) -> str:
    """The extension that chooses a file's format."""
    return format_suffix(path, SUFFIXES, ".geojson, .gpkg, .kml, .csv, or .json for COCO")


def write(path: str | Path, layers: Sequence[Layer]) -> None:
    """Write detections atomically. One with no place has no geometry."""
    path = Path(path)
    suffix = check_format(path)
    with atomic_path(path) as scratch:
        if suffix == ".json":
            scratch.write_text(json.dumps(_coco(layers)), encoding="utf-8")
        elif suffix == ".gpkg":
            _write_boxes_gpkg(scratch, layers)
        else:
            _WRITERS[suffix](scratch, (item for layer in layers for item in layer.features()))


def write_points(path: Path, features: Sequence[Feature]) -> None:
    """Write point features atomically, in any format but COCO."""
    with atomic_path(path) as scratch:
        _WRITERS[check_format(path)](scratch, features)


def _write_geojson(path: Path, features: Iterable[Feature]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, item in enumerate(features):
            file.write(("," if index else "") + "\n" + json.dumps(feature(*item), allow_nan=False))
        file.write("\n]}\n")


def _write_csv(path: Path, features: Iterable[Feature]) -> None:
    rows = [flatten(row) for _, row in features]
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(_columns(rows)))
        writer.writeheader()
        writer.writerows({name: _as_text(cell) for name, cell in row.items()} for row in rows)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell


def _columns(rows: list[Row]) -> Row:
    """Every column of the rows, each with one of its values."""
    return {name: cell for row in rows or [_BASE_COLUMNS] for name, cell in row.items()}


def _write_boxes_gpkg(path: Path, layers: Sequence[Layer]) -> None:
    """In the images' own CRS if they share one, and otherwise in WGS 84."""
    features = [item for layer in layers for item in layer.features()]
    systems = {layer.crs_wkt for layer in layers if layer.crs_wkt}
    if len(systems) != 1:
        return _write_gpkg(path, features, WGS84 if systems else None)
    (crs,) = systems
    return _write_gpkg(path, _projected(features, layers, crs), crs)


def _projected(features: list[Feature], layers: Sequence[Layer], crs: str) -> Iterator[Feature]:
    """A projected CRS has no antimeridian, so its boxes are drawn from their uncut corners."""
    from pyproj import CRS, Transformer

    if CRS(crs).equals(WGS84, ignore_axis_order=True):
        yield from features
        return
    lonlat = np.reshape([box for layer in layers for box in layer.corners_lonlat], (-1, 2))
    xy = np.column_stack(Transformer.from_crs(WGS84, crs, always_xy=True).transform(*lonlat.T))
    rings = xy.reshape(-1, 4, 2)[:, [0, 3, 2, 1, 0]].tolist()
    for (shape, row), ring in zip(features, rings, strict=True):
        yield shape and {"type": "Polygon", "coordinates": [ring]}, row


def _write_gpkg(path: Path, features: Iterable[Feature], crs: str | None = WGS84) -> None:
    import shapely
    from pyogrio.errors import DataLayerError, DataSourceError
    from pyogrio.raw import write as write_layer

    shapes: list[Geometry | None] = []
    rows = []
    for shape, row in features:
        shapes.append(shape)
        rows.append(flatten(row))
    columns = _columns(rows)
    kinds = {shape["type"] for shape in shapes if shape}
    wkb = shapely.to_wkb(
        shapely.from_geojson(np.array([s and json.dumps(s) for s in shapes], object))
    )
    values = [
        np.array(
            [row.get(name, cell) for row in rows], object if isinstance(cell, str) else type(cell)
        )
        for name, cell in columns.items()
    ]
    missing = [np.array([name not in row for row in rows], bool) for name in columns]
    try:
        with warnings.catch_warnings(action="ignore"):  # That an image with no place has no CRS.
            write_layer(
                str(path), wkb, values, list(columns), missing, layer=path.stem, driver="GPKG",
                geometry_type=min(kinds, default="Polygon"), crs=crs,
                promote_to_multi="MultiPolygon" in kinds, dataset_options={"VERSION": "1.3"},
            )  # fmt: skip
    except (DataSourceError, DataLayerError) as error:
        raise OSError(str(error)) from error


def _coco(layers: Sequence[Layer]) -> dict[str, Any]:
    labels = sorted({row["label"] for layer in layers for row in layer.rows})
    images = []
    annotations: list[Row] = []
    for image_id, layer in enumerate(layers, 1):
        width, height = layer.size_px
        images.append({"id": image_id, "file_name": layer.image, "width": width, "height": height})
        for row in layer.rows:
            x1, y1, x2, y2 = row["xyxy_px"]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": labels.index(row["label"]) + 1,
                    "bbox": [x1, y1, round(x2 - x1, 1), round(y2 - y1, 1)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": 0,
                    "score": row["score"],
                }
            )
    categories = [{"id": number, "name": label} for number, label in enumerate(labels, 1)]
    return {"info": {}, "images": images, "categories": categories, "annotations": annotations}


_WRITERS: dict[str, Callable[[Path, Iterable[Feature]], None]] = {
    ".geojson": _write_geojson,
    ".gpkg": _write_gpkg,
    ".kml": write_kml,
    ".csv": _write_csv,
}
