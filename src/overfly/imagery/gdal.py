"""Rasters read by window through GDAL, which is allowed to open nothing but the image."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from overfly.core.arrays import Mask, Pixels
from overfly.core.errors import InputError
from overfly.imagery.georeferencing import read_place
from overfly.imagery.pictures import xmp_fields
from overfly.imagery.raster import Header, Raster, Size, Values, Window

# None of these formats can name another file or a URL for its pixels.
DRIVERS = ("GTiff", "JP2OpenJPEG", "NITF", "PNG", "JPEG", "WEBP", "BMP")
# GDAL opens these side-car files with any driver at all, so they are vetted first.
_RASTER_SIDECARS = (".ovr", ".OVR", ".msk", ".MSK", ".r1", ".r2", ".r3", ".r4", ".r5")
_MAX_BLOCK_BYTES = 2**31
_CACHE_BYTES = (2**27, 2**30)
_CACHED_ROWS = 2560

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio|overfly")
# GDAL's own default is a twentieth of the machine's memory.
if "GDAL_CACHEMAX" not in os.environ:
    set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES[0])


class GdalRaster(Raster):
    """One open dataset. Threads take turns on it, and so share its cache of decoded blocks."""

    def __init__(self, location: Path | str, name: str, tags: dict[str, str] | None = None) -> None:
        """`location` is a local file, or a URL or archive member, whose side-cars are ignored."""
        self._name, self._location, self._lock = name, location, threading.Lock()
        with self._reading():
            self._dataset = dataset = _open_vetted(location, name, DRIVERS)
            self.header = _read_header(dataset, name, tags or {})
            _make_room(dataset, self.header)
            self.place = read_place(dataset, self.header, location)
            self.has_overviews = bool(dataset.overviews(1))
            self.costly_seeks = dataset.driver == "JP2OpenJPEG"

    def read(self, bands: tuple[int, ...], window: Window, size_px: Size) -> Values:
        values = np.empty((size_px[1], size_px[0], len(bands)), self.header.dtype)
        with self._reading():
            self._dataset.read(list(bands), out=values.transpose(2, 0, 1), window=_ranges(window))
        return values

    def read_mask(self, window: Window, size_px: Size) -> Mask | None:
        if not self.header.masked:
            return super().read_mask(window, size_px)
        with self._reading():
            return self._dataset.read_masks(1, window=_ranges(window), out_shape=size_px[::-1]) != 0

    def close(self) -> None:
        with self._lock:
            self._dataset.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        options = {
            # Neither lists the folder. The first looks for each side-car by name.
            "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"
            if isinstance(self._location, Path)
            else "EMPTY_DIR",
            # The fast path does not notice a truncated file.
            "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
        }
        try:
            with self._lock, rasterio.Env(**options):
                yield
        except (RasterioError, CPLE_BaseError) as error:
            reason = str(error.__cause__ or error).replace(str(self._location), self._name)
            raise InputError(
                f"{self._name} is truncated, damaged or out of reach ({reason.strip('. ')}). "
                "Copy or export it again."
            ) from error


def _open_vetted(location: Path | str, name: str, drivers: tuple[str, ...]) -> DatasetReader:
    """Open an image, having made sure that its overviews and masks are plain TIFF files."""
    if isinstance(location, Path):
        sidecars = [Path(f"{location}{suffix}") for suffix in _RASTER_SIDECARS]
        if location.suffix.lower() == ".r0":
            sidecars += [Path(f"{str(location)[:-1]}{level}") for level in range(1, 6)]
        for sidecar in filter(os.path.exists, sidecars):
            try:
                _open_vetted(sidecar, sidecar.name, ("GTiff",)).close()
            except RasterioError as error:
                raise InputError(
                    f"{sidecar.name}, beside {name}, is not a TIFF file. Move it away."
                ) from error
    dataset = DatasetReader(str(location), driver=list(drivers))
    if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
        dataset.close()
        raise InputError(
            f"{name} names another file for its overviews, which Overfly does not follow. "
            "Remove OVERVIEW_FILE from its metadata or its .aux.xml file."
        )
    return dataset


def _read_header(dataset: Any, name: str, tags: dict[str, str]) -> Header:
    stored = dataset.dtypes[0] if dataset.count else "uint8"
    colours = tuple(colour.name for colour in dataset.colorinterp)
    tags = dataset.tags() | xmp_fields(dataset.tags(ns="xml:XMP").get("xml:XMP", "")) | tags
    if dataset.count:
        tags |= dataset.tags(1)
        unit = dataset.units[0] or tags.get("units")
        tags |= {"UNITS": unit} if unit else {}
    return Header(
        name=name,
        format=dataset.driver,
        width_px=dataset.width,
        height_px=dataset.height,
        dtype=np.dtype("complex64" if stored == "complex_int16" else stored),
        colours=colours,
        band_names=tuple(text or "" for text in dataset.descriptions),
        nodata=dataset.nodata,
        masked=dataset.mask_flag_enums[:1] == ([MaskFlags.per_dataset],),
        palette=_read_palette(dataset) if colours[:1] == ("palette",) else None,
        tags=tags,
    )


def _read_palette(dataset: Any) -> Pixels:
    """One RGBA row for each value that the band can hold."""
    entries = dataset.colormap(1)
    palette = np.zeros((256 if dataset.dtypes[0] == "uint8" else 65536, 4), np.uint8)
    palette[list(entries)] = list(entries.values())
    return palette


def _make_room(dataset: Any, header: Header) -> None:
    """Let the cache hold a whole row of windows, or a striped file is decoded once per window."""
    block_height, block_width = dataset.block_shapes[0]
    pixel_bytes = header.dtype.itemsize * dataset.count
    if block_height * block_width * pixel_bytes > _MAX_BLOCK_BYTES:
        raise InputError(
            f"{header.name} is stored in blocks of over 2 GiB, which cannot be read in parts. "
            "Rewrite it with `gdal_translate -co TILED=YES`."
        )
    wanted = min(header.width_px * pixel_bytes * (_CACHED_ROWS + block_height), _CACHE_BYTES[1])
    if "GDAL_CACHEMAX" not in os.environ and wanted > get_gdal_config("GDAL_CACHEMAX"):
        set_gdal_config("GDAL_CACHEMAX", wanted)


def _ranges(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    x1, y1, x2, y2 = window
    return (y1, y2), (x1, x2)
