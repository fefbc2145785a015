"""Scored boxes on one image."""

import base64
import html
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from overfly.core import boxes
from overfly.core.arrays import Floats, Ints, Mask
from overfly.core.geodesy import distance_m
from overfly.core.geojson import DECIMALS, feature, polygon
from overfly.core.place import Place

_NOTEBOOK_ROWS = 20


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays, one row per object. Finding nothing is an ordinary value.

    Whatever is on the ground (`lonlat`, `length_m`, ...) is NaN for an object with no place.
    """

    xyxy_px: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    labels: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    place: Place | None = None
    # Ships far from the sea. None where that was not checked.
    inland: Mask | None = None
    # Draws boxes on their image, as a JPEG.
    draw: "Callable[[Detections], bytes] | None" = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Mask | Ints | list[int] | slice | int) -> Self:
        if isinstance(rows, int | np.integer):
            rows = [rows]
        return replace(
            self,
            xyxy_px=self.xyxy_px[rows],
            labels=self.labels[rows],
            scores=self.scores[rows],
            inland=None if self.inland is None else self.inland[rows],
        )

    @property
    def counted(self) -> Self:
        """The objects that a count includes: all but the ships far inland."""
        return self if self.inland is None else self[~self.inland]

    @property
    def counts(self) -> dict[str, int]:
        """How many of each label are counted, commonest first."""
        return dict(Counter(self.counted.labels.tolist()).most_common())

    @property
    def centres_px(self) -> Floats:
        """(n, 2) box centres."""
        return boxes.centres(self.xyxy_px)

    @cached_property
    def lonlat(self) -> Floats:
        """(n, 2) box centres in WGS 84 degrees."""
        return self._to_lonlat(self.centres_px)

    @cached_property
    def corners_lonlat(self) -> Floats:
        """(n, 4, 2) box corners, clockwise in the image from the top left."""
        return self._to_lonlat(boxes.corners(self.xyxy_px))

    @property
    def length_m(self) -> Floats:
        """The longer side of each box, on the ground."""
        return self._sides_m.max(axis=1)

    @property
    def width_m(self) -> Floats:
        """The shorter side of each box, on the ground."""
        return self._sides_m.min(axis=1)

    @cached_property
    def uncertainty_m(self) -> Floats:
        """How far off each centre may be. NaN on a georeferenced raster."""
        known = self.place.uncertainty_m(self.centres_px) if self.place and len(self) else None
        return np.full(len(self), np.nan) if known is None else known

    def to_json(self) -> list[dict[str, Any]]:
        """The `detections` list of `--json`. What is not known is left out."""
        rows: list[dict[str, Any]] = [
            {"label": label, "score": score, "xyxy_px": box}
            for label, score, box in zip(
                self.labels.tolist(), _round(self.scores, 4), _round(self.xyxy_px, 1), strict=True
            )
        ]
        decimals = {"lonlat": DECIMALS, "length_m": 2, "width_m": 2, "uncertainty_m": 1}
        for name in decimals if self.place and rows else ():
            values = getattr(self, name)
            known = np.isfinite(values).reshape(len(self), -1).all(axis=1)
            for row, value, keep in zip(rows, _round(values, decimals[name]), known, strict=True):
                if keep:
                    row[name] = value
        for index in np.flatnonzero(self.inland) if self.inland is not None else ():
            rows[index]["inland"] = True
        return rows

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        features = map(feature, map(polygon, self.corners_lonlat.tolist()), self.to_json())
        return {"type": "FeatureCollection", "features": list(features)}

    def _repr_html_(self) -> str:
        rows = self[:_NOTEBOOK_ROWS].to_json()
        names = list(dict.fromkeys(name for row in rows for name in row))
        table = "".join(
            "<tr>" + "".join(f"<td>{html.escape(str(cell))}</td>" for cell in cells) + "</tr>"
            for cells in [names, *([row.get(name, "") for name in names] for row in rows)]
        )
        picture = ""
        if self.draw:
            jpeg = base64.b64encode(self.draw(self)).decode()
            picture = f'<img alt="Detections" src="data:image/jpeg;base64,{jpeg}">'
        shown = f", the first {len(rows)} listed" if len(rows) < len(self) else ""
        return f"<div>{picture}<p>Detections: {len(self)}{shown}</p><table>{table}</table></div>"

    def _to_lonlat(self, xy_px: Floats) -> Floats:
        if self.place is None or not len(self):
            return np.full(xy_px.shape, np.nan)
        return self.place.to_lonlat(xy_px.reshape(-1, 2).astype(float)).reshape(xy_px.shape)

    @cached_property
    def _sides_m(self) -> Floats:
        corners = self.corners_lonlat
        edges_m = distance_m(corners, np.roll(corners, 1, axis=1))
        return (edges_m[:, :2] + edges_m[:, 2:]) / 2


def _round(values: Floats, decimals: int) -> list[Any]:
    return values.astype(float).round(decimals).tolist()
