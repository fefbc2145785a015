"""The photos of a sortie as one map, on which each object stands once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.modality import Modality, parse_modality
from overfly.core.place import Place
from overfly.core.progress import Progress
from overfly.core.words import counted, tally
from overfly.exports.layer import Layer
from overfly.flight.limits import Refusal
from overfly.flight.local import LocalFrame
from overfly.imagery.earth import WGS84_WKT
from overfly.imagery.places import affine_place
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.tasks.archive.sightings import Sighting, survey
from overfly.tasks.detect import detect
from overfly.tasks.ground import Ground
from overfly.tasks.images import Image
from overfly.tasks.selection import Inventory

_MAP_RESOLUTION_M = 0.1
# Objects in georeferenced images that overlap are one if they lie about this near.
_RASTER_ERROR_M = 1.0
_MOST_NAMED = 5


class Photo(NamedTuple):
    """What is kept of an image once it is closed."""

    source: Image
    size_px: tuple[int, int]
    place: Place
    found: Detections


class Sortie:
    """Searches each photo once. `left_out` has a phrase for each that could not be used."""

    def __init__(self, modality: str | None, bands: str | None) -> None:
        self._options = None if modality is None else parse_modality(modality), bands
        self.photos: list[Photo] = []
        self.left_out: list[str] = []
        self.seen_as: Modality | None = None
        self._layers: list[Layer] = []
        self._searched: dict[str, None] = {}
        self._sightings: list[Sighting] = []

    def search(
        self, operations: Operations, sources: Sequence[Image], progress: Progress
    ) -> Inventory:
        """Every object of every photo, on a north-up map."""
        for done, source in enumerate(sources, 1):
            try:
                scene = self.open(source)
                self._add(operations, source, scene)
                if scene is not source:
                    scene.close()
            except InputError as error:
                self.left_out.append(str(error).split(". ")[0].rstrip("."))
            progress("Photos", done, len(sources))
        if not self.photos:
            raise Refusal(f"no photo can be used: {self._reasons}.")
        _, self._sightings = survey(self._layers)
        return self._inventory()

    def open(self, source: Image) -> Scene:
        """A photo, opened as the pilot asked."""
        return Scene.open(source, *self._options)

    def best_view(self, target: Detections, inventory: Inventory) -> tuple[Photo, Detections]:
        """The photo that shows a target best, and its box there. A landmark has no box."""
        same = (inventory.objects.xyxy_px == target.xyxy_px).all(axis=1)
        for row in np.flatnonzero(same & (inventory.objects.labels == target.labels)):
            sighting = self._sightings[row]
            photo = self.photos[int(sighting.best_image)]
            return photo, photo.found[sighting.best["row"]]
        lonlat = inventory.ground.place.to_lonlat(target.centres_px)  # type: ignore[union-attr]
        offsets = [photo.place.to_px(lonlat)[0] / photo.size_px - 0.5 for photo in self.photos]
        return self.photos[np.nan_to_num(np.abs(offsets), nan=np.inf).max(1).argmin()], Detections()

    @property
    def note(self) -> str:
        """What was left out, since a person may be in it."""
        count = counted(len(self.left_out), "item")
        return f"Left out of the search, {count}: {self._reasons}." if self.left_out else ""

    @property
    def _reasons(self) -> str:
        more = len(self.left_out) - _MOST_NAMED
        return "; ".join(self.left_out[:_MOST_NAMED] + [f"and {more:,} more"] * (more > 0))

    def _add(self, operations: Operations, source: Image, scene: Scene) -> None:
        if scene.declined:
            raise InputError(scene.declined)
        answer = detect(operations, scene)
        found = replace((answer.detections or Detections()).counted, draw=None)
        placed = np.isfinite(found.corners_lonlat.sum(axis=(1, 2)))
        if lost := found[~placed]:
            self.left_out.append(f"{scene.name} shows {tally(lost.counts)} that it cannot place")
        if scene.place is None:
            self.left_out += [] if lost else [f"{scene.name} has no place on Earth"]
            return
        found = found[placed]
        layer = Layer.of(scene, found)
        rows = [
            {"uncertainty_m": _RASTER_ERROR_M, "row": row} | own
            for row, own in enumerate(layer.rows)
        ]
        self._layers.append(replace(layer, image=str(len(self.photos)), rows=rows))
        self.photos.append(Photo(source, scene.size_px, scene.place, found))
        self.seen_as = self.seen_as or scene.modality
        self._searched |= dict.fromkeys(answer.searched or [])

    def _inventory(self) -> Inventory:
        # The lower edge of an oblique photo shows ground even when its middle shows sky.
        shares = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.5]])
        lonlat = np.vstack([photo.place.to_lonlat(shares * photo.size_px) for photo in self.photos])
        lonlat = lonlat[np.isfinite(lonlat).all(axis=1)]
        if not len(lonlat):
            raise Refusal("no photo shows ground that can be placed.")
        frame = LocalFrame(tuple(lonlat[0]))
        (west, south), (east, north) = frame.to_m(lonlat).min(0), frame.to_m(lonlat).max(0)
        size_px = (east - west) / _MAP_RESOLUTION_M + 1, (north - south) / _MAP_RESOLUTION_M + 1
        steps = np.diag(frame.degrees_per_m * _MAP_RESOLUTION_M * (1, -1))
        matrix = np.column_stack([steps, frame.to_lonlat(np.array([west, north]))[0]])
        place = affine_place(matrix, WGS84_WKT, (round(size_px[0]), round(size_px[1])))
        rows = [sighting.best for sighting in self._sightings]
        centres_px = place.to_px(np.reshape([one.lonlat for one in self._sightings], (-1, 2)))
        halves_px = np.reshape([(row["length_m"], row["width_m"]) for row in rows], (-1, 2))
        halves_px = halves_px / 2 / _MAP_RESOLUTION_M
        objects = Detections(
            np.hstack([centres_px - halves_px, centres_px + halves_px]),
            np.array([row["label"] for row in rows], str),
            np.array([row["score"] for row in rows]),
            place,
        )
        return Inventory(objects, list(self._searched), Ground(size_px, place, _MAP_RESOLUTION_M))
