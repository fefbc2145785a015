"""Exams of `relate` and `decompose`. Where people gave no relations, a rule gives the truth."""

import random
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from overfly.agent import Agent
from overfly.core import boxes
from overfly.core.arrays import Box, Floats
from overfly.datasets.record import Record
from overfly.datasets.samples.framing import frame
from overfly.datasets.samples.relate import relations_in
from overfly.evaluation.box_metrics import mean_ap50
from overfly.evaluation.exam import Case, Exam, Reply, Scores, f1, percent
from overfly.evaluation.words import commonest
from overfly.imagery.scene import Scene
from overfly.tasks.relations import direction_of, relation_of, rows_within

_PAIRS_PER_IMAGE = 2
_KNOWN_BOXES = 5000


class Relate(Exam):
    """Neighbours and random pairs alike. A pair may have several true relations."""

    baseline = "only the boxes: the rule's relation, and the class of the nearest training size"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        framed = frame(record)
        rows = list(range(len(framed.objects)))
        triples = relations_in(framed, rows) if len(rows) > 1 else []
        pairs = list(dict.fromkeys((i, j) for i, _, j in triples))
        pairs = rng.sample(pairs, min(len(pairs), self.row.per_image or _PAIRS_PER_IMAGE))
        for number, (i, j) in enumerate(pairs):
            if record.relations:
                true = [relation for a, relation, b in triples if (a, b) == (i, j)]
            else:
                i, j = rng.sample(rows if number % 2 else [i, j], 2)
                true = [relation_of(framed.box(i), framed.box(j))]
            subject, target = framed.objects.labels[[i, j]].tolist()
            truth = {"subject": subject, "object": target, "relation": true[0], "true": true}
            yield Case(record, truth, {"subject": framed.box(i), "object": framed.box(j)})

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        return agent.relate(scene, case.asked["subject"], case.asked["object"]).to_json()

    def guess(self, case: Case) -> Reply:
        subject, target = (self._class_by_size(case.asked[role]) for role in ("subject", "object"))
        ruled = relation_of(case.asked["subject"], case.asked["object"])
        relation = self._usual_relations.get((subject, target), ruled)
        return {"subject": subject, "object": target, "relation": relation}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        classes = np.array(
            [
                [reply.get(role) == case.truth[role] for role in ("subject", "object")]
                for case, reply in zip(cases, replies, strict=True)
            ]
        )
        hits = np.array(
            [r.get("relation") in c.truth["true"] for c, r in zip(cases, replies, strict=True)]
        )
        said = np.array([bool(reply.get("relation")) for reply in replies])
        true, both = np.array([len(case.truth["true"]) for case in cases]), classes.all(axis=1)
        return {
            "relation F1, both classes right": f1(hits[both].sum(), said.sum(), true.sum()),
            "relation F1, FIT-RS's way": f1(hits[both].sum(), said[both].sum(), true[both].sum()),
            "class accuracy": 100 * classes.mean(),
        }

    def _class_by_size(self, xyxy_px: Box) -> str | None:
        labels, shapes = self._known_shapes
        distances = np.abs(shapes - _shapes(np.array(xyxy_px))).sum(axis=1)
        return commonest((None, labels[row]) for row in distances.argsort()[:15]).get(None)

    @cached_property
    def _known_shapes(self) -> tuple[list[str], Floats]:
        pairs = [pair for r in self.known for pair in zip(r.labels, r.xyxy_px, strict=True)]
        pairs = pairs[:: len(pairs) // _KNOWN_BOXES + 1]
        return [label for label, _ in pairs], _shapes(np.reshape([b for _, b in pairs], (-1, 4)))

    @cached_property
    def _usual_relations(self) -> dict[Hashable, str]:
        return commonest(
            ((r.labels[i], r.labels[j]), relation)
            for r in self.known
            for i, relation, j in r.relations
        )


class Decompose(Exam):
    """A region round an object. A relation counts if both its objects are found and named."""

    baseline = "the region's direction, and nothing in it"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        framed = frame(record)
        for _ in range(self.row.per_image or 1) if record.labels else ():
            region_px = _region(record, rng)
            rows = np.flatnonzero(rows_within(framed.objects.xyxy_px, region_px)).tolist()
            truth = {
                "direction": direction_of(region_px, framed.size_px),
                "detections": framed.objects[rows].to_json(),
                "ignore_xyxy_px": record.ignore_xyxy_px,
                "relations": relations_in(framed, rows),
            }
            yield Case(record, truth, {"region": region_px})

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        return agent.decompose(scene, case.asked["region"]).to_json()

    def guess(self, case: Case) -> Reply:
        return {"direction": case.truth["direction"]}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        truths, hits = [case.truth for case in cases], 0
        for truth, reply in zip(truths, replies, strict=True):
            rows = _matched(reply.get("detections", []), truth["detections"])
            said = {(rows.get(i), how, rows.get(j)) for i, how, j in reply.get("relations", ())}
            hits += len(said & set(map(tuple, truth["relations"])))
        said_total, true_total = (
            sum(len(r.get("relations", ())) for r in own) for own in (replies, truths)
        )
        directions = [
            r.get("direction") == t["direction"] for t, r in zip(truths, replies, strict=True)
        ]
        return {
            "mAP50": mean_ap50(truths, replies),
            "relation F1": f1(hits, said_total, true_total),
            "direction accuracy": percent(directions),
        }


def _region(record: Record, rng: random.Random) -> Box:
    """A quarter to a half of each side, somewhere round one of the objects."""
    size_px = np.array([record.width_px, record.height_px])
    sides_px = size_px * (rng.uniform(0.25, 0.5), rng.uniform(0.25, 0.5))
    spot_px = boxes.centres(np.array(rng.choice(record.xyxy_px)))
    corner_px = spot_px - sides_px * (rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8))
    corner_px = corner_px.clip(0, size_px - sides_px)
    x1, y1, x2, y2 = np.r_[corner_px, corner_px + sides_px].round().tolist()
    return x1, y1, x2, y2


def _shapes(xyxy_px: Floats) -> Floats:
    return np.log(np.sort(boxes.sizes(xyxy_px), axis=-1))


def _matched(found: list[Reply], true: list[Reply]) -> dict[int, int]:
    """Rows of found boxes to rows of true ones of the same class, each once, best overlap first."""
    found_px, true_px = (np.reshape([b["xyxy_px"] for b in own], (-1, 4)) for own in (found, true))
    overlaps, rows = boxes.iou(found_px[:, None], true_px), dict[int, int]()
    for i, j in sorted(np.argwhere(overlaps >= 0.5).tolist(), key=lambda at: -overlaps[*at]):
        if found[i]["label"] == true[j]["label"] and i not in rows and j not in rows.values():
            rows[i] = j
    return rows
