"""Scenes of any size for timing: the simulated harbour, repeated."""

from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour


def harbour(folder: Path, colour: bool) -> np.ndarray:
    """(bands, height, width): 16-bit amplitudes, or a tinted 8-bit picture that peers can read."""
    write_harbour(folder / "harbour.tif")
    if colour:
        grey = Scene.open(folder / "harbour.tif", "sar").read()[0]
        return np.moveaxis(grey * (0.9, 1, 0.8), -1, 0).astype(np.uint8)
    with rasterio.open(folder / "harbour.tif") as file:
        return file.read()


def write_mosaic(
    path: Path, tile: np.ndarray, size_px: tuple[int, int], resolution_m: float, **layout: object
) -> Path:
    """Write a GeoTIFF a strip at a time. `layout` is GDAL's creation options."""
    (count, tile_height, tile_width), (width, height) = tile.shape, size_px
    strip = np.tile(tile, -(-width // tile_width))[..., :width]
    grid = from_origin(300_000, 5_000_000, resolution_m, resolution_m)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32629", grid, tile.dtype, **layout
    ) as file:
        for top in range(0, height, tile_height):
            rows = min(tile_height, height - top)
            file.write(strip[:, :rows], window=Window(0, top, width, rows))
    return path
