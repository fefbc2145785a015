"""At which scales each class is looked for, and what is possible at a ground resolution.

A scale is a `shrink`: scene pixels per pixel given to the detector.
"""

import math
from typing import NamedTuple

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Mask
from overfly.core.config import Support
from overfly.core.detections import Detections
from overfly.imagery.scene import Scene

# From one scale of a class to its next. Each further scale costs a sixteenth of the last.
STEP = 4
# One scale finds objects up to this many times the largest size learnt.
REACH = 2
# The shrink at which a class is looked at closely, in a scene coarser than it was learnt at.
CLOSE = 0.5
# How much finer than the finest resolution learnt is near enough.
_NEAR = 1.25
# How far outside its class's lengths a box may be.
_LEEWAY = 1.5
# Training shrinks images by up to this much, so nothing coarser has been seen.
_COARSER = 3.0
# A drone's height is above take-off, not above the ground in view.
_HEIGHT_DOUBT = 2.0


class Resolution(NamedTuple):
    """Ground metres per pixel over a scene, and the factor by which they may be wrong."""

    finest_m: float
    coarsest_m: float
    doubt: float = 1.0


def resolution_of(scene: Scene) -> Resolution | None:
    """One figure for a raster; for a photo, the range from its near edge to its far one."""
    if scene.resolution_m is None:
        return None
    if scene.place is None or scene.place.uncertainty_m(np.zeros((1, 2))) is None:
        return Resolution(scene.resolution_m, scene.resolution_m)
    xy_px = np.mgrid[:3, :3].reshape(2, -1).T / 2 * (scene.width_px, scene.height_px)
    probes = Detections(np.hstack([xy_px, xy_px + 1]), np.full(9, ""), np.ones(9), scene.place)
    # Across the line of sight, where a standing object is not stretched.
    across_m = np.append(np.nan_to_num(probes.width_m, nan=np.inf), scene.resolution_m)
    return Resolution(float(across_m.min()), float(across_m.max()), _HEIGHT_DOUBT)


def coarsest_m(support: Support) -> float:
    """The ground resolution past which a class cannot be seen."""
    if support.coarsest_m:
        return support.coarsest_m
    learnt_m = support.resolution_m[1] if support.resolution_m else math.inf
    if support.length_m:
        learnt_m = min(learnt_m, support.length_m[1] / support.size_px[0])
    return learnt_m * _COARSER


def visible(supports: dict[str, Support], resolution: Resolution | None) -> dict[str, Support]:
    """The classes that are large enough to find in some part of a scene."""
    finest_m = resolution.finest_m if resolution else 0
    return {label: entry for label, entry in supports.items() if finest_m <= coarsest_m(entry)}


def needs_close_look(support: Support, resolution: Resolution | None) -> bool:
    """Whether some of a scene is coarser than a class was learnt at, rounding apart."""
    return resolution is not None and resolution.coarsest_m > 1.05 * coarsest_m(support) / _COARSER


def shrinks_for(
    support: Support, resolution: Resolution | None, size_px: tuple[int, int]
) -> list[float]:
    """The scales that bring every size of a class near those it was learnt at, finest first."""
    smallest_px, largest_px = support.size_px
    if resolution is None or not (support.resolution_m or support.length_m):
        first, longest_px = 1.0, largest_px * STEP
    else:
        learnt_m = support.resolution_m or (0.0, math.inf)
        shortest_m, longest_m = support.length_m or (0.0, largest_px * learnt_m[1])
        finest_m = max(learnt_m[0], shortest_m / smallest_px / STEP)
        scene_m = resolution.coarsest_m * resolution.doubt
        first = _shrink_into(finest_m / scene_m, coarsest_m(support) / _COARSER / scene_m)
        longest_px = longest_m * resolution.doubt / resolution.finest_m
    longest_px = min(longest_px, max(size_px))
    shrinks = [first]
    while longest_px / shrinks[-1] > largest_px * REACH:
        if resolution and resolution.finest_m * shrinks[-1] * STEP > coarsest_m(support):
            break
        shrinks.append(shrinks[-1] * STEP)
    return shrinks


def _shrink_into(least: float, most: float) -> float:
    """The finest shrink in a range: a power of `STEP`, which classes then share, or else of 2."""
    finest = 2.0 ** math.ceil(math.log2(max(least / _NEAR, 1)))
    shared = float(STEP ** math.ceil(math.log2(finest) / math.log2(STEP)))
    return shared if shared <= most else finest


def is_possible(found: Detections, supports: dict[str, Support], scene: Scene) -> Mask:
    """Whether each box has a length that its class can have. Unknown lengths pass."""
    possible = np.ones(len(found), bool)
    resolution = resolution_of(scene)
    if resolution is None or not len(found):
        return possible
    size_px = boxes.sizes(found.xyxy_px).max(axis=1)
    if found.place is None:
        least_m = most_m = size_px * resolution.finest_m
    else:
        # An oblique view stretches a box along the ground, but not across it.
        least_m, most_m = found.width_m if resolution.doubt > 1 else found.length_m, found.length_m
    # Blur and radar sidelobes add pixels at both ends.
    least_m = least_m * np.maximum(size_px - 6, 0) / np.maximum(size_px, 1)
    slack = _LEEWAY * resolution.doubt
    for label, support in supports.items():
        if support.length_m:
            shortest_m, longest_m = support.length_m
            wrong = (most_m < shortest_m / slack) | (least_m > longest_m * slack)
            possible &= ~(wrong & (found.labels == label))
    return possible
