"""Relation reasoning: name two objects and how they lie, with distance and bearing."""

from dataclasses import replace

import numpy as np

from overfly.core import boxes
from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.words import sentence
from overfly.dialect.reasoning import Relation, write_relation
from overfly.dialect.tokens import without_tags
from overfly.inference.area import Area
from overfly.tasks.ground import wind
from overfly.tasks.prompts import contact_prompt
from overfly.tasks.relations import IN_CONTACT, RELATIONS, relation_of
from overfly.tasks.study import Study

UNNAMED = "object"
# Users draw loosely, and that they drew a box at all makes a faint detection in it credible.
_LEAST_IOU = 0.2
_LEAST_SCORE = 0.05
_PHRASE = "start: /[a-z]+([ -][a-z]+){0,5}/"


def relate(study: Study, subject_px: Box, object_px: Box) -> Answer:
    """The classes come from the detector. For objects that touch, the model names the relation."""
    pair = subject_px, object_px
    named = [_name(study, box) for box in pair]
    names = named[0][0], named[1][0]
    relation = relation_of(*pair)
    if relation in IN_CONTACT:
        relation = _contact(study, names, pair, relation)
    scores = [score for _, score in named]
    return related(study, Relation(names[0], relation, names[1]), pair, scores)


def related(
    study: Study, relation: Relation, pair: tuple[Box, Box], scores: list[float], words: str = ""
) -> Answer:
    """A relation in `words`, or else in the paper's form, with what geometry adds."""
    objects = Detections(
        np.array(pair, float),
        np.array([relation.subject, relation.object]),
        np.array(scores),
        study.scene.place,
    )
    to_px, from_px = objects.centres_px
    distance_px, _ = study.ground.in_pixels.course(from_px, to_px)
    ground = study.ground if np.isfinite(study.ground.course(from_px, to_px)[0]) else None
    ground = ground or study.ground.in_pixels
    distance, bearing_deg = ground.course(from_px, to_px)
    north = "north" if ground.place else "the top of the image"
    unnamed = " One that is called only an object is of no class that I can find here."
    text = (
        f"{sentence(words or without_tags(write_relation(relation)))} "
        f"Centre to centre, the first lies {ground.say(distance)} {wind(bearing_deg)} of the "
        f"second, at {round(bearing_deg) % 360} degrees clockwise from {north}."
    ) + unnamed * (UNNAMED in (relation.subject, relation.object))
    answer = study.answer("relate", text, detections=objects, relations=[(0, relation.relation, 1)])
    return replace(
        answer,
        subject=relation.subject,
        object=relation.object,
        relation=relation.relation,
        distance_px=round(distance_px, 1),
        distance_m=round(distance, 2) if ground.unit == "m" else None,
        bearing_deg=round(bearing_deg, 1),
    )


def _name(study: Study, box: Box) -> tuple[str, float]:
    """The class and score of the detection that best fits a box."""
    found = study.objects(box)
    if study.searched and not (boxes.iou(found.xyxy_px, np.array(box)) > 0.5).any():
        found = study.operations.find(study.scene, min_score=_LEAST_SCORE, area=Area(box))
    overlaps = boxes.iou(found.xyxy_px, np.array(box))
    if not (overlaps > _LEAST_IOU).any():
        return UNNAMED, 0.0
    best = np.where(overlaps > _LEAST_IOU, overlaps**2 * found.scores, 0).argmax()
    return str(found.labels[best]), float(found.scores[best])


def _contact(study: Study, names: tuple[str, str], pair: tuple[Box, Box], layout: str) -> str:
    """The model may know a better word than the layout, but may not name another layout."""
    corners = np.array(pair)
    window = np.array([0, 0, *study.scene.size_px])
    region_px = None
    if study.too_large(None):
        window = np.r_[corners[:, :2].min(axis=0), corners[:, 2:].max(axis=0)]
        region_px = study.box(window.tolist(), "pair")
    subject, other = (tuple(box) for box in (corners - np.tile(window[:2], 2)).tolist())
    width, height = boxes.sizes(window).tolist()
    prompt = contact_prompt(names, (subject, other), (width, height), layout)
    writing = study.write(prompt, study.see(region_px), grammar=_PHRASE, max_tokens=12)
    return layout if writing.truncated or writing.text in RELATIONS else writing.text
