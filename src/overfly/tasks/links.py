"""Where objects lie relative to others. An object is never measured from itself."""

import numpy as np
import shapely

from overfly.core import boxes
from overfly.core.arrays import Floats, Mask
from overfly.core.detections import Detections
from overfly.tasks.ground import Ground
from overfly.tasks.query import COMPASS, DIRECTIONS, Link

# With no distance given, `near` is within this many lengths of a typical object.
_NEAR_LENGTHS = 3
_SIDE_WORDS = {"top": "above", "bottom": "below"}


def linked(xyxy_px: Floats, anchors_px: Floats, link: Link, ground: Ground) -> tuple[Mask, str]:
    """Which boxes have their centre where the link says, and the words to put before the anchor."""
    if link.how in ("in", "out"):
        inside = _reached(xyxy_px, anchors_px, 0, ground.in_pixels)
        return (inside, "within") if link.how == "in" else (~inside, "outside")
    if link.how in DIRECTIONS:
        middle_px = boxes.centres(anchors_px).mean(axis=0, keepdims=True)
        ahead = ground.toward(link.how, boxes.centres(xyxy_px)) > ground.toward(link.how, middle_px)
        words = f"{link.how} of" if link.how in COMPASS else f"to the {link.how} of"
        rows, words = np.all(ahead, axis=1), _SIDE_WORDS.get(link.how, words)
        if link.distance is None:
            return rows, words
        near, reach = _near(xyxy_px, anchors_px, link, ground)
        return rows & near, f"up to {reach} {words}"
    near, reach = _near(xyxy_px, anchors_px, link, ground)
    if link.how == "near":
        return near, f"within {reach} of"
    itself = len(anchors_px) == 1 and (xyxy_px == anchors_px).all(axis=1)
    return ~(near | itself), f"more than {reach} from"


def centre_distances(objects: Detections, anchors: Detections, ground: Ground) -> Floats:
    """From each object's centre to that of the nearest other anchor; NaN where there is none."""
    points = _points(objects.xyxy_px, ground)
    tree = shapely.STRtree(_points(anchors.xyxy_px, ground))
    (rows, _), found = tree.query_nearest(points, exclusive=True, return_distance=True)
    distances = np.full(len(objects), np.nan)
    distances[rows] = found
    return distances


def _near(xyxy_px: Floats, anchors_px: Floats, link: Link, ground: Ground) -> tuple[Mask, str]:
    if link.distance:
        metres = link.distance.metres
        frame = ground.in_pixels if metres is None else ground
        reach = metres or link.distance.value
        return _reached(xyxy_px, anchors_px, reach, frame), str(link.distance)
    lengths = ground.sides(xyxy_px if len(xyxy_px) else anchors_px)[:, 0]
    reach = _NEAR_LENGTHS * float(np.median(np.nan_to_num(lengths)))
    return _reached(xyxy_px, anchors_px, reach, ground), ground.say(reach)


def _reached(xyxy_px: Floats, anchors_px: Floats, reach: float, ground: Ground) -> Mask:
    """Whose centre is within reach of the box of some other anchor."""
    corners = ground.east_north(boxes.corners(anchors_px))
    placed = np.isfinite(corners).all(axis=(1, 2))
    tree = shapely.STRtree(shapely.convex_hull(shapely.multipoints(corners[placed])))
    points = _points(xyxy_px, ground)
    rows, columns = tree.query_nearest(points, max_distance=reach or 1e-9)
    itself = (xyxy_px[rows] == anchors_px[placed][columns]).all(axis=1)
    reached = np.isin(np.arange(len(points)), rows[~itself])
    for row in np.setdiff1d(rows[itself], rows[~itself]):
        reached[row] = len(tree.query(points[row], "dwithin", reach)) > 1
    return reached


def _points(xyxy_px: Floats, ground: Ground) -> np.ndarray:
    """Centres as shapely points; None where one has no place."""
    xy = ground.east_north(boxes.centres(xyxy_px))
    return np.where(np.isfinite(xy).all(axis=1), shapely.points(np.nan_to_num(xy)), np.array(None))
