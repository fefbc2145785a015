"""The detector's raw output, and the interface of the engines that give it."""

from typing import NamedTuple, Protocol

from overfly.core.arrays import Floats, Ints, Pixels
from overfly.core.modality import Modality

STRIDE_PX = 4
# Each side of a window must be a multiple of this.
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
