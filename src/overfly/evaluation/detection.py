"""Exams of `detect`: accuracy, accuracy after a change, and false alarms."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from overfly.agent import Agent
from overfly.core import boxes
from overfly.core.modality import MODALITIES, MODALITY_NAMES
from overfly.datasets.record import Record
from overfly.evaluation import pictures
from overfly.evaluation.box_metrics import boxes_of, class_scores, mean_ap50
from overfly.evaluation.exam import Case, Exam, Reply, Scores
from overfly.imagery.scene import Scene

# Average precision ranks every box, not only those above the checkpoint's thresholds.
RANKING_SCORE = 0.02
_AS_IS = "as is"
_BLANKS_OF_A_KIND = 4


class Detect(Exam):
    """Average precision, then recall and false alarms at the checkpoint's own thresholds."""

    baseline = "a box of each class's median size, in the centre"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        truth = boxes_of(record)
        truth["detections"] = [box for box in truth["detections"] if self.wanted(box["label"])]
        if truth["detections"] or any(map(self.wanted, record.complete)):
            yield Case(record, truth)

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        reply = agent.detect(scene).to_json()
        return reply if agent.paper else reply | {"ranked": _ranked(agent, scene)["detections"]}

    def guess(self, case: Case) -> Reply:
        centre_px = np.array([case.image.width_px, case.image.height_px] * 2) / 2
        return {
            "detections": [
                {"label": label, "score": 1, "xyxy_px": centre_px + np.r_[-size_px, size_px] / 2}
                for label, size_px in self._median_sizes_px.items()
            ]
        }

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        truths = [case.truth for case in cases]
        ranked = [{"detections": r.get("ranked", r.get("detections", []))} for r in replies]
        classes, shown = class_scores(truths, ranked), class_scores(truths, replies)
        if not classes:
            return {"mAP50": "these images have no true box"}
        ap50, ap50_95, _ = np.mean(list(classes.values()), axis=0)
        true = Counter(box["label"] for truth in truths for box in truth["detections"])
        hits = sum(shown[label].recall * count for label, count in true.items())
        said = sum(box["label"] in true for reply in replies for box in reply.get("detections", ()))
        scores: Scores = {"mAP50": ap50, "mAP50-95": ap50_95}
        scores |= {"precision": hits / max(said, 1), "recall": hits / true.total()}
        for label, own in classes.items() if len(classes) > 1 else ():
            scores |= {f"AP50 {label}": own.ap50, f"AP50-95 {label}": own.ap50_95}
        return scores

    @cached_property
    def _median_sizes_px(self) -> dict[str, np.ndarray]:
        labels = np.array([label for record in self.known for label in record.labels])
        sizes_px = boxes.sizes(np.reshape([b for r in self.known for b in r.xyxy_px], (-1, 4)))
        return {str(label): np.median(sizes_px[labels == label], axis=0) for label in set(labels)}


class Robust(Detect):
    """mAP50 of the same images, as they are and after each change.

    An upright box cannot be turned, so `turned` compares squares of the same centre and diagonal,
    and has its own figure for the images as they are.
    """

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        picture, angle_deg = pictures.stored_picture(case.image), case.asked["angle_deg"]
        found = {_AS_IS: _ranked(agent, scene)["detections"]}
        for change in self.row.changes:
            changed = pictures.changed(picture, change, angle_deg)
            found[change] = _ranked(agent, Scene.open(changed, scene.modality))["detections"]
            sizes_px = np.array(picture.size), np.array(changed.size)
            for box in found[change]:
                moved = np.array(box["xyxy_px"])
                box["xyxy_px"] = pictures.unchanged_boxes(moved, change, angle_deg, *sizes_px)
        return found

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        for case in super().cases_of(record, rng):
            yield Case(record, case.truth, {"angle_deg": round(rng.uniform(0, 360), 1)})

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        def measure(change: str, square: bool = False) -> float:
            truths = [case.truth for case in cases]
            found = [{"detections": r.get(change, r.get("detections", []))} for r in replies]
            if square:
                truths, found = [*map(_squared, truths)], [*map(_squared, found)]
            return mean_ap50(truths, found)

        scores, falls = {f"mAP50 {_AS_IS}": measure(_AS_IS)}, []
        for change in self.row.changes:
            kind = ", squares" if change == "turned" else ""
            if kind:
                scores[f"mAP50 {_AS_IS}{kind}"] = measure(_AS_IS, square=True)
            scores[f"mAP50 {change}{kind}"] = measure(change, square=bool(kind))
            falls.append(scores[f"mAP50 {_AS_IS}{kind}"] - scores[f"mAP50 {change}{kind}"])
        return {**scores, "largest fall": max(falls, default=0)}


class Empty(Exam):
    """False alarms for each image that is known to have none of a class."""

    baseline = "say nothing"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        absent = [c for c in record.complete if self.wanted(c) and c not in record.labels]
        if absent and not record.ignore_xyxy_px:
            yield Case(record, {"detections": []}, {"absent": absent})

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        return agent.detect(scene).to_json()

    def guess(self, case: Case) -> Reply:
        return {}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        images = Counter(label for case in cases for label in case.asked["absent"])
        alarms = Counter(
            box["label"]
            for case, reply in zip(cases, replies, strict=True)
            for box in reply.get("detections", ())
            if box["label"] in case.asked["absent"]
        )
        return {f"false {name} per image": alarms[name] / n for name, n in sorted(images.items())}


class Blank(Empty):
    """False alarms of any class on simulated noise, speckle, cloud and nodata edges."""

    needs_sources = False

    def cases(self, records: Sequence[Record], rng: random.Random) -> list[Case]:
        kinds = product(range(_BLANKS_OF_A_KIND), pictures.BLANKS, MODALITIES)
        return [
            Case(None, {}, {"kind": kind, "modality": modality, "seed": rng.getrandbits(32)})
            for _, kind, modality in kinds
        ][: self.row.max_images]

    def scene(self, case: Case) -> Scene:
        pixels = pictures.blank(case.asked["kind"], case.asked["seed"])
        return Scene.open(pixels, case.asked["modality"])

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        alarms: dict[str, list[int]] = {}
        for case, reply in zip(cases, replies, strict=True):
            name = f"false objects per image, {MODALITY_NAMES[case.asked['modality']]}"
            alarms.setdefault(name, []).append(len(reply.get("detections", ())))
        return {name: float(np.mean(counts)) for name, counts in alarms.items()}


def _ranked(agent: Agent, scene: Scene) -> Reply:
    answer = agent.detect(scene, min_score=None if agent.paper else RANKING_SCORE)
    return {"detections": [], **answer.to_json()}


def _squared(reply: Reply) -> Reply:
    found = [box | {"xyxy_px": pictures.squared(box["xyxy_px"])} for box in reply["detections"]]
    return reply | {"detections": found}
