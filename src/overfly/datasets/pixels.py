"""The pixels of a record or a view, as `Scene` gives them, without GDAL for plain pictures."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from overfly.core.arrays import Pixels
from overfly.core.files import atomic_path
from overfly.core.modality import Modality
from overfly.datasets.readers.entry import reading
from overfly.datasets.sample import View
from overfly.imagery.radiometry import Stretch

# A PNG text key on pictures that have had their stretch already.
_STRETCHED = "overfly:stretched"
_PLAIN_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".webp")


def is_plain(path: Path) -> bool:
    """Whether this is upright 8-bit grey or RGB, which needs no choice of bands, mask or range."""
    if path.suffix.lower() not in _PLAIN_SUFFIXES:
        return False
    with reading(path, "an image"), Image.open(path) as image:
        # Pillow opens 16-bit colour PNGs as RGB, and drops their low bytes.
        deep = any("16" in str(tile.args) for tile in image.tile if image.format == "PNG")
        upright = image.format == "PNG" or image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return image.mode in ("L", "RGB") and upright and not deep


def read_pixels(path: Path, modality: Modality) -> Pixels:
    """A whole image as (height, width, 3), after the stretch."""
    if not is_plain(path):
        from overfly.imagery.scene import Scene

        return Scene.open(path, modality).read()[0]
    with reading(path, "an image"), Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB"))
        if modality != "sar" or _STRETCHED in image.info:
            return pixels
    return Stretch.fit(pixels[..., 0].ravel(), modality)(pixels)


def view_pixels(view: View, whole: Pixels | None = None) -> Pixels:
    """What a view shows. Pass `whole`, from `read_pixels`, to decode an image once for many."""
    pixels = read_pixels(view.image, view.modality) if whole is None else whole
    if view.crop_xyxy_px:
        pixels = np.asarray(Image.fromarray(pixels).crop(view.crop_xyxy_px))
    return np.ascontiguousarray(np.rot90(np.fliplr(pixels) if view.turn > 3 else pixels, view.turn))


def render(path: Path, modality: Modality, target: Path) -> None:
    """Save any image that `Scene` reads as a plain one."""
    write_stretched(read_pixels(path, modality), target)


def write_stretched(pixels: Pixels, target: Path) -> None:
    """Save pixels as a PNG that `read_pixels` gives back unchanged."""
    text = PngImagePlugin.PngInfo()
    text.add_text(_STRETCHED, "yes")
    with atomic_path(target) as scratch:
        Image.fromarray(pixels).save(scratch, pnginfo=text, compress_level=1)
