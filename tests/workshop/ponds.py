"""A simulated orthophoto with ponds, and layers as QGIS saves them."""

import numpy as np
import pyogrio.raw
import shapely
from blobs import utm, write_tif
from PIL import Image, ImageDraw
from pyproj import Transformer

TRANSFORM = utm(0.3)


def write_ortho(path, columns=12, rows=6, step_px=110):
    rng = np.random.default_rng(0)
    size_px = columns * step_px, rows * step_px
    fields = rng.integers((70, 90, 40), (140, 150, 80), (rows * 2, columns * 2, 3), np.uint8)
    picture = Image.fromarray(fields).resize(size_px, Image.Resampling.BICUBIC)
    corners = np.mgrid[:columns, :rows].reshape(2, -1).T + rng.uniform(
        0.1, 0.5, (columns * rows, 2)
    )
    ponds = np.hstack([corners * step_px, corners * step_px + rng.uniform(28, 44, corners.shape)])
    for box in ponds.round():
        ImageDraw.Draw(picture).ellipse(box.tolist(), (30, 120, 220), (235, 235, 225), 2)
    noisy = np.asarray(picture) + rng.integers(0, 12, (*size_px[::-1], 3), np.uint8)
    write_tif(path, noisy, TRANSFORM)
    return ponds.round()


def write_layer(path, shapes_px, crs="EPSG:3857", **fields):
    project = Transformer.from_crs("EPSG:32631", crs, always_xy=True).transform
    shapes = shapely.transform(shapes_px, lambda xy: np.column_stack(project(*(TRANSFORM @ xy.T))))
    columns = [np.array(values, object) for values in fields.values()]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        columns,
        list(fields),
        crs=crs,
        geometry_type=shapes[0].geom_type,
    )
    return path


def outlines(xyxy_px):
    return shapely.box(*np.transpose(xyxy_px))
