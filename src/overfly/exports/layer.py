"""Results as plain data, which outlives its open image and can be sent or stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from overfly.core.detections import Detections
from overfly.core.geojson import Geometry, polygon
from overfly.imagery.scene import Scene

Row = dict[str, Any]
Feature = tuple[Geometry | None, Row]

_PARTS = {"xyxy_px": ("x1_px", "y1_px", "x2_px", "y2_px"), "lonlat": ("lon", "lat")}


@dataclass(frozen=True)
class Layer:
    """One image's detections: the rows of `--json`, and each box's corners on the ground."""

    image: str
    size_px: tuple[int, int]
    crs_wkt: str | None
    rows: list[Row]
    corners_lonlat: list[list[list[float]]]

    @classmethod
    def of(cls, scene: Scene, detections: Detections) -> Self:
        """The layer of a scene's detections."""
        return cls(
            scene.name,
            scene.size_px,
            scene.place.crs_wkt if scene.place else None,
            detections.to_json(),
            detections.corners_lonlat.tolist(),
        )

    def features(self) -> Iterator[Feature]:
        """Each box's polygon, if it has a place, and its attributes."""
        for row, corners in zip(self.rows, self.corners_lonlat, strict=True):
            yield polygon(corners), {"image": self.image} | row


def flatten(row: Row) -> Row:
    """One value per column, for the formats that are tables."""
    flat: Row = {}
    for name, value in row.items():
        flat |= zip(_PARTS[name], value, strict=True) if name in _PARTS else {name: value}
    return flat
