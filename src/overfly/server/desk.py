"""An image that a visitor keeps open, with its conversation, boxes and flights."""

import secrets
import threading
from collections.abc import Sequence

import numpy as np

from overfly.core.answer import Answer
from overfly.core.detections import Detections
from overfly.core.modality import Modality
from overfly.core.words import plural
from overfly.exports.colours import INLAND, colour_of
from overfly.flight import track
from overfly.flight.plan import FlightPlan
from overfly.imagery.scene import Scene
from overfly.server import tiles
from overfly.server.orders import Order
from overfly.server.replies import Json
from overfly.server.service import Service
from overfly.server.settings import MB
from overfly.server.shelf import share_of
from overfly.server.uploads import Uploads
from overfly.server.workers import Job
from overfly.tasks.detect_scope import searchable
from overfly.tasks.ground import Ground
from overfly.tasks.info import info

_FLIGHTS_KEPT = 100
# Open images may fill the disk with this many times the largest upload.
_UPLOADS_KEPT = 5


class Desk:
    """Its id is a secret, and the only way to it."""

    def __init__(self, service: Service, scene: Scene, uploads: Uploads) -> None:
        self.id = secrets.token_urlsafe(24)
        self.flights: dict[str, FlightPlan] = {}
        self._agent, self._uploads = service.agent, uploads
        self._disk_bytes = _UPLOADS_KEPT * service.settings.max_upload_mb * MB
        self._conversation = self._agent.conversation(scene)
        self._busy = threading.Lock()

    @property
    def scene(self) -> Scene:
        """The image."""
        return self._conversation.scene

    @property
    def share(self) -> float:
        """How much of the shelf it fills."""
        return share_of([self.scene], self._uploads.size_bytes / self._disk_bytes)

    def describe(self) -> Json:
        """What `overfly info` says, the tiles, and the classes that can be found here."""
        scene, config = self.scene, self._agent.operations.config.detector
        labels = searchable(scene, config) if config and not scene.declined else []
        return info(scene).to_json() | {
            "id": self.id,
            "paper": self._agent.paper,
            "tile_px": tiles.TILE_PX,
            "top_level": tiles.top_level(scene),
            "classes": [_class(label) for label in labels],
            "inland_colour": INLAND,
        }

    def locate(self, xy_px: tuple[float, float]) -> Json:
        """Where a pixel lies, and how wide it is on the ground."""
        ground, here = Ground.of(self.scene), np.array(xy_px)
        lonlat = ground.place.to_lonlat(here[None])[0] if ground.place else np.full(2, np.nan)
        width_m = ground.course(here, here + np.array([1, 0]))[0] if ground.unit == "m" else np.nan
        return {
            "lonlat": lonlat.tolist() if np.isfinite(lonlat).all() else None,
            "resolution_m": width_m if width_m > 0 else None,
        }

    def reopen(self, modality: Modality) -> None:
        """Take the image for another modality, and start its conversation afresh."""
        with self._busy:
            self._conversation = self._agent.conversation(self.scene, modality)

    def boxes(self, job: Job, corrected: Detections | None = None) -> Json:
        """The boxes that every count rests on: those of the scan, until they are corrected."""
        with self._busy:
            if corrected is not None:
                self._conversation.edit(corrected)
            found = self._conversation.detections(job.progress)
        return {"boxes": found.to_json(), "classes": _classes(found)}

    def answer(self, order: Order, job: Job, views: Sequence["Desk"] = ()) -> Json:
        """Do a task. `views` are the images along a route, in place of this one."""
        with self._busy:
            scenes = [view.scene for view in views]
            conversation = self._agent.conversation(scenes) if scenes else self._conversation
            answer = order.run(conversation, job)
            return self._beside(answer) | {"answer": answer.to_json()}

    def close(self) -> None:
        """Delete the upload."""
        self.scene.close()
        self._uploads.close()

    def _beside(self, answer: Answer) -> Json:
        found = Detections() if answer.detections is None else answer.detections
        scanned = self._conversation.scanned is not None
        extras: Json = {"classes": _classes(found), "scanned": scanned}
        if answer.plan:
            key = secrets.token_hex(8)
            self.flights = dict([*self.flights.items(), (key, answer.plan)][-_FLIGHTS_KEPT:])
            extras["flight"] = {"id": key} | _profile(answer.plan)
        return extras


def _class(label: str) -> Json:
    return {"label": label, "plural": plural(label), "colour": colour_of(label)}


def _classes(found: Detections) -> list[Json]:
    return [_class(label) for label in dict.fromkeys(found.labels.tolist())]


def _profile(plan: FlightPlan) -> Json:
    """The distance of each waypoint along the way out, and the ceiling above it."""
    return {
        "unit": "m" if plan.airspace.frame else "px",
        "distances": track.distances_m(plan.track_m).round(1).tolist(),
        "ceiling_m": plan.airspace.limits.ceiling_m,
    }
