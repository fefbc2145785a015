"""The paper's 0..999 scale, and boxes written on it."""

import re

import numpy as np
from numpy.typing import ArrayLike

from overfly.core.arrays import Floats, Ints
from overfly.dialect.tokens import wrap

SCALE = 999
# Width and height.
Size = tuple[float, float]

_BOX = re.compile(r"\[\s*(\d{1,4})\s*,\s*(\d{1,4})\s*,\s*(\d{1,4})\s*,\s*(\d{1,4})\s*\]")


def to_scale(xy_px: ArrayLike, size_px: Size) -> Ints:
    """Put points (..., 2) or boxes (..., 4) on the scale, clipped to the image."""
    values = np.asarray(xy_px, float)
    scaled = values / np.resize(size_px, values.shape[-1]) * SCALE
    return np.rint(scaled).clip(0, SCALE).astype(int)


def from_scale(scaled: ArrayLike, size_px: Size) -> Floats:
    """Bring points (..., 2) or boxes (..., 4) back to pixels."""
    values = np.asarray(scaled, float).clip(0, SCALE)
    return values / SCALE * np.resize(size_px, values.shape[-1])


def write_boxes(xyxy_px: ArrayLike, size_px: Size) -> str:
    """One box or several, as `<|det|>[[x1,y1,x2,y2],...]<|/det|>`."""
    rows = to_scale(np.reshape(xyxy_px, (-1, 4)), size_px).tolist()
    return wrap("det", str(rows).replace(" ", ""))


def read_boxes(text: str, size_px: Size) -> Floats:
    """Every whole box in a text, in pixels, with its corners in order."""
    corners = np.array(_BOX.findall(text), float).reshape(-1, 2, 2)
    return from_scale(np.sort(corners, axis=1).reshape(-1, 4), size_px)
