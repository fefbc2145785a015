"""The detector's raw output, and the interface of the engines that give it."""

from typing import NamedTuple, Protocol

import numpy as np

from overfly.core.arrays import Floats, Ints, Pixels
from overfly.core.modality import Modality

STRIDE_PX = 4
# Windows are padded with black to a multiple of this.
ALIGN_PX = 32


class Peaks(NamedTuple):
    """Local maxima of the score maps, in the window's pixels, before duplicates are merged."""

    xyxy_px: Floats
    scores: Floats
    class_ids: Ints


class DetectorEngine(Protocol):
    """Runs the detector on one window."""

    def peaks(self, pixels: Pixels, modality: Modality, min_scores: Floats) -> Peaks:
        """Scan (height, width, 3) pixels. `min_scores` has one per class; over 1 masks it."""


def find_peaks(maps: Floats, class_id: int, min_score: float) -> Peaks:
    """Read one class from the output of `model.detector.Detector` for one window."""
    # Channel, then the row and column within a 2 x 2 group of cells, then the group's.
    cells = maps.reshape(-1, 2, 2, *maps.shape[1:])
    logits = cells[4 + class_id]
    score = np.clip(min_score, 1e-3, 1 - 1e-6)
    hits = np.flatnonzero(logits >= np.log(score / (1 - score)))
    sub_row, sub_column, row, column = np.unravel_index(hits, logits.shape)
    # Each hit's 3 x 3 neighbourhood, with the hit itself in the middle.
    near = np.arange(9)[:, None]
    rows = (2 * row + sub_row + near // 3 - 1).clip(0, 2 * logits.shape[2] - 1)
    columns = (2 * column + sub_column + near % 3 - 1).clip(0, 2 * logits.shape[3] - 1)
    around = logits[rows % 2, columns % 2, rows // 2, columns // 2]
    top = around[4] >= around.max(axis=0)
    rows, columns, around = rows[:, top], columns[:, top], around[:, top]
    reach_px = np.exp(cells[:4, rows % 2, columns % 2, rows // 2, columns // 2].clip(max=8))
    centres_px = (np.stack([columns, rows]) + 0.5) * STRIDE_PX
    xyxy_px = np.concatenate([centres_px - reach_px[:2], centres_px + reach_px[2:]])
    # Neighbours that are nearly as sure see the same object, and their mean box is steadier.
    votes = np.exp(2 * (around - around[4]))
    xyxy_px = (xyxy_px * votes).sum(axis=1) / votes.sum(axis=0)
    return Peaks(xyxy_px.T, 1 / (1 + np.exp(-around[4])), np.full(top.sum(), class_id))
