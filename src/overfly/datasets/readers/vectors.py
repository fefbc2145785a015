"""Polygons drawn on a map, in any CRS, as boxes on the rasters under them."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.errors import InputError
from overfly.core.words import counted
from overfly.datasets.readers.entry import Entry, Mark, enclosing, holding, with_classes
from overfly.imagery.scene import Scene
from overfly.imagery.sources import SUFFIXES, list_images

if TYPE_CHECKING:
    from overfly.imagery.vectors import Shape

log = logging.getLogger(__name__)

_SUFFIXES = (".geojson", ".gpkg", ".shp", ".fgb", ".kml")
_CLASS_FIELDS = ("class", "label", "class_name", "classname", "category", "type", "kind", "name")


def is_vector_file(path: Path) -> bool:
    """Whether a file holds shapes on a map."""
    if path.suffix.lower() == ".json" and path.is_file():
        return bool(holding([path], rb'"Feature(Collection)?"'))
    return path.suffix.lower() in _SUFFIXES


def read_over(path: Path, image: Path | None = None, field: str | None = None) -> list[Entry]:
    """An entry for each raster with labels: of `image`, a file or a folder, or of those beside."""
    outlines = _outlines(path, field)
    entries, covered = [], Counter[str]()
    for raster in _rasters(path, image):
        with Scene.open(raster, "opt") as scene:
            entry = Entry(raster, size_px=scene.size_px)
            for label, lonlat, where in outlines if scene.place else ():
                assert scene.place is not None
                x1, y1, x2, y2 = box = enclosing(scene.place.to_px(lonlat).ravel().tolist())
                if x2 > 0 and y2 > 0 and x1 < scene.width_px and y1 < scene.height_px:
                    entry.marks.append(Mark(label, box, where))
        entries += [entry] if entry.marks else []
        covered.update({mark.where for mark in entry.marks})
    if not entries:
        raise InputError(
            f"No georeferenced image {f'in {image}' if image else f'beside {path}'} lies under "
            "these labels. Give the raster that they were drawn on with --image."
        )
    if covered.total() > 1.5 * len(covered):
        names = ", ".join(entry.image.name for entry in entries[:4])
        raise InputError(f"Several images lie under the labels ({names}). Choose one with --image.")
    if outside := len({where for *_, where in outlines}) - len(covered):
        log.info("Left out %s outside the imagery.", counted(outside, "shape"))
    return with_classes(entries)


def _rasters(path: Path, image: Path | None) -> list[Path]:
    if image:
        return [Path(raster) for raster in list_images([image])]
    return sorted(file for file in path.parent.iterdir() if file.suffix.lower() in SUFFIXES)


def _outlines(path: Path, field: str | None) -> list[tuple[str, Floats, str]]:
    """Each polygon's class and corners, and which feature it is."""
    import shapely

    from overfly.imagery.vectors import read_shapes

    if not (shapes := read_shapes(path)):
        raise InputError(f"{path} has no features. Save the layer's edits, and try again.")
    field = _class_field(path, shapes, field)
    outlines = []
    for number, shape in enumerate(shapes, 1):
        where = f"{path}, feature {number}"
        label = _text(shape, field) if field else path.stem
        if not label:
            raise InputError(f"{where}: its `{field}` is empty. Fill it in, or remove the feature.")
        for part in shapely.get_parts(shape.geometry):
            if part.geom_type != "Polygon":
                raise InputError(f"{where} is a {part.geom_type}. Draw each object as a polygon.")
            outlines.append((label, np.array(part.exterior.coords), where))
    return outlines


def _class_field(path: Path, shapes: "list[Shape]", given: str | None) -> str | None:
    import pyogrio

    fields = {name.lower(): name for shape in shapes for name in shape.attributes}
    if given and given.lower() not in fields:
        raise InputError(f"{path} has no field {given!r}. It has: {', '.join(fields) or 'none'}.")
    for field in [given.lower()] if given else [name for name in _CLASS_FIELDS if name in fields]:
        values = {_text(shape, fields[field]) for shape in shapes} - {""}
        # A `name` that differs for most features names the object, not its class.
        if given or (values and (field != "name" or len(values) <= max(len(shapes) / 2, 1))):
            return fields[field]
    if sum(kind is not None for _, kind in pyogrio.list_layers(path)) > 1:
        raise InputError(f"{path} has several layers and no class field. Save the labels alone.")
    log.info("No class field, so the class is the file's name. See --field and --rename.")
    return None


def _text(shape: "Shape", field: str) -> str:
    value = shape.attributes.get(field)
    return "" if value is None else str(value).strip()
