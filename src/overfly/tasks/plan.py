"""Task scheduling: ground the target, let the model draft a flight, then check and mend it."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from overfly.core.answer import Answer
from overfly.core.arrays import Floats
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.progress import Progress, silent
from overfly.core.words import listed
from overfly.flight.airspace import Stop
from overfly.flight.chart import Chart
from overfly.flight.limits import Refusal
from overfly.flight.mend import mend
from overfly.flight.plan import FlightPlan
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.inference.see import Sight
from overfly.tasks import plan_words
from overfly.tasks.detect import detect, detector_config
from overfly.tasks.detect_scope import why_not
from overfly.tasks.ground import Ground
from overfly.tasks.images import Image, Images, each_image
from overfly.tasks.names import resolve_name
from overfly.tasks.plan_brief import Brief
from overfly.tasks.plan_draft import grounded_draft, obstacle_of, paper_draft
from overfly.tasks.plan_options import FlightOptions
from overfly.tasks.plan_request import settled
from overfly.tasks.plan_sortie import Sortie
from overfly.tasks.plan_targets import Spot, as_landmarks, pick, with_names_joined
from overfly.tasks.query import Query, Request
from overfly.tasks.routing import route
from overfly.tasks.selection import Inventory

_MOST_NAMED = 8


def plan(
    operations: Operations,
    image: Images,
    instruction: str,
    *,
    paper: bool = False,
    modality: str | None = None,
    bands: str | None = None,
    progress: Progress = silent,
    request: Request | None = None,
    inventory: Inventory | None = None,
    see: Callable[[Scene], Sight] | None = None,
    **options: Any,
) -> Answer:
    """Plan a flight over one image, or over the photos of a folder or a list.

    `options` are those of `FlightOptions`. A conversation passes what it has already: the routed
    `request`, the `inventory` of its scan and memory, and a `see` that remembers.
    """
    if not (sources := each_image(image)):
        raise InputError("There is no image to plan over. Give one, or a folder of photos.")
    if paper and len(sources) > 1:
        raise InputError("--paper plans over one image. Give one, or leave out --paper.")
    scene = Scene.open(sources[0], modality, bands) if len(sources) == 1 else None
    with closing(Brief(instruction, FlightOptions(**options), scene)) as brief:
        planner = _Planner(operations, brief, see or operations.see, Sortie(modality, bands), scene)
        try:
            if scene and scene.declined:
                raise Refusal(scene.declined)
            words, planner.notes = brief.without_keep_outs()
            if scene and paper:
                return planner.as_in_paper(scene, words)
            words = with_names_joined(words, brief.landmark_names)
            request = request or route(operations, words, verb="plan")
            return planner.grounded(request, words, inventory or planner.survey(sources, progress))
        except Refusal as refusal:
            reason = f"No flight: {refusal} {planner.sortie.note}".strip()
            name = scene.name if scene else _name_of(image, len(sources))
            kind = scene.modality if scene and scene.recognition.sure else planner.sortie.seen_as
            return Answer(image=name, modality=kind, task="plan", answer=reason, declined=reason)


@dataclass
class _Planner:
    """`scene` is the one image. With several, or a start behind its camera, `sortie` has them."""

    operations: Operations
    brief: Brief
    see: Callable[[Scene], Sight]
    sortie: Sortie
    scene: Scene | None
    notes: list[str] = field(default_factory=list)

    def survey(self, sources: Sequence[Image], progress: Progress) -> Inventory:
        """All that can be found."""
        scene = self.scene
        if scene is None or (scene.place and not self.brief.fits(scene.place)):
            return self.sortie.search(self.operations, [scene] if scene else sources, progress)
        scan = detect(self.operations, scene, progress=progress)
        found = Detections() if scan.detections is None else scan.detections.counted
        return Inventory(found, scan.searched or [], Ground.of(scene))

    def grounded(self, request: Request, words: str, inventory: Inventory) -> Answer:
        """Places come from boxes and landmarks; the model draws the flight between them."""
        brief, ground = self.brief, inventory.ground
        landmarks = as_landmarks(
            brief.landmark_names, brief.landmarks_px(ground.place), ground.place
        )
        inventory = replace(inventory, landmarks=landmarks)
        request = settled(request, words, inventory)
        start_px = self._start(request, inventory)
        inventory = replace(inventory, origin_px=(start_px[0], start_px[1]))
        target, *vias = (self._pick(query, inventory) for query in request.queries)
        chart = brief.chart(ground.size_px, ground.place, start_px)
        airspace, cruise_m = brief.airspace(chart), brief.cruise_m(request.altitude)
        stops = [("the start", np.zeros(2)), *(_stop(spot, chart) for spot in (*vias, target))]
        airspace.check_stops(stops)
        scene, box, charts = self._view_of(target, inventory, chart)
        stops_m, heights_m = np.array([at for _, at in stops]), (cruise_m, brief.limits.hover_m)
        obstacle_m = obstacle_of(stops_m, airspace.zones)
        draft_m = grounded_draft(self.operations, self.see(scene), stops_m, heights_m, obstacle_m)
        path = mend(draft_m, stops, airspace, cruise_m)
        flight = FlightPlan(stops, path, airspace, scene, charts[0], charts[1:], draft_m, box)
        named = [
            Spot(str(name), landmarks[row], False) for row, name in enumerate(landmarks.labels)
        ]
        used = {spot.name: spot for spot in (*vias, *named) if spot.name != target.name}
        lines = plan_words.four_steps(flight, target, list(used.values()), inventory)
        if unchecked := [words for spot in (target, *vias) for words in spot.unchecked]:
            self.notes.append(
                f"I could not check {listed(map(repr, unchecked))}; I found only one."
            )
        lines += [*self.notes, self.sortie.note]
        return _answer(flight, lines, detections=box or None, searched=inventory.searched)

    def as_in_paper(self, scene: Scene, words: str) -> Answer:
        """The model writes all four steps. Its flight is checked like any other."""
        brief, start_px = self.brief, self.brief.start_px(scene.place)
        if start_px is None:
            raise Refusal("I need a start. Give --start LAT,LON or --start-px X,Y.")
        chart = brief.chart(scene.size_px, scene.place, start_px)
        named = list(
            zip(brief.landmark_names, brief.landmarks_px(scene.place).tolist(), strict=True)
        )
        draft = paper_draft(
            self.operations, self.see(scene), chart, words, named, brief.limits.hover_m
        )
        airspace = brief.airspace(chart)
        path = mend(draft.poses_m, draft.stops, airspace, brief.cruise_m())
        flight = FlightPlan(draft.stops, path, airspace, scene, chart, draft_m=draft.poses_m)
        lines = [
            draft.text,
            f"After the checks: {plan_words.trajectory(flight)}",
            "The target's position is the language model's estimate. Look at it before you fly.",
            *self.notes,
        ]
        return _answer(flight, lines, estimate=True, truncated=draft.truncated or None)

    def _start(self, request: Request, inventory: Inventory) -> Floats:
        given_px = self.brief.start_px(inventory.ground.place)
        if given_px is not None:
            if request.start:
                self.notes.append("The flight starts where the option says, not the instruction.")
            return given_px
        if request.start:
            return self._pick(request.start, inventory).row.centres_px[0]
        if inventory.origin_px is None:
            raise Refusal("I need a start. Say where, as in 'from 51.95,4.14' or 'from 120,340'.")
        return np.array(inventory.origin_px)

    def _pick(self, query: Query, inventory: Inventory) -> Spot:
        return pick(query, inventory, self._why_not)

    def _why_not(self, name: str) -> str:
        """Why a name is neither a landmark nor a class that was searched for."""
        config = detector_config(self.operations)
        scene = self.scene or self.sortie.open(self.sortie.photos[0].source)
        label = resolve_name(name, config.classes).label
        names = sorted({name for name, _ in self.brief.known})
        given = listed(names[:_MOST_NAMED] + ["others"] * (len(names) > _MOST_NAMED))
        places = f"Your landmarks are {given}." if names else "Give a place with --landmark."
        return f"I cannot find {name!r}. {why_not(scene, config, label or name) or ''} {places}"

    def _view_of(
        self, target: Spot, inventory: Inventory, chart: Chart
    ) -> tuple[Scene, Detections, list[Chart]]:
        """The image that shows the target, its box there, and every chart, that one first."""
        if self.scene and not self.sortie.photos:
            return self.scene, target.row if target.is_object else Detections(), [chart]
        best, box = self.sortie.best_view(target.row, inventory)
        photos = [best, *(photo for photo in self.sortie.photos if photo is not best)]
        charts = [Chart(photo.size_px, photo.place, chart.frame) for photo in photos]
        return self.sortie.open(best.source), box, charts


def _stop(spot: Spot, chart: Chart) -> Stop:
    xy_m = chart.to_m(spot.row.centres_px)[0]
    if not np.isfinite(xy_m).all():
        raise Refusal(f"{spot.name} is too near the horizon, or too far away, to be placed.")
    return spot.name, xy_m


def _answer(flight: FlightPlan, lines: list[str], **fields: Any) -> Answer:
    return Answer(
        image=flight.scene.name,
        modality=flight.scene.modality,
        task="plan",
        answer="\n".join(filter(None, [*lines, *plan_words.checks(flight)])),
        waypoints=flight.waypoints,
        plan=flight,
        **fields,
    )


def _name_of(image: object, count: int) -> str:
    return Path(image).name if isinstance(image, str | os.PathLike) else f"{count} images"
