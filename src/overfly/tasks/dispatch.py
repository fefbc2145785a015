"""From a request about one image to the task that answers it."""

import re
from dataclasses import replace

import numpy as np

from overfly.core import boxes
from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.words import listed, sentence
from overfly.dialect.reasoning import Relation
from overfly.tasks import paper
from overfly.tasks.caption import caption
from overfly.tasks.census import census, choose, compare
from overfly.tasks.classify import checked_labels, classify
from overfly.tasks.decompose import decompose
from overfly.tasks.detect_scope import plurals
from overfly.tasks.info import info
from overfly.tasks.names import EVERYTHING, resolve_name
from overfly.tasks.object_words import caveats, how_many_words
from overfly.tasks.query import Query, Request
from overfly.tasks.relate import relate, related
from overfly.tasks.relations import relation_of
from overfly.tasks.routing import without_numbers
from overfly.tasks.selection import Selection
from overfly.tasks.study import Study
from overfly.tasks.unknown import refusal
from overfly.tasks.vqa import open_question

# The area around an object reaches this many of its lengths from its centre.
_SURROUNDINGS = 2


class _Unclear(Exception):
    """The words do not single out what the task needs."""


def respond(study: Study, request: Request, message: str, as_paper: bool) -> Answer:
    """Answer any request but those for flights, which may span several images."""
    if request.verb == "info":
        return study.answer("vqa", info(study.scene).summary)
    if study.scene.declined:
        return study.decline(request.task, study.scene.declined)
    try:
        if request.verb == "help":
            return study.answer("vqa", _help(study))
        if request.verb == "decompose":
            return (paper.decompose if as_paper else decompose)(
                study, _region(study, request.query)
            )
        if request.verb == "relate":
            return _relate(study, request, as_paper)
    except _Unclear as unclear:
        return study.decline(request.task, str(unclear))
    return (_as_paper if as_paper else _grounded)(study, request, message)


def _grounded(study: Study, request: Request, message: str) -> Answer:
    region_px = study.box(request.boxes[0], "region") if request.boxes else None
    match request.verb:
        case "caption" | "detail":
            return caption(study, request.verb == "detail", region_px)
        case "classify":
            return classify(study, _labels(request, message), region_px)
        case "compare":
            return compare(study, request, message)
        case "ask":
            return open_question(study, without_numbers(message), region_px)
    return census(study, request, message)


def _as_paper(study: Study, request: Request, message: str) -> Answer:
    region_px = study.box(request.boxes[0], "region") if request.boxes else None
    match request.verb:
        case "caption" | "detail":
            return paper.caption(study, region_px)
        case "classify":
            return paper.classify(study, _labels(request, message), region_px)
        case "find":
            return _paper_find(study, request.query)
    return paper.vqa(study, without_numbers(message), region_px)


def _paper_find(study: Study, query: Query) -> Answer:
    config = study.operations.config.detector
    names = [resolve_name(name, config.classes if config else ()) for name in query.names]
    labels = [name.label or typed for name, typed in zip(names, query.names, strict=True)]
    answer = paper.detect(study, [label for label in labels if label not in EVERYTHING] or None)
    if answer.declined or (query == Query(query.names) and not any(n.qualifier for n in names)):
        return answer
    note = " With --paper, nothing but the class narrows that list."
    return replace(answer, answer=answer.answer + note, count=None)


def _labels(request: Request, message: str) -> list[str] | None:
    """The labels as the message spells them. A lone one leaves nothing to choose between."""
    names = dict.fromkeys(request.query.names)
    spelt = [re.search(re.escape(name), message, re.IGNORECASE) for name in names]
    labels = [found[0] if found else name for found, name in zip(spelt, names, strict=True)]
    return checked_labels(labels) if len(labels) > 1 else None


def _help(study: Study) -> str:
    searched = study.searched if study.operations.config.detector else []
    finds = f"In this image I can find, count and measure {plurals(searched)}. " if searched else ""
    return (
        f"{finds}I can describe or classify the image, relate two objects, analyse a region, "
        "and draft a flight. Try: describe it; find everything; how long is the largest?; "
        "what is in the top left?"
    )


def _region(study: Study, query: Query) -> Box:
    if query.names or query.rank:
        xyxy_px = _exactly(1, choose(study, query), study).objects.xyxy_px[0]
        reach_px = _SURROUNDINGS * max(boxes.sizes(xyxy_px).max(), 32)
        around = np.tile(boxes.centres(xyxy_px), 2) + reach_px * np.array([-1, -1, 1, 1])
        return study.box(around.tolist(), "region")
    if query.numbers:
        return study.box(query.numbers, "region")
    if query.region == "box":
        raise _Unclear("Give the region as X1,Y1,X2,Y2 in pixels, or in words: the top left.")
    return study.ground.region_box(query.region) if query.region else (0, 0, *study.scene.size_px)


def _relate(study: Study, request: Request, as_paper: bool) -> Answer:
    if len(request.boxes) == 2:
        typed = (study.box(box, "box") for box in request.boxes)
        return (paper.relate if as_paper else relate)(study, *typed)
    if as_paper:
        raise _Unclear("With --paper, give both objects as boxes: X1,Y1,X2,Y2 and X1,Y1,X2,Y2.")
    if len(request.queries) == 2:
        sides = [_exactly(1, choose(study, query), study) for query in request.queries]
    else:
        both = _exactly(2, _pair(study, request.query), study).objects
        sides = [Selection(both[0], ranked="one {}"), Selection(both[1], ranked="the other {}")]
    one, other = (side.objects for side in sides)
    pair = tuple(one.xyxy_px[0].tolist()), tuple(other.xyxy_px[0].tolist())
    if pair[0] == pair[1]:
        raise _Unclear(sentence(f"{listed(s.description for s in sides)} are the same object"))
    relation = Relation(str(one.labels[0]), relation_of(*pair), str(other.labels[0]))
    words = f"{sides[0].description} is {relation.relation} {sides[1].description}"
    return related(study, relation, pair, [float(one.scores[0]), float(other.scores[0])], words)


def _pair(study: Study, query: Query) -> Selection:
    """Two objects named at once. After "which is nearest to it?", they are those two."""
    last = study.last
    if query.names in (("them",), ("it",), ()) and not query.rank and last and last.with_anchor:
        return last.with_anchor
    return choose(study, query)


def _exactly(count: int, chosen: Selection, study: Study) -> Selection:
    if chosen.unknown:
        raise _Unclear(refusal(study, chosen.unknown))
    found = f"I found {how_many_words(chosen)}"
    if chosen.unapplied:
        raise _Unclear(f"{found}. {caveats(chosen)}")
    if len(chosen.objects) > count:
        raise _Unclear(f"{found}. Say which, as in: the largest, or the westernmost.")
    if len(chosen.objects) < count:
        raise _Unclear(f"{found}, and this needs {count}.")
    return chosen
