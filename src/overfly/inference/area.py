"""The part of a scene to search: a pixel box, polygons to keep to, and polygons to stay out of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import shapely
import shapely.affinity

from overfly.core import boxes
from overfly.core.arrays import Box, Mask
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.place import Place
from overfly.imagery.scene import Scene
from overfly.imagery.vectors import read_polygons


@dataclass(frozen=True)
class Area:
    """Polygons are in longitude and latitude. An object is where its centre is."""

    bbox_px: Box | None = None
    include: Sequence[shapely.Geometry] = ()
    exclude: Sequence[shapely.Geometry] = ()

    def __post_init__(self) -> None:
        if self.bbox_px and not (boxes.sizes(np.array(self.bbox_px)) > 0).all():
            raise InputError("The box is empty. Give X1,Y1,X2,Y2 with X1 < X2 and Y1 < Y2.")

    @classmethod
    def read(
        cls,
        bbox_px: Box | None = None,
        area: str | Path | None = None,
        exclude: str | Path | None = None,
    ) -> Self | None:
        """An area from a box and vector files, or None if none of them is given."""
        if not (bbox_px or area or exclude):
            return None
        return cls(bbox_px, *(read_polygons(path) if path else () for path in (area, exclude)))

    def check(self, scene: Scene) -> None:
        """Refuse an area that cannot be laid on a scene."""
        if (self.include or self.exclude) and scene.place is None:
            raise InputError(
                f"{scene.name} has no place on the map, so polygons cannot be laid on it. "
                "Use --bbox, in pixels."
            )
        if not self._meets_box((0, 0, scene.width_px, scene.height_px)):
            raise InputError(
                f"The box lies outside {scene.name}, which is {scene.width_px} x "
                f"{scene.height_px}. Give it in pixels, from the top left."
            )

    def touches(self, xyxy_px: Box, place: Place | None) -> bool:
        """Whether a part of the scene may hold some of the area."""
        if not self._meets_box(xyxy_px):
            return False
        if place is None or not (self.include or self.exclude):
            return True
        outline = shapely.segmentize(shapely.box(*xyxy_px), (xyxy_px[2] - xyxy_px[0]) / 8)
        lonlat = place.to_lonlat(shapely.get_coordinates(outline))
        # Sky, space or the antimeridian: there is no plain footprint to test.
        if not np.ptp(lonlat[:, 0]) < 180:
            return True
        footprint = shapely.multipoints(lonlat).convex_hull
        if self.include and not self._include.query(footprint, "intersects").size:
            return False
        near = self._exclude.geometries[self._exclude.query(footprint)]
        return not shapely.union_all(shapely.intersection(near, footprint)).covers(footprint)

    def holds(self, found: Detections) -> Mask:
        """Whether each object is in the area."""
        inside = np.ones(len(found), bool)
        if self.bbox_px:
            inside &= boxes.contains(self.bbox_px, found.centres_px)
        if self.include:
            inside &= _within(found, self._include)
        if self.exclude:
            inside &= ~_within(found, self._exclude)
        return inside

    def _meets_box(self, xyxy_px: Box) -> bool:
        return not self.bbox_px or bool(boxes.intersections(*np.array([self.bbox_px, xyxy_px])))

    @cached_property
    def _include(self) -> shapely.STRtree:
        return _index(self.include)

    @cached_property
    def _exclude(self) -> shapely.STRtree:
        return _index(self.exclude)


def _index(polygons: Sequence[shapely.Geometry]) -> shapely.STRtree:
    """A polygon drawn past longitude 180 is also entered at its other longitudes."""
    wrapped = [
        shapely.affinity.translate(polygon, -360 * turn)
        for polygon in polygons
        for turn, lon in zip((-1, 1), polygon.bounds[::2], strict=True)
        if lon * turn > 180
    ]
    return shapely.STRtree([*polygons, *wrapped])


def _within(found: Detections, polygons: shapely.STRtree) -> Mask:
    inside = np.zeros(len(found), bool)
    points, near = polygons.query(shapely.points(found.lonlat))
    for index in np.unique(near):
        rows = points[near == index]
        # Preparing is not safe on a shape that other threads use, so each call has its copy.
        polygon = shapely.force_2d(polygons.geometries[index])
        inside[rows] |= shapely.intersects_xy(polygon, *found.lonlat[rows].T)
    return inside
