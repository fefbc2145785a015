"""Scored boxes on one image."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from overfly.core.arrays import Floats, Ints, Mask
from overfly.core.place import Place


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, one row per object. Finding nothing is an ordinary value."""

    xyxy_px: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    labels: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    place: Place | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Mask | Ints | list[int] | slice) -> Self:
        return replace(
            self, xyxy_px=self.xyxy_px[rows], labels=self.labels[rows], scores=self.scores[rows]
        )

    def to_json(self) -> list[dict[str, Any]]:
        """The `detections` list of `--json`."""
        return [
            {"label": str(label), "score": round(float(score), 4), "xyxy_px": box.round(1).tolist()}
            for label, score, box in zip(self.labels, self.scores, self.xyxy_px, strict=True)
        ]
