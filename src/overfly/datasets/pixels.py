"""The pixels of a record or a view, as `Scene` gives them, without GDAL for plain pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from overfly.core.arrays import Pixels
from overfly.core.files import atomic_path
from overfly.core.modality import Modality
from overfly.datasets.readers.entry import reading
from overfly.datasets.sample import View
from overfly.imagery.radiometry import Stretch
from overfly.imagery.scene import Scene

# A PNG text key on pictures that have had their stretch already.
_STRETCHED = "overfly:stretched"
_PLAIN_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".webp")


def is_plain(path: Path) -> bool:
    """Whether this is a small 8-bit picture, which needs neither GDAL nor a choice of bands."""
    if path.suffix.lower() not in _PLAIN_SUFFIXES:
        return False
    try:
        with reading(path, "an image"), Image.open(path) as image:
            # Pillow opens 16-bit colour as RGB.
            deep = any(";16" in str(tile.args) for tile in image.tile)
            return image.mode in ("L", "RGB") and not deep
    except Image.DecompressionBombError:
        return False


def open_scene(path: Path, modality: Modality) -> Scene:
    """Open a record's image. One that `write_stretched` saved is not stretched again."""
    scene = Scene.open(path, modality)
    if scene.header.format == "PNG" and scene.rendering.stretch.curve != "linear":
        with PngImagePlugin.PngImageFile(path) as image:
            if _STRETCHED in image.info:
                scene.rendering = replace(scene.rendering, stretch=Stretch("linear", 0, 255))
    return scene


def read_pixels(path: Path, modality: Modality) -> Pixels:
    """A whole image as (height, width, 3), after the stretch."""
    with open_scene(path, modality) as scene:
        return scene.read()[0]


def view_pixels(view: View, whole: Pixels | None = None) -> Pixels:
    """What a view shows. Pass `whole`, from `read_pixels`, to decode an image once for many."""
    pixels = read_pixels(view.image, view.modality) if whole is None else whole
    if view.crop_xyxy_px:
        pixels = np.asarray(Image.fromarray(pixels).crop(view.crop_xyxy_px))
    return np.ascontiguousarray(np.rot90(np.fliplr(pixels) if view.turn > 3 else pixels, view.turn))


def write_stretched(pixels: Pixels, target: Path) -> None:
    """Save pixels as a PNG that `read_pixels` gives back unchanged."""
    text = PngImagePlugin.PngInfo()
    text.add_text(_STRETCHED, "yes")
    with atomic_path(target) as scratch:
        Image.fromarray(pixels).save(scratch, pnginfo=text, compress_level=1)
