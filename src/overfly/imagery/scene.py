"""One image of any size, as the models see it."""

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from overfly.core.arrays import Box
from overfly.core.modality import Modality, parse_modality
from overfly.imagery.bands import BandChoice, choose_bands, split_choice
from overfly.imagery.clues import says_decibels
from overfly.imagery.places import ground_resolution_m
from overfly.imagery.raster import Raster, Size, Window
from overfly.imagery.recognition import Recognition, recognise
from overfly.imagery.rendering import Rendering
from overfly.imagery.resampling import Resampler, View
from overfly.imagery.sampling import Patch, is_blank, read_patch, sample_scene
from overfly.imagery.sources import Source, is_url, open_raster


class Scene:
    """Pixels by window, after one stretch, with their modality and place. Safe across threads.

    `place` is None if the file does not say where it lies. `declined` is None, or the reason to
    answer nothing about the image: it is empty, or `modality` is no more than a guess.
    """

    def __init__(
        self,
        raster: Raster,
        modality: Modality | None = None,
        bands: BandChoice | None = None,
        path: Path | None = None,
    ) -> None:
        header = raster.header
        self.header, self.name, self.path = header, header.name, path
        self.width_px, self.height_px = header.width_px, header.height_px
        self.place = raster.place
        self.bands = choose_bands(header, bands)
        patches, self.nodata = sample_scene(raster, self.bands.indexes)
        self.recognition = (
            Recognition(modality, "as given")
            if modality
            else recognise(header, self.bands, patches)
        )
        self.modality = self.recognition.modality
        self.rendering = Rendering.fit(patches, self.modality, says_decibels(header, self.bands))
        self.declined = self._reason_to_decline(patches, guessed=modality is None)
        self._raster, self._resampler = raster, Resampler(raster)

    @classmethod
    def open(
        cls,
        source: "Source | Scene",
        modality: str | None = None,
        bands: BandChoice | None = None,
        name: str | None = None,
    ) -> "Scene":
        """Open a path, URL, array or PIL image. An open scene is kept, unless asked to differ.

        `bands` is one band or three, by number from 1 or by name: "4,3,2", "VH". `name` stands
        for the file's own.
        """
        given = None if modality is None else parse_modality(modality)
        if isinstance(source, Scene):
            if bands is None and (not given or (given == source.modality and not source.declined)):
                return source
            return cls(source._raster, given, bands or source.bands.indexes, source.path)
        polarisation = next((b for b in split_choice(bands or []) if not b.isdigit()), None)
        raster = open_raster(source, name, polarisation)
        if isinstance(source, str | os.PathLike) and not is_url(source):
            return cls(raster, given, bands, Path(source))
        return cls(raster, given, bands)

    @property
    def size_px(self) -> Size:
        """Width and height."""
        return self.width_px, self.height_px

    @cached_property
    def resolution_m(self) -> float | None:
        """The ground size of a pixel at the centre; None without a place."""
        return ground_resolution_m(self.place, self.size_px) if self.place else None

    def read(self, xyxy_px: Box | None = None, size_px: Size | None = None) -> View:
        """(height, width, 3) pixels of a box, and where they are data: None if everywhere.

        The box, by default the whole image, is rounded to whole pixels and may reach outside.
        `size_px` is the (width, height) to resample it to. Nodata is black.
        """
        box = (0, 0, *self.size_px) if xyxy_px is None else xyxy_px
        x1, y1, x2, y2 = (round(float(edge)) for edge in box)
        x2, y2 = max(x2, x1 + 1), max(y2, y1 + 1)
        width, height = (x2 - x1, y2 - y1) if size_px is None else map(int, size_px)
        inside = (max(x1, 0), max(y1, 0), min(x2, self.width_px), min(y2, self.height_px))
        if inside == (x1, y1, x2, y2):
            return self._read_inside(inside, (width, height))
        left, right = (round((x - x1) * width / (x2 - x1)) for x in inside[::2])
        top, bottom = (round((y - y1) * height / (y2 - y1)) for y in inside[1::2])
        pixels, valid = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
        if right > left and bottom > top:
            part, mask = self._read_inside(inside, (right - left, bottom - top))
            pixels[top:bottom, left:right] = part
            valid[top:bottom, left:right] = True if mask is None else mask
        return pixels, valid

    def close(self) -> None:
        """Let go of the file. Dropping the scene does so too."""
        self._raster.close()

    def __enter__(self) -> "Scene":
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

    def _read_inside(self, window: Window, size_px: Size) -> View:
        pixels, valid = self._resampler.read(self._render, window, size_px)
        # Either way a new array, which the caller may write to.
        pixels = np.stack([pixels] * 3, axis=-1) if pixels.ndim == 2 else pixels.copy()
        return pixels, None if valid is None or valid.all() else valid

    def _render(self, window: Window, size_px: Size) -> View:
        patch = read_patch(self._raster, self.bands.indexes, window, size_px, self.nodata)
        return self.rendering(patch), patch.valid
