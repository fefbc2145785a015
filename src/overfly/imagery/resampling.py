"""Windows at another size than they are stored, in flat memory."""

import math
import threading
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from PIL import Image

from overfly.core.arrays import Box, Mask, Pixels
from overfly.imagery.raster import Raster, Size, Window

# Grey or colour pixels, and where they are data: None if everywhere.
View = tuple[Pixels, Mask | None]
# Gives a window at a size no larger than its own, from the nearest stored values.
Render = Callable[[Window, Size], View]

# The most that one step of a reduced read holds in memory.
_STRIP_PIXELS = 4 * 10**6
# A reduced pixel is the mean of up to this many stored ones, each way.
_FINE, _COARSE = 4, 2
_COPY_SIDE_PX = 4096


class Resampler:
    """Stretches first and averages after, as training does."""

    def __init__(self, raster: Raster) -> None:
        self._size_px = raster.header.width_px, raster.header.height_px
        needs_copy = not raster.has_overviews and max(self._size_px) > _COPY_SIDE_PX
        self._copy_step = max(max(self._size_px) / _COPY_SIDE_PX, _FINE) if needs_copy else math.inf
        self._has_overviews = raster.has_overviews
        self._copy: tuple[Image.Image, Image.Image] | None = None
        self._lock = threading.Lock()

    def read(self, render: Render, window: Window, size_px: Size) -> View:
        """A window that lies within the image, at any size."""
        x1, y1, x2, y2 = window
        if size_px == (x2 - x1, y2 - y1):
            return render(window, size_px)
        reduction = min((x2 - x1) / size_px[0], (y2 - y1) / size_px[1])
        if reduction < self._copy_step:
            coarse = self._has_overviews and reduction > 2 * _FINE
            return _by_strips(render, window, size_px, _COARSE if coarse else _FINE)
        pixels, valid = self._reduced_copy(render)
        box = np.multiply(window, pixels.size * 2) / (self._size_px * 2)
        return _resize(pixels, valid, size_px, tuple(box))

    def _reduced_copy(self, render: Render) -> tuple[Image.Image, Image.Image]:
        """Made once, so that zooming out of a file without overviews reads it only once."""
        with self._lock:
            if self._copy is None:
                width, height = (math.ceil(side / self._copy_step) for side in self._size_px)
                pixels, valid = _by_strips(render, (0, 0, *self._size_px), (width, height), _COARSE)
                self._copy = Image.fromarray(pixels), Image.fromarray(valid)
            return self._copy


def _by_strips(
    render: Render, window: Window, size_px: Size, oversampling: int
) -> tuple[Pixels, Mask]:
    (x1, y1, x2, y2), (width, height) = window, size_px
    columns = min(x2 - x1, width * oversampling)
    count = math.ceil(columns * min(y2 - y1, height * oversampling) / _STRIP_PIXELS)
    strips = []
    for top, bottom in pairwise(np.linspace(0, height, min(count, height) + 1, dtype=int).tolist()):
        start, end = (y1 + row * (y2 - y1) / height for row in (top, bottom))
        first, last = math.floor(start), math.ceil(end)
        rows = min(last - first, (bottom - top) * oversampling)
        pixels, valid = render((x1, first, x2, last), (columns, rows))
        scale = rows / (last - first)
        box = (0, (start - first) * scale, columns, min((end - first) * scale, rows))
        mask = None if valid is None else Image.fromarray(valid)
        strips.append(_resize(Image.fromarray(pixels), mask, (width, bottom - top), box))
    pixel_strips, mask_strips = zip(*strips, strict=True)
    return np.concatenate(pixel_strips), np.concatenate(mask_strips)


def _resize(
    pixels: Image.Image, valid: Image.Image | None, size_px: Size, box: Box
) -> tuple[Pixels, Mask]:
    resized = np.asarray(pixels.resize(size_px, Image.Resampling.BILINEAR, box))
    if valid is None:
        return resized, np.ones(size_px[::-1], bool)
    # Pillow's true is 255, which NumPy does not always take for true.
    return resized, np.asarray(valid.resize(size_px, Image.Resampling.NEAREST, box)).view("u1") > 0
