"""The part of a raster that was labelled, outside which an object without a box means nothing."""

import json
import logging
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from overfly.core import boxes
from overfly.core.arrays import Box, Floats, Mask
from overfly.core.errors import InputError
from overfly.core.files import atomic_path, write_text
from overfly.core.geojson import feature
from overfly.datasets.record import Record
from overfly.imagery.scene import Scene
from overfly.imagery.vectors import read_polygons

log = logging.getLogger(__name__)

AREA_FILE = "area.geojson"
_MAX_MARGIN_PX = 512
_PICTURE_PX = 1600


def around(xyxy_px: Floats) -> shapely.Geometry:
    """The ground between the boxes, and beyond them half-way to where another would be."""
    shapes = shapely.box(*xyxy_px.T)
    size_px = float(np.median(boxes.sizes(xyxy_px).max(axis=1)))
    _, gaps_px = shapely.STRtree(shapes).query_nearest(
        shapes, exclusive=True, all_matches=False, return_distance=True
    )
    gap_px = float(np.median(gaps_px)) if len(gaps_px) else size_px
    margin_px = min(max(gap_px, size_px) / 2, _MAX_MARGIN_PX)
    # Closing by this much fills the usual gaps, but not the ground between far groups.
    reach_px = margin_px + 1.5 * min(gap_px + size_px, 2 * _MAX_MARGIN_PX)
    closed = shapely.union_all(shapely.buffer(shapes, reach_px, quad_segs=4))
    margins = shapely.buffer(shapes, margin_px, join_style="mitre")
    return shapely.union_all([closed.buffer(margin_px - reach_px), *margins])


def drawn(path: Path, scene: Scene) -> shapely.Geometry:
    """The polygons of a vector file, in a scene's pixels."""
    if scene.place is None:
        raise InputError(f"--area needs georeferenced images, and {scene.name} is not. Drop it.")
    polygons = shapely.transform(read_polygons(path), scene.place.to_px)
    seen = [p for p in polygons if np.isfinite(shapely.get_coordinates(p)).all()]
    return shapely.union_all(shapely.make_valid(seen))


def mask_of(area_px: shapely.Geometry, xyxy_px: Box, size_px: tuple[int, int]) -> Mask:
    """Which pixels of a window, read at some size, are in the area."""
    from rasterio.features import geometry_mask
    from rasterio.transform import Affine

    x1, y1, x2, y2 = xyxy_px
    transform = Affine((x2 - x1) / size_px[0], 0, x1, 0, (y2 - y1) / size_px[1], y1)
    return geometry_mask([area_px], size_px[::-1], transform, invert=True)


def show(areas_px: list[tuple[Record, shapely.Geometry]], folder: Path) -> None:
    """Write the area as a map layer, and as a picture on the raster with the most labels."""
    features, used_m2, whole_m2 = [], 0.0, 0.0
    for record, area_px in areas_px:
        with Scene.open(record.image, record.modality) as scene:
            assert scene.place is not None
            outline = shapely.geometry.mapping(shapely.transform(area_px, scene.place.to_lonlat))
            features.append(feature(outline, {"image": scene.name}))
            pixel_m2 = (scene.resolution_m or 0) ** 2
            used_m2 += area_px.area * pixel_m2
            whole_m2 += scene.width_px * scene.height_px * pixel_m2
    write_text(folder / AREA_FILE, json.dumps({"type": "FeatureCollection", "features": features}))
    with atomic_path(folder / "area.jpg") as scratch:
        _picture(*max(areas_px, key=lambda pair: len(pair[0].labels))).save(scratch)
    log.info(
        "Learning from %.1f of %.1f ha, in which every object must have a box. "
        "The output folder shows that area as %s and area.jpg.",
        *(used_m2 / 1e4, whole_m2 / 1e4, AREA_FILE),
    )


def _picture(record: Record, area_px: shapely.Geometry) -> Image.Image:
    """The area and what is near it, dimmed outside, with the labels."""
    bounds_px = np.array(area_px.bounds)
    view_px = boxes.grown(bounds_px, boxes.sizes(bounds_px).max() / 4).round()
    view_px = view_px.clip(0, [record.width_px, record.height_px] * 2)
    scale = min(_PICTURE_PX / boxes.sizes(view_px).max(), 2)
    width, height = (max(round(side * scale), 1) for side in boxes.sizes(view_px))
    with Scene.open(record.image, record.modality) as scene:
        pixels, _ = scene.read(tuple(view_px), (width, height))
    pixels[~mask_of(area_px, tuple(view_px), (width, height))] //= 3
    picture = Image.fromarray(pixels)
    for box in (np.reshape(record.xyxy_px, (-1, 4)) - np.tile(view_px[:2], 2)) * scale:
        ImageDraw.Draw(picture).rectangle(box.tolist(), outline="yellow")
    return picture
