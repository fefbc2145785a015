"""The exams of task scheduling and action decision."""

import random
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.core.words import plural
from overfly.datasets.flights import Errand, invent_errand
from overfly.datasets.record import Record
from overfly.datasets.samples.decide import invent_poses, invent_route, labels_in, seen_in
from overfly.evaluation.exam import Case, Exam, Reply, Scores, percent
from overfly.evaluation.flight_metrics import departure_m, navigation
from overfly.evaluation.flight_wordings import instruction_for
from overfly.evaluation.text_metrics import text_scores
from overfly.flight.local import LocalFrame
from overfly.flight.steps import moves_in, steps_between
from overfly.imagery.earth import WGS84_WKT
from overfly.imagery.places import affine_place
from overfly.imagery.scene import Scene
from overfly.tasks.plan_draft import grounded_draft

if TYPE_CHECKING:
    from overfly.agent import Agent

# The images have no place, so each is laid on the open sea, with this at its top left corner.
_FRAME = LocalFrame((-30.0, 0.0))
_DRAFTS = {"decoder": "decoder", "text": "poses as text"}


class Plan(Exam):
    """Rule-made errands in unseen wordings, or a source's own episodes.

    Paths are metres from the image's top left corner. A flight that is declined stays at its start.
    """

    baseline = (
        "a straight line to the middle of the image; with the true goal, a straight line to that"
    )

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        for episode in record.episodes:
            truth = {"start": episode.start[:3], "goal": episode.goal_m, "poses": episode.poses}
            landmarks = {name: at[:2] for name, at in episode.landmarks_m}
            asked = {"text": episode.description, "resolution_m": episode.resolution_m}
            yield Case(record, truth, asked | {"landmarks_m": landmarks})
        for _ in range(0 if record.episodes else self.row.per_image or 1):
            errand = invent_errand(record, rng)
            if errand and self.wanted(errand.target.label):
                yield _case_of(record, errand, instruction_for(errand, self.split, rng))

    def ask(self, agent: "Agent", case: Case, scene: Scene) -> Reply:
        asked, start_m = case.asked, np.array(case.truth["start"][:2])
        steps = np.diag(_FRAME.degrees_per_m * asked["resolution_m"] * (1, -1))
        matrix = np.column_stack([steps, _FRAME.origin_lonlat])
        scene.place = affine_place(matrix, WGS84_WKT, scene.size_px)
        zone_m = asked.get("zone_m")
        zones = [] if zone_m is None else [shapely.Point(zone_m[:2]).buffer(zone_m[2])]
        sight = agent.operations.see(scene)
        reply: Reply = {}
        if "stops_m" in asked and not agent.paper:
            given = asked["stops_m"], tuple(asked["heights"].values()), asked["obstacle_m"]
            for name in _DRAFTS if agent.operations.can_fly else ["text"]:
                reply[name] = grounded_draft(agent.operations, sight, *given, name == "text")[:, :3]
        if not (agent.paper or agent.operations.config.detector):
            return reply
        answer = agent.plan(
            scene,
            asked["text"],
            start=_latlon(start_m),
            landmarks={name: _latlon(at) for name, at in asked["landmarks_m"].items()},
            avoid=[shapely.transform(zone, _FRAME.to_lonlat) for zone in zones],
            see=lambda _: sight,
            **asked.get("heights", {}),
        )
        reply |= answer.to_json()
        if answer.plan and answer.plan.draft_m is not None:
            shift_m = np.append(start_m, 0)
            reply |= {"checked": answer.plan.path.xyz_m + shift_m}
            reply |= {"raw": answer.plan.draft_m[:, :3] + shift_m}
        return reply

    def guess(self, case: Case) -> Reply:
        size_m = np.array([case.image.width_px, -case.image.height_px]) * case.asked["resolution_m"]
        middle = [[*size_m / 2, 0]]
        straight = [[*case.truth["goal"][:2], case.truth["poses"][-1][2]]]
        return {"checked": middle, "raw": middle} | dict.fromkeys(_DRAFTS, straight)

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        def paths(name: str) -> list[Floats]:
            return [
                np.vstack([case.truth["start"], np.reshape(reply.get(name, []), (-1, 3))])
                for case, reply in zip(cases, replies, strict=True)
            ]

        goals_m = [np.array(case.truth["goal"]) for case in cases]
        scores = navigation(paths("checked"), goals_m)
        if "box_m" in cases[0].truth:
            ends = zip(cases, paths("checked"), strict=True)
            inside = [shapely.box(*c.truth["box_m"]).covers(shapely.Point(p[-1])) for c, p in ends]
            scores["ends over the target's box"] = percent(inside)
        if any("task" in reply for reply in replies):
            plans = [reply["plan"] for reply in replies if "plan" in reply]
            scores["planned"] = 100 * len(plans) / len(cases)
            scores["mended, of those planned"] = percent([bool(plan["mended"]) for plan in plans])
        scores |= navigation(paths("raw"), goals_m, ", raw with its own goal")
        for name, words in _DRAFTS.items():
            if any(name in reply for reply in replies):
                scores |= navigation(paths(name), goals_m, f", raw {words} with the true goal")
                scores |= _departures(cases, paths(name), words)
        return scores


class Decide(Exam):
    """Views cut along a route and two invented poses, against steps made by rule."""

    baseline = "always the same four steps, with one turn to the right"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        for _ in range((self.row.per_image or 1) if record.labels or record.scene else 0):
            crops, poses = invent_route(record, rng), invent_poses(rng)
            seen = [seen_in(record, crop) for crop in crops]
            truth = {
                "steps": steps_between(*poses, seen, figures=False),
                "with_figures": steps_between(*poses, seen),
            }
            yield Case(record, truth, {"crops": crops, "poses": poses})

    def ask(self, agent: "Agent", case: Case, scene: Scene) -> Reply:
        views = [
            scene if crop is None else Scene.open(scene.read(crop)[0], scene.modality)
            for crop in case.asked["crops"]
        ]
        return agent.decide(views, *case.asked["poses"]).to_json()

    def guess(self, case: Case) -> Reply:
        return {"steps": ["Climb.", "Turn right.", "Go straight.", "Hover at the destination."]}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        said = [reply.get("steps", []) for reply in replies]
        references = [[" ".join(steps) for steps in case.truth.values()] for case in cases]
        overlap = text_scores(references, [" ".join(steps) for steps in said])
        turns, heights, landmarks = [], [], []
        for case, steps in zip(cases, said, strict=True):
            exact = any(character.isdigit() for character in "".join(steps))
            true, ours = _moves(case.truth["with_figures" if exact else "steps"]), _moves(steps)
            # A turn that is invented counts as wrong, like one that is missed.
            turns += [a == b for a, b in zip(true[:2], ours[:2], strict=True) if a or b]
            heights.append(true[2] == ours[2])
            landmarks += _landmarks_are_there(case, steps)
        return {name: value for name, value in overlap.items() if name.startswith("BLEU-1")} | {
            "turns in the right direction": percent(turns),
            "climb or descent right": percent(heights),
            "named classes that are in a view": percent(landmarks) if landmarks else "none named",
        }


def _case_of(record: Record, errand: Errand, text: str) -> Case:
    x1, y1, x2, y2 = np.multiply(record.xyxy_px[errand.target.row], errand.resolution_m)
    truth = {
        "start": [*errand.start_m, 0],
        "goal": errand.goal_m,
        "box_m": [x1, -y2, x2, -y1],
        "poses": errand.reference(),
    }
    asked = {
        "text": text,
        "resolution_m": errand.resolution_m,
        "landmarks_m": dict(errand.landmarks),
        "zone_m": errand.zone_m,
        "heights": {"altitude_m": errand.cruise_m, "hover_m": errand.hover_m},
        "stops_m": errand.stops_m,
        "obstacle_m": errand.obstacle_m,
    }
    return Case(record, truth, asked)


def _latlon(xy_m: Floats) -> tuple[float, float]:
    lon, lat = _FRAME.to_lonlat(xy_m)[0].tolist()
    return lat, lon


def _departures(cases: Sequence[Case], paths_m: list[Floats], words: str) -> Scores:
    references_m = [
        np.vstack([case.truth["start"], np.array(case.truth["poses"])[:, :3]]) for case in cases
    ]
    pairs = list(zip(paths_m, references_m, strict=True))
    return {
        f"m from the reference{where}, {words}": float(
            np.mean([departure_m(ours[:, :axes], theirs[:, :axes]) for ours, theirs in pairs])
        )
        for where, axes in (("", 3), (" over the ground", 2))
    }


def _moves(steps: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The turns before the straight, those after it, and the changes of height."""
    before, _, after = " ".join(moves_in(steps)).partition("straight")
    first, last = ([m for m in part.split() if m in ("left", "right")] for part in (before, after))
    return first, last, [move for move in moves_in(steps) if move in ("climb", "descend")]


def _landmarks_are_there(case: Case, steps: Sequence[str]) -> list[bool]:
    """For each class that the steps name and the source labels, whether a view holds one."""
    record, said = case.image, " ".join(steps)
    there = {label for crop in case.asked["crops"] for label in labels_in(record, crop)}
    named = (label for label in record.complete if label in said or plural(label) in said)
    return [label in there for label in named]
