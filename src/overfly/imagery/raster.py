"""What a scene needs of any store of pixels, and the store that is an array in memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from overfly.core.arrays import Mask, Pixels
from overfly.core.errors import InputError
from overfly.core.place import Place

Values = NDArray[Any]
Window = tuple[int, int, int, int]
Size = tuple[int, int]

MAX_PIXELS = 25 * 10**9
MAX_SIDE_PX = 10**6
MAX_BANDS = 512


@dataclass(frozen=True, kw_only=True, eq=False)
class Header:
    """What a file says of itself."""

    name: str
    format: str
    width_px: int
    height_px: int
    dtype: np.dtype[Any]
    # One per band: "red", "green", "blue", "alpha", "gray", or anything else for unknown.
    colours: tuple[str, ...]
    # One per band, empty where it has none; or no entries at all.
    band_names: tuple[str, ...] = ()
    nodata: float | None = None
    # Whether a mask is stored beside the bands.
    masked: bool = False
    palette: Pixels | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sides_px, bands = (self.width_px, self.height_px), len(self.colours)
        if not (min(sides_px) and bands):
            raise InputError(f"{self.name} has no pixels. Give an image with at least one band.")
        if self.width_px * self.height_px > MAX_PIXELS or max(sides_px) > MAX_SIDE_PX:
            raise InputError(
                f"{self.name} is {self.width_px:,} x {self.height_px:,} px; the limit is "
                f"{MAX_SIDE_PX:,} px a side and {MAX_PIXELS // 10**9} gigapixels. Cut it in parts."
            )
        if bands > MAX_BANDS:
            raise InputError(
                f"{self.name} has {bands:,} bands; the limit is {MAX_BANDS}. "
                "Save only the bands that you need."
            )


class Raster:
    """Stored values, by window. Every method may be called from several threads."""

    header: Header
    place: Place | None
    # Whether a reduced read is cheap.
    has_overviews = False
    # Whether even a small read decodes a great deal.
    costly_seeks = False

    def read(self, bands: tuple[int, ...], window: Window, size_px: Size) -> Values:
        """(height, width, bands) values of a window inside the image; bands count from 1.

        A size below the window's takes the nearest values, so that fill never mixes with data.
        """
        raise NotImplementedError

    def read_mask(self, window: Window, size_px: Size) -> Mask | None:
        """Where the alpha band or stored mask shows data; None if there is neither."""
        if "alpha" not in self.header.colours:
            return None
        return self.read((self.header.colours.index("alpha") + 1,), window, size_px)[..., 0] != 0

    def close(self) -> None:
        """Let go of the file."""


class ArrayRaster(Raster):
    """A (height, width, bands) array."""

    has_overviews = True

    def __init__(self, values: Values, header: Header, place: Place | None = None) -> None:
        self.header, self._values, self.place = header, values, place

    def read(self, bands: tuple[int, ...], window: Window, size_px: Size) -> Values:
        x1, y1, x2, y2 = window
        values = self._values[y1:y2, x1:x2]
        if size_px != (x2 - x1, y2 - y1):
            values = values[_nearest(y2 - y1, size_px[1])].take(_nearest(x2 - x1, size_px[0]), 1)
        if bands == tuple(range(bands[0], bands[-1] + 1)):
            return values[..., bands[0] - 1 : bands[-1]]
        return np.stack([values[..., band - 1] for band in bands], axis=-1)


def _nearest(length: int, count: int) -> NDArray[np.intp]:
    return ((np.arange(count) + 0.5) * (length / count)).astype(np.intp)


def from_array(array: Values, name: str) -> ArrayRaster:
    """Wrap (height, width), (height, width, bands) or (bands, height, width) values."""
    if array.ndim not in (2, 3) or array.dtype.kind not in "buifc":
        raise InputError(
            f"An array of shape {array.shape} and type {array.dtype} is not an image. "
            "Give numbers shaped (height, width) or (height, width, bands)."
        )
    if isinstance(array, np.ma.MaskedArray):
        array = _fill_masked(array)
    if array.ndim == 2:
        array = array[..., None]
    elif array.shape[0] < array.shape[2] and array.shape[2] > 4:
        array = np.moveaxis(array, 0, -1)
    array = _plain_type(array)
    height_px, width_px, count = array.shape
    colours: tuple[str, ...] = ("undefined",) * count
    if count == 4 and array.dtype == np.uint8:
        colours = ("red", "green", "blue", "alpha")
    header = Header(
        name=name,
        format="array",
        width_px=width_px,
        height_px=height_px,
        dtype=array.dtype,
        colours=colours,
    )
    return ArrayRaster(array, header)


def _fill_masked(array: np.ma.MaskedArray[Any, Any]) -> Values:
    if not np.ma.is_masked(array) or array.dtype == np.uint8:
        return array.filled(0)
    return np.ma.filled(array.astype(np.result_type(array.dtype, np.float32)), np.nan)


def _plain_type(array: Values) -> Values:
    if array.dtype.kind == "b":
        return array.astype(np.uint8) * np.uint8(255)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
