"""Changed and simulated pictures, for the exams of robustness and of false alarms."""

import math

import numpy as np
from PIL import Image, ImageOps

from overfly.core import boxes
from overfly.core.arrays import Box, Floats, Pixels
from overfly.datasets.pixels import is_plain, read_pixels
from overfly.datasets.record import Record
from overfly.evaluation.settings import Change

BLANKS = ("flat", "noise", "speckle", "cloud", "nodata edge")
_ZOOMS = {"half": 0.5, "double": 2.0}
_BLANK_PX = 512


def stored_picture(record: Record) -> Image.Image:
    """An image before its stretch, where it has 8 bits, so that a change comes first."""
    modality = "opt" if is_plain(record.image) else record.modality
    return Image.fromarray(read_pixels(record.image, modality))


def changed(picture: Image.Image, change: Change, angle_deg: float) -> Image.Image:
    """The picture after a change. Turning adds black corners and cuts nothing off."""
    if change in _ZOOMS:
        return ImageOps.scale(picture, _ZOOMS[change], Image.Resampling.BILINEAR)
    if change == "turned":
        return picture.rotate(angle_deg, Image.Resampling.BILINEAR, expand=True)
    return picture.convert("L") if change == "grey" else ImageOps.invert(picture)


def unchanged_boxes(
    xyxy_px: Floats, change: Change, angle_deg: float, size_px: Floats, changed_px: Floats
) -> Floats:
    """Boxes on a changed picture, brought back to the original. Turned ones keep their sides."""
    if change != "turned":
        return xyxy_px * np.tile(size_px / changed_px, 2)
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    centres_px = boxes.centres(xyxy_px)
    back_px = (centres_px - changed_px / 2) @ np.array([[cos, sin], [-sin, cos]]) + size_px / 2
    return xyxy_px + np.tile(back_px - centres_px, 2)


def squared(xyxy_px: Box) -> list[float]:
    """A square of the same centre and diagonal, which hardly changes when its object turns."""
    box = np.array(xyxy_px, float)
    half_px = np.hypot(*boxes.sizes(box)) / math.sqrt(8)
    return [*(boxes.centres(box) - half_px), *(boxes.centres(box) + half_px)]


def blank(kind: str, seed: int) -> Pixels:
    """A simulated picture of nothing."""
    rng = np.random.default_rng(seed)
    level, shape = rng.uniform(20, 200), (_BLANK_PX, _BLANK_PX)
    if kind == "flat":
        values = level + rng.normal(0, 1, shape)
    elif kind == "noise":
        values = rng.uniform(0, 255, shape)
    elif kind == "cloud":
        frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(_BLANK_PX)] * 2)) + 1 / _BLANK_PX
        field = np.fft.ifft2(np.fft.fft2(rng.normal(size=shape)) / frequency**1.7).real
        values = 150 + 60 * (field - field.mean()) / field.std()
    else:
        looks = rng.integers(1, 6)
        values = level / 2 * np.sqrt(rng.gamma(looks, 1 / looks, shape))
    if kind == "nodata edge":
        y, x = np.indices(shape) - _BLANK_PX / 2
        angle = rng.uniform(0, 2 * np.pi)
        values[x * np.cos(angle) + y * np.sin(angle) > rng.uniform(0, _BLANK_PX / 3)] = 0
    return values.clip(0, 255).astype(np.uint8)
