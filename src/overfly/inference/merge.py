"""One box per object, out of the peaks of every window and scale, in near-linear time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from overfly.core import boxes
from overfly.core.arrays import Floats, Ints, Mask

# Overlaps (IoU) past which two boxes are one object, with one label and with two.
_SAME_OBJECT = 0.5
_SAME_BOX = 0.7
# The share of a box that lies in another, past which it is a part of it.
_NESTED = 0.85
# A whole object displaces a part of it unless it scores less than this share of the part.
_WHOLE_SHARE = 0.8


class Candidates(NamedTuple):
    """Boxes in the scene's pixels, each with the scale at which it was seen."""

    xyxy_px: Floats
    scores: Floats
    class_ids: Ints
    shrinks: Floats

    def take(self, rows: Mask | Ints) -> "Candidates":
        """Some of the rows."""
        return Candidates(*(column[rows] for column in self))  # type: ignore[arg-type]

    def best_first(self) -> "Candidates":
        """In an order that does not depend on which window finished first."""
        return self.take(np.lexsort((self.class_ids, *self.xyxy_px.T, -self.scores)))


def join(parts: Iterable[Candidates]) -> Candidates:
    """All the rows of several parts."""
    nothing = Candidates(np.zeros((0, 4)), np.zeros(0), np.zeros(0, int), np.zeros(0))
    return Candidates(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def merge(found: Candidates, sure_scores: Floats, networks: NDArray[np.str_]) -> Candidates:
    """Drop doubles and parts; keep neighbours, however tightly they are packed. Best first.

    `sure_scores` and `networks` have one entry per class. A box past its sure score also
    displaces its own parts, and the same box under another label of its network.
    """
    found = found.best_first()
    if len(found.scores) < 2:
        return found
    shapes = shapely.box(*found.xyxy_px.T)
    pairs = shapely.STRtree(shapes).query(shapes)
    # Row numbers are ranks, so `better` is the one with the higher score.
    better, worse = pairs[:, pairs[0] < pairs[1]]
    a, b = found.take(better), found.take(worse)
    overlap = boxes.iou(a.xyxy_px, b.xyxy_px)
    same_class = a.class_ids == b.class_ids
    beats = same_class & ((overlap > _SAME_OBJECT) | _is_part(b, a))
    rivals = networks[a.class_ids] == networks[b.class_ids]
    beats |= rivals & (overlap > _SAME_BOX) & (a.scores >= sure_scores[a.class_ids])
    # A fine scale can be surer of one end of a large object than a coarse one is of the whole.
    whole = same_class & (b.shrinks > a.shrinks) & (b.scores >= sure_scores[b.class_ids])
    whole &= b.scores >= a.scores * _WHOLE_SHARE
    whole &= (overlap <= _SAME_OBJECT) & _is_part(a, b)
    keep = np.ones(len(shapes), bool)
    keep[better[whole]] = False
    order = np.argsort(better[beats], kind="stable")
    for winner, loser in np.column_stack([better, worse])[beats][order].tolist():
        if keep[winner]:
            keep[loser] = False
    return found.take(keep)


def _is_part(part: Candidates, whole: Candidates) -> Mask:
    """Inside the whole, and too large to be a boat that lies beside a slanting ship."""
    inside = boxes.intersections(part.xyxy_px, whole.xyxy_px) > _NESTED * boxes.areas(part.xyxy_px)
    part_px, whole_px = (boxes.sizes(found.xyxy_px).max(axis=1) for found in (part, whole))
    return inside & (part_px > whole_px / 3)
