"""The rules that name how two boxes lie, and where a region is. Training and truth use them."""

import numpy as np
from numpy.typing import ArrayLike

from overfly.core import boxes
from overfly.core.arrays import Floats, Mask

# Each fits "the ship is ... the harbor".
RELATIONS = ("inside", "around", "next to", "above", "below", "left of", "right of")
# Boxes this close may have a relation that only the picture shows, such as "parked on".
IN_CONTACT = RELATIONS[:3]
# By rows of thirds.
NINE_DIRECTIONS = (
    ("upper left", "upper", "upper right"),
    ("left", "center", "right"),
    ("lower left", "lower", "lower right"),
)
# The share of a box that must lie in another for it to be inside.
_INSIDE = 0.8
# Boxes are next to each other when the gap is under this share of the smaller one's length.
_NEXT_TO = 0.5


def relation_of(subject_xyxy_px: ArrayLike, object_xyxy_px: ArrayLike) -> str:
    """How the subject lies to the object, as the image shows them."""
    pair = np.array([subject_xyxy_px, object_xyxy_px], float)
    areas = boxes.areas(pair)
    if boxes.intersections(*pair) > _INSIDE * areas.min():
        return "inside" if areas[0] <= areas[1] else "around"
    gap = np.linalg.norm(np.maximum(pair[:, :2].max(axis=0) - pair[:, 2:].min(axis=0), 0))
    if gap < _NEXT_TO * boxes.sizes(pair).max(axis=1).min():
        return "next to"
    right, down = np.subtract(*boxes.centres(pair))
    if abs(right) > abs(down):
        return "right of" if right > 0 else "left of"
    return "below" if down > 0 else "above"


def relations_among(xyxy_px: Floats) -> list[tuple[int, str, int]]:
    """Each box with its nearest neighbour, each pair once, the one further left as subject."""
    import shapely

    centres_px = boxes.centres(np.reshape(xyxy_px, (-1, 4)))
    points = shapely.points(centres_px)
    nearest = shapely.STRtree(points).query_nearest(points, exclusive=True, all_matches=False)
    pairs = {
        tuple(sorted(pair, key=lambda row: tuple(centres_px[row]))) for pair in nearest.T.tolist()
    }
    return [(i, relation_of(xyxy_px[i], xyxy_px[j]), j) for i, j in sorted(pairs)]


def direction_of(xyxy_px: ArrayLike, size_px: tuple[float, float]) -> str:
    """Which ninth of the image holds a box's centre."""
    thirds = boxes.centres(np.asarray(xyxy_px, float)) / size_px * 3
    column, row = thirds.astype(int).clip(0, 2)
    return NINE_DIRECTIONS[row][column]


def rows_within(xyxy_px: Floats, region_xyxy_px: ArrayLike) -> Mask:
    """Which boxes have their centre in a region."""
    low, high = np.sort(np.reshape(region_xyxy_px, (2, 2)), axis=0)
    centres_px = boxes.centres(xyxy_px)
    return ((centres_px >= low) & (centres_px <= high)).all(axis=1)


def where_words(xyxy_px: Floats, size_px: tuple[float, float]) -> str:
    """Where boxes lie, to end a sentence: `in the upper left`, `across the image`."""
    thirds = (boxes.centres(xyxy_px) / size_px * 3).astype(int).clip(0, 2)
    column, row = (np.bincount(axis, minlength=3) for axis in thirds.T)
    mostly = [counts.max() >= 0.8 * len(thirds) for counts in (column, row)]
    if all(mostly) and (row.argmax() != 1 or column.argmax() == 1):
        direction = NINE_DIRECTIONS[row.argmax()][column.argmax()]
        return f"in the {direction}" + " part" * (direction in ("upper", "lower"))
    if mostly[0] and column.argmax() != 1:
        return f"on the {NINE_DIRECTIONS[1][column.argmax()]} side"
    if mostly[1] and row.argmax() != 1:
        return f"in the {NINE_DIRECTIONS[row.argmax()][1]} part"
    return "across the image"
