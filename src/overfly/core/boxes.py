"""Arithmetic on (n, 4) arrays of x1, y1, x2, y2."""

import numpy as np

from overfly.core.arrays import Box, Floats, Mask


def areas(xyxy: Floats) -> Floats:
    """Area of each box."""
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def centres(xyxy: Floats) -> Floats:
    """Centre of each box."""
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def intersections(a: Floats, b: Floats) -> Floats:
    """Shared area of boxes, broadcast against each other."""
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return np.prod(np.maximum(sides, 0), axis=-1)


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union, broadcast: pass `a[:, None]` for every pair."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-12)


def sizes(xyxy: Floats) -> Floats:
    """Width and height of each box."""
    return xyxy[..., 2:] - xyxy[..., :2]


def corners(xyxy: Floats) -> Floats:
    """(n, 4, 2) corners, clockwise in the image from the top left."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def grown(xyxy: Floats | Box, margin: Floats | float) -> Floats:
    """Boxes with each side moved out by a margin, or by one margin per side."""
    return np.asarray(xyxy) + np.array([-1, -1, 1, 1]) * margin


def contains(xyxy: Floats | Box, xy: Floats) -> Mask:
    """Whether one box holds each of (n, 2) points."""
    return np.asarray(((xy >= xyxy[:2]) & (xy <= xyxy[2:])).all(axis=-1))
