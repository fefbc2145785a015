"""Cutting a scene into large windows with a thin overlap."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Box, Floats, Mask
from overfly.engines.dense import ALIGN_PX
from overfly.inference.scales import CLOSE, STEP

# All in the detector's pixels. A window is a core, with a margin where it has a neighbour.
CORE_PX = 1536
MARGIN_PX = 32
_CLOSE_CORE_PX = 512
# A box this near an edge may go on past it; a centre this near a core may belong to it.
_NEAR_PX = 6


class Window(NamedTuple):
    """A part of a scene that is read once, at the first of its scales, and scanned at each."""

    core_px: Box
    view_px: Box
    shrinks: tuple[float, ...]

    def owns(self, xyxy_px: Floats, shrink: float) -> Mask:
        """Whether each box is this window's to report. One on a seam belongs to both sides."""
        return boxes.contains(boxes.grown(self.core_px, _NEAR_PX * shrink), boxes.centres(xyxy_px))


def cut_windows(
    size_px: tuple[int, int], shrinks: Iterable[float], core_px: int = CORE_PX
) -> list[Window]:
    """Windows whose cores tile the scene at each scale, row by row as files are stored.

    Coarse ones take longest to read, so they come first and leave no core waiting at the end.
    """
    return [
        Window(core, clip_view(boxes.grown(core, MARGIN_PX * group[0]), size_px), group)
        for group in reversed(_read_together(shrinks))
        for top, bottom in pairwise(_seams(size_px[1], group[0], core_px))
        for left, right in pairwise(_seams(size_px[0], group[0], core_px))
        for core in [(left, top, right, bottom)]
    ]


def close_windows(window: Window, xy_px: Floats, size_px: tuple[int, int]) -> list[Window]:
    """The small, enlarged windows within a window that hold some of (n, 2) points."""
    side_px = _CLOSE_CORE_PX * CLOSE
    origin, end = np.reshape(window.core_px, (2, 2))
    corners = (
        np.unique((xy_px.clip(origin, end - 1) - origin) // side_px, axis=0) * side_px + origin
    )
    cores = [clip_view(np.r_[xy, np.minimum(xy + side_px, end)], size_px) for xy in corners]
    return [
        Window(core, clip_view(boxes.grown(core, MARGIN_PX * CLOSE), size_px), (CLOSE,))
        for core in cores
    ]


def clip_view(xyxy_px: Floats, size_px: tuple[int, int]) -> Box:
    """A box in whole pixels, inside the scene."""
    x1, y1, x2, y2 = xyxy_px.round().clip(0, size_px * 2).astype(int).tolist()
    return x1, y1, x2, y2


def cut_sides(xyxy_px: Floats, view_px: Box, size_px: tuple[int, int], shrink: float) -> Mask:
    """(n, 4): which sides of each box lie on an edge of the view that the scene goes on past."""
    inner = np.not_equal(view_px, (0, 0, *size_px))
    return inner & (np.abs(xyxy_px - view_px) < _NEAR_PX * shrink)


def _read_together(shrinks: Iterable[float]) -> list[tuple[float, ...]]:
    """Group scales, so that a coarser one reuses the pixels of a finer instead of the file."""
    groups: list[tuple[float, ...]] = []
    for shrink in sorted(shrinks):
        if groups and shrink <= groups[-1][0] * STEP:
            groups[-1] += (shrink,)
        else:
            groups.append((shrink,))
    return groups


def _seams(side_px: int, shrink: float, core_px: int) -> list[int]:
    """Even steps on the detector's own grid, so that a seam does not shift what lies past it."""
    count = math.ceil(side_px / (core_px * shrink))
    unit_px = round(ALIGN_PX * shrink)
    return [round(side_px * step / count / unit_px) * unit_px for step in range(count)] + [side_px]
