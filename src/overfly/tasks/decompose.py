"""Instruction decomposition: a region's direction, its objects, their relations and a summary."""

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.words import counted
from overfly.dialect.reasoning import Decomposition
from overfly.tasks.detect_scope import plurals
from overfly.tasks.relations import direction_of, relations_among
from overfly.tasks.selection import Selection
from overfly.tasks.study import Study

# The words list this many boxes of a class, and relations; the typed results have them all.
_MOST_LISTED = 8


def decompose(study: Study, region_px: Box) -> Answer:
    """Each object is related to its nearest neighbour in the region."""
    if not study.searched:
        return study.decline("decompose", study.scan().answer)
    objects = study.objects(region_px)
    direction = direction_of(region_px, study.scene.size_px)
    parts = Decomposition(direction, objects, relations_among(objects.xyxy_px))
    study.last = Selection(objects, tuple(study.searched), ("in that region",))
    return decomposed(study, parts, f" Searched for {plurals(study.searched)}.", study.searched)


def decomposed(
    study: Study,
    parts: Decomposition,
    note: str = "",
    searched: list[str] | None = None,
    truncated: bool = False,
) -> Answer:
    """The paper's four steps, with boxes in pixels."""
    direction, objects, relations = parts
    places = [str(box).replace(" ", "") for box in objects.xyxy_px.round().astype(int).tolist()]
    labels = objects.labels.tolist()
    groups = "; ".join(
        f"{counted(count, label)} at "
        + _some([place for place, own in zip(places, labels, strict=True) if own == label], ", ")
        for label, count in objects.counts.items()
    )
    links = _some(
        [
            f"the {labels[i]} {places[i]} is {r} the {labels[j]} {places[j]}"
            for i, r, j in relations
        ],
        "; ",
    )
    text = (
        f"Step 1: Locate the target area: The target area is at the {direction} of the image.\n"
        f"Step 2: Perform object detection: There {_are(len(objects), 'entity')} in the target area"
        f"{groups and f', including: {groups}'}.{note}\n"
        f"Step 3: Perform relation analysis: There {_are(len(relations), 'relation')} found"
        f"{links and f': {links}'}.\n"
        f"Step 4: Perform context summary: {counted(len(objects.counts), 'object type')} with "
        f"{counted(len(relations), 'interaction')}."
    )
    typed = {"direction": direction, "detections": objects, "relations": relations}
    count = None if truncated else len(objects)
    return study.answer("decompose", text, truncated, searched=searched, count=count, **typed)


def _are(count: int, noun: str) -> str:
    return f"{'is' if count == 1 else 'are'} {counted(count, noun)}"


def _some(items: list[str], separator: str) -> str:
    return separator.join(items[:_MOST_LISTED] + ["and others"] * (len(items) > _MOST_LISTED))
