"""Boxes as a client sends them back, and the files that are made of them."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import numpy as np
from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field

from overfly.core import boxes
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.exports import vectors
from overfly.exports.layer import Layer
from overfly.exports.preview import write_preview
from overfly.flight.plan import FlightPlan
from overfly.imagery.scene import Scene
from overfly.server.orders import Box

BoxFormat = Literal["geojson", "gpkg", "kml", "csv", "json", "png"]
FlightFormat = Literal["plan", "waypoints", "geojson", "kml", "png"]


class Row(BaseModel):
    """One object. An image with a place adds `lonlat`, `length_m` and `width_m`."""

    model_config = ConfigDict(extra="allow", str_strip_whitespace=True, str_to_lower=True)

    label: str = Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")
    score: float = Field(1.0, ge=0, le=1)
    xyxy_px: Box
    inland: bool = False


class Boxes(BaseModel):
    """The objects of one image."""

    boxes: list[Row] = Field(max_length=500_000)

    def on(self, scene: Scene) -> Detections:
        """The same, cut to the image and placed on the ground."""
        rows = self.boxes
        xyxy_px = np.reshape([row.xyxy_px for row in rows], (-1, 4)).clip(0, scene.size_px * 2)
        for index in np.flatnonzero((boxes.sizes(xyxy_px) <= 0).any(axis=1)):
            raise InputError(f"Box {index + 1} is empty, or outside the image. Give x1,y1,x2,y2.")
        labels = np.array([row.label for row in rows], str)
        inland = np.array([row.inland for row in rows], bool)
        scores = np.array([row.score for row in rows], float)
        return Detections(xyxy_px, labels, scores, scene.place, inland)


def boxes_file(scene: Scene, found: Detections, kind: BoxFormat, scratch: Path) -> Response:
    """Detections as a download. `json` is COCO, which `overfly finetune` reads."""

    def write(path: Path) -> None:
        if kind == "png":
            return write_preview(path, scene, found)
        return vectors.write(path, [Layer.of(scene, found)])

    return _download(scene, f"objects.{kind}", write, scratch)


def flight_file(plan: FlightPlan, kind: FlightFormat, scratch: Path) -> Response:
    """A flight as a download."""
    write = plan.write_preview if kind == "png" else plan.write
    return _download(plan.scene, f"flight.{kind}", write, scratch)


def _download(scene: Scene, name: str, write: Callable[[Path], None], scratch: Path) -> Response:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        write(Path(folder, name))
        content = Path(folder, name).read_bytes()
    offered = quote(f"{Path(scene.name).stem}-{name}", safe="", errors="replace")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{offered}"}
    return Response(content, headers=headers, media_type="application/octet-stream")
