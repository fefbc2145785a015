"""Which points are too far from water for a ship, by a grid made from Natural Earth."""

import lzma
from functools import cache
from pathlib import Path

import numpy as np

from overfly.core.arrays import Floats, Ints, Mask

# Natural Earth's shores are drawn to about a kilometre, and leave out docks.
MARGIN_KM = 5
CELLS_PER_DEGREE = 60
ROWS, COLUMNS = 180 * CELLS_PER_DEGREE, 360 * CELLS_PER_DEGREE
RUNS_FILE = Path(__file__).parent / "data" / "inland.xz"


def far_inland(lonlat: Floats) -> Mask:
    """Which of (n, 2) points lie over 5 km from any sea, large lake or large river.

    A point with no place is not inland.
    """
    lonlat = np.asarray(lonlat, float).reshape(-1, 2)
    inland = np.isfinite(lonlat[:, 0] + lonlat[:, 1])
    if inland.any():
        lon, lat = lonlat[inland].T
        rows = ((90 - lat) * CELLS_PER_DEGREE).astype(int).clip(0, ROWS - 1)
        columns = np.floor((lon + 180) * CELLS_PER_DEGREE).astype(int) % COLUMNS
        inland[inland] = np.searchsorted(_changes(), rows * COLUMNS + columns, "right") % 2 == 1
    return inland


@cache
def _changes() -> Ints:
    """The cells, in reading order, at which near turns to far or back."""
    return np.frombuffer(lzma.decompress(RUNS_FILE.read_bytes()), "<u4").cumsum(dtype=np.int64)
