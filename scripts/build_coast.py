"""Rebuild the packaged coastline from Natural Earth's 1:10m physical layers (public domain).

python scripts/build_coast.py FOLDER_OF_SHAPEFILES
"""

import lzma
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import shapely
from rasterio.features import rasterize
from rasterio.transform import from_origin

from overfly.core.arrays import Mask
from overfly.imagery.coast import CELLS_PER_DEGREE, COLUMNS, MARGIN_KM, ROWS, RUNS_FILE

CELL_KM = 111.2 / CELLS_PER_DEGREE


def burn(folder: Path, layer: str, all_touched: bool) -> Mask:
    """The cells that a layer covers."""
    shapes = shapely.from_wkb(pyogrio.raw.read(folder / f"ne_10m_{layer}.shp")[2])
    grid = from_origin(-180, 90, 1 / CELLS_PER_DEGREE, 1 / CELLS_PER_DEGREE)
    parts = shapely.get_parts(shapes[shapely.is_geometry(shapes)])
    burnt = rasterize(
        parts, (ROWS, COLUMNS), transform=grid, all_touched=all_touched, dtype="uint8"
    )
    return burnt.view(bool)


def widen(water: Mask) -> Mask:
    """Grow water by the margin, which spans more columns towards the poles."""
    reach = int(np.ceil(MARGIN_KM / CELL_KM))
    wide = np.empty_like(water)
    for row in range(ROWS):
        lat_deg = 90 - (row + 0.5) / CELLS_PER_DEGREE
        columns = min(int(np.ceil(MARGIN_KM / CELL_KM / np.cos(np.radians(lat_deg)))), 600)
        line = water[max(row - reach, 0) : row + reach + 1].any(0)
        counts = np.pad(line, (columns + 1, columns), mode="wrap").cumsum()
        wide[row] = counts[2 * columns + 1 :] > counts[: -2 * columns - 1]
    return wide


def main(folder: Path) -> None:
    """Write the lengths of the alternate runs of near and far cells, in reading order."""
    water = ~burn(folder, "land", all_touched=False)
    for layer in ("coastline", "lakes", "rivers_lake_centerlines"):
        water |= burn(folder, layer, all_touched=True)
    changes = np.flatnonzero(np.diff(~widen(water).ravel(), prepend=False))
    runs = np.diff(changes, prepend=0).astype("<u4")
    RUNS_FILE.write_bytes(lzma.compress(runs.tobytes()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
