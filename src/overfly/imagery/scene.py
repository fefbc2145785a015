"""One image of any size, as the models see it."""

import math
import os
import threading
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from overfly.core.arrays import Box, Mask, Pixels
from overfly.core.modality import Modality, parse_modality
from overfly.core.place import Place
from overfly.imagery.bands import BandChoice, choose_bands, split_choice
from overfly.imagery.clues import says_decibels
from overfly.imagery.places import ground_resolution_m
from overfly.imagery.raster import Raster, Size, Values, Window
from overfly.imagery.recognition import Recognition, recognise
from overfly.imagery.rendering import Rendering
from overfly.imagery.sampling import Patch, is_blank, read_patch, sample_scene
from overfly.imagery.sources import Source, is_url, open_raster

# The most that one step of a reduced read holds in memory.
_STRIP_PIXELS = 4 * 10**6
# A reduced pixel is the mean of up to this many stored ones, each way.
_OVERSAMPLING = 4
_OVERVIEW_SIDE_PX = 4096


class Scene:
    """Pixels by window, after one stretch, with their modality and place. Safe across threads.

    `declined` is None, or the reason to answer nothing about this image: it is empty, or its
    modality is in doubt. `modality` is then only the best guess.
    """

    def __init__(
        self,
        raster: Raster,
        modality: Modality | None = None,
        bands: BandChoice | None = None,
        path: Path | None = None,
    ) -> None:
        self._raster, self.header, self.path = raster, raster.header, path
        self.name = self.header.name
        self.width_px, self.height_px = self.header.width_px, self.header.height_px
        self.bands = choose_bands(self.header, bands)
        patches, self.nodata = sample_scene(raster, self.bands.indexes)
        self.recognition = (
            Recognition(modality, "as given")
            if modality
            else recognise(self.header, self.bands, patches)
        )
        self.modality = self.recognition.modality
        self.rendering = Rendering.fit(
            patches, self.modality, says_decibels(self.header, self.bands)
        )
        self.declined = self._reason_to_decline(patches, guessed=modality is None)
        self._overview: tuple[Image.Image, Image.Image] | None = None
        self._overview_lock = threading.Lock()

    @classmethod
    def open(
        cls,
        source: Source | Self,
        modality: str | None = None,
        bands: BandChoice | None = None,
        name: str | None = None,
    ) -> Self:
        """Open a path, URL, array or PIL image. An open scene is returned as it is.

        `bands` is one band or three, by number from 1 or by name: "4,3,2", "VH". `name` replaces
        the file's name in messages.
        """
        if isinstance(source, Scene):
            return source
        given = None if modality is None else parse_modality(modality)
        first = split_choice(bands)[:1] if bands is not None else []
        raster = open_raster(source, name, next((b for b in first if not b.isdigit()), None))
        local = isinstance(source, str | os.PathLike) and not is_url(source)
        return cls(raster, given, bands, Path(source) if local else None)  # type: ignore[arg-type]

    @property
    def size_px(self) -> Size:
        """Width and height."""
        return self.width_px, self.height_px

    @cached_property
    def place(self) -> Place | None:
        """Where the image lies on Earth; None if the file does not say."""
        return self._raster.place()

    @cached_property
    def resolution_m(self) -> float | None:
        """The ground size of a pixel at the centre; None without a place."""
        return ground_resolution_m(self.place, self.size_px) if self.place else None

    def read(
        self, xyxy_px: Box | None = None, size_px: Size | None = None
    ) -> tuple[Pixels, Mask | None]:
        """(height, width, 3) pixels of a box, and where they are data: None if everywhere.

        The box, by default the whole image, is rounded to whole pixels and may reach outside.
        `size_px` is the (width, height) to resample it to. Nodata is black.
        """
        x1, y1, x2, y2 = (
            round(float(v)) for v in ((0, 0, *self.size_px) if xyxy_px is None else xyxy_px)
        )
        x2, y2 = max(x2, x1 + 1), max(y2, y1 + 1)
        width, height = (x2 - x1, y2 - y1) if size_px is None else map(int, size_px)
        inside = (max(x1, 0), max(y1, 0), min(x2, self.width_px), min(y2, self.height_px))
        if inside == (x1, y1, x2, y2):
            return _finish(*self._read_inside(inside, (width, height)))
        left, right = (round((x - x1) * width / (x2 - x1)) for x in inside[::2])
        top, bottom = (round((y - y1) * height / (y2 - y1)) for y in inside[1::2])
        pixels, valid = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
        if right > left and bottom > top:
            part, mask = _finish(*self._read_inside(inside, (right - left, bottom - top)))
            pixels[top:bottom, left:right] = part
            valid[top:bottom, left:right] = True if mask is None else mask
        return pixels, valid

    def close(self) -> None:
        """Let go of the file. Dropping the scene does so too."""
        self._raster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Scene({self.name!r}, {self.width_px} x {self.height_px} px, {self.modality})"

    def _reason_to_decline(self, patches: list[Patch], guessed: bool) -> str | None:
        if not any(patch.share for patch in patches):
            return f"There is nothing to see in {self.name}: every pixel is nodata."
        if guessed and is_blank(patches):
            return f"There is nothing to see in {self.name}: every pixel has the same value."
        if not self.recognition.sure:
            return (
                f"Cannot tell whether {self.name} is optical, SAR or infrared. "
                "Give --modality opt, sar or ir."
            )
        return None

    def _read_inside(self, window: Window, size_px: Size) -> tuple[Pixels, Mask | None]:
        """Grey or colour pixels of a window that lies within the image."""
        x1, y1, x2, y2 = window
        if size_px == (x2 - x1, y2 - y1):
            return self._render(window, size_px)
        reduction = min((x2 - x1) / size_px[0], (y2 - y1) / size_px[1])
        step = max(self.size_px) / _OVERVIEW_SIDE_PX
        if self._raster.has_overviews or step <= 1 or reduction < max(step, _OVERSAMPLING):
            return self._resample(
                window,
                size_px,
                2 if self._raster.has_overviews and reduction > 4 else _OVERSAMPLING,
            )
        pixels, valid = self._reduced_copy(max(step, _OVERSAMPLING))
        sx, sy = pixels.width / self.width_px, pixels.height / self.height_px
        box = (x1 * sx, y1 * sy, min(x2 * sx, pixels.width), min(y2 * sy, pixels.height))
        return (
            np.asarray(pixels.resize(size_px, Image.Resampling.BILINEAR, box)),
            np.asarray(valid.resize(size_px, Image.Resampling.NEAREST, box)),
        )

    def _reduced_copy(self, step: float) -> tuple[Image.Image, Image.Image]:
        """Made once, so that zooming out of a file without overviews reads it only once."""
        with self._overview_lock:
            if self._overview is None:
                size_px = math.ceil(self.width_px / step), math.ceil(self.height_px / step)
                pixels, valid = self._resample((0, 0, *self.size_px), size_px, 2)
                valid = np.ones(size_px[::-1], bool) if valid is None else valid
                self._overview = Image.fromarray(pixels), Image.fromarray(valid)
            return self._overview

    def _resample(
        self, window: Window, size_px: Size, oversampling: int
    ) -> tuple[Pixels, Mask | None]:
        """Stretch first and average after, as training does, a strip at a time."""
        (x1, y1, x2, y2), (width, height) = window, size_px
        read_width = min(x2 - x1, width * oversampling)
        read_height = min(y2 - y1, height * oversampling)
        count = min(math.ceil(read_width * read_height / _STRIP_PIXELS), height, y2 - y1)
        strips, masks = [], []
        for top, bottom in pairwise(np.linspace(0, height, count + 1).astype(int).tolist()):
            start, end = (y1 + row * (y2 - y1) / height for row in (top, bottom))
            first, last = math.floor(start), min(math.ceil(end), y2)
            rows = min(last - first, (bottom - top) * oversampling)
            pixels, valid = self._render((x1, first, x2, last), (read_width, rows))
            scale = rows / (last - first)
            box = (0, (start - first) * scale, read_width, min((end - first) * scale, rows))
            size = (width, bottom - top)
            strips.append(_resize(pixels, size, Image.Resampling.BILINEAR, box))
            masks.append(
                np.ones(size[::-1], bool)
                if valid is None
                else _resize(valid, size, Image.Resampling.NEAREST, box)
            )
        return np.concatenate(strips), np.concatenate(masks)

    def _render(self, window: Window, size_px: Size) -> tuple[Pixels, Mask | None]:
        patch = read_patch(self._raster, self.bands.indexes, window, size_px, self.nodata)
        return self.rendering(patch), patch.valid


def _resize(array: Values, size_px: Size, method: Image.Resampling, box: Box) -> Values:
    return np.asarray(Image.fromarray(array).resize(size_px, method, box))


def _finish(pixels: Pixels, valid: Mask | None) -> tuple[Pixels, Mask | None]:
    """Three channels in an array of the caller's own, and no mask if it would hide nothing."""
    pixels = np.stack([pixels] * 3, axis=-1) if pixels.ndim == 2 else np.array(pixels, order="C")
    return pixels, None if valid is None or valid.all() else valid
