"""Requests about things that the detector cannot find. They are never counted as none."""

from collections.abc import Iterable

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.words import listed, plural
from overfly.tasks import vqa
from overfly.tasks.comparisons import order_test
from overfly.tasks.detect import detector_config
from overfly.tasks.detect_scope import why_not
from overfly.tasks.names import resolve_name
from overfly.tasks.query import PRONOUNS, Query, Request
from overfly.tasks.select import select
from overfly.tasks.selection import Inventory
from overfly.tasks.study import Study


def is_unknown(study: Study, query: Query) -> bool:
    """Whether a query names only things that cannot be found here. Nothing is scanned for this."""
    if not query.names or query.names[0] in PRONOUNS:
        return False
    nothing = Inventory(Detections(), study.searched, study.ground)
    return not select(Query(query.names), nothing).labels


def refusal(study: Study, names: Iterable[str]) -> str:
    """Why some things cannot be found, and what can."""
    names = [name for name in names if name not in PRONOUNS]
    if not names:
        return "Nothing has been picked out yet. Name it, as in: the largest ship."
    config = detector_config(study.operations)
    labels = dict.fromkeys(resolve_name(name, config.classes).label or name for name in names)
    return why_not(study.scene, config, *labels) or f"I cannot find {listed(names)}."


def answer_unknown(study: Study, request: Request, message: str) -> Answer:
    """Decline to locate or measure; estimate presence, order and number."""
    study.last = None
    names = [name for query in request.queries if is_unknown(study, query) for name in query.names]
    config = detector_config(study.operations)
    classes = {resolve_name(name, config.classes).label for name in names} - {None}
    too_small = classes & set(config.supported(study.scene.modality))
    if request.verb in ("find", "size") or too_small:
        return study.decline(request.task, refusal(study, names))
    region_px = _region(study, request)
    if reason := study.too_large(region_px):
        return study.decline("vqa", f"{refusal(study, names)} {reason}")
    words, denies = _estimate(study, request, message, region_px)
    # The likes of people are too small for one view, so that not to see one says nothing.
    if classes and denies:
        return study.decline("vqa", refusal(study, names))
    return vqa.estimated(study, words)


def plain_question(request: Request) -> str:
    """A whole question, for a message such as "and roads?" that is none."""
    first, last = (listed(map(plural, request.queries[i].names), "or") for i in (0, -1))
    forms = {"any": f"Are there any {first}?", "compare": f"Are there more {first} than {last}?"}
    return forms.get(request.verb, f"How many {first} are there?")


def _estimate(
    study: Study, request: Request, message: str, region_px: Box | None
) -> tuple[str, bool]:
    """The model's answer in words, and whether that says that something is absent."""
    if request.verb == "count":
        number = vqa.how_many(study, message, region_px)
        return (f"about {number:,}" if number else "none that I can make out"), not number
    if request.verb == "compare" and order_test(message) is None:
        first, second = (listed(map(plural, query.names)) for query in request.queries)
        more = vqa.is_so(study, plain_question(request), region_px)
        return f"there seem to be {'more' if more else 'no more'} {first} than {second}", False
    is_so = vqa.is_so(study, message, region_px)
    return ("yes" if is_so else "no"), request.verb == "any" and not is_so


def _region(study: Study, request: Request) -> Box | None:
    query = request.query
    if request.boxes:
        return study.box(request.boxes[0], "region")
    if request.verb != "compare" and query.region not in (None, "box") and not query.outside:
        return study.ground.region_box(str(query.region))
    return None
