"""Find, count, measure and compare objects. Boxes answer; the encoder is not run."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from overfly.core.answer import Answer, Task
from overfly.core.words import listed, plural, sentence, tally
from overfly.tasks.comparisons import count_verdict, order_verdict
from overfly.tasks.detect import detect, detector_config
from overfly.tasks.ground import Ground
from overfly.tasks.object_words import caveats, how_many_words, particulars, size_range
from overfly.tasks.query import Query, Request
from overfly.tasks.select import select
from overfly.tasks.selection import Selection
from overfly.tasks.study import Study
from overfly.tasks.unknown import answer_unknown, is_unknown, refusal


def census(study: Study, request: Request, message: str) -> Answer:
    """Answer `find`, `count`, `any` or `size`, and remember the objects for the next turn."""
    query = request.query
    if is_unknown(study, query):
        return answer_unknown(study, request, message)
    if study.scan().declined:
        return study.decline(request.task, study.scan().answer)
    chosen = choose(study, query)
    if chosen.unknown == ("it",):
        return study.decline(request.task, refusal(study, chosen.unknown))
    study.last = chosen
    if request.verb == "size":
        words = _sizes(chosen, study.ground)
    elif chosen.ranked or query.names == ("it",):
        words = _picked(chosen, study.ground)
    else:
        words = _WORDS[request.verb](chosen, study.ground)
        verdict = count_verdict(message, len(chosen.objects)) if _is_exact(chosen) else None
        words = (
            f"{verdict} {words.removeprefix('Yes. ').removeprefix('No. ')}" if verdict else words
        )
    counts = request.verb != "size" and _is_exact(chosen) and not chosen.ranked
    return _answer(study, request.task, [words], chosen, len(chosen.objects) if counts else None)


def compare(study: Study, request: Request, message: str) -> Answer:
    """Count two sets."""
    request = replace(request, queries=request.sets)
    if any(is_unknown(study, query) for query in request.queries):
        return answer_unknown(study, request, message)
    one, other = (choose(study, query) for query in request.queries)
    both = replace(one, unknown=one.unknown + other.unknown).ignoring(*other.unapplied)
    verdict = order_verdict(message, len(one.objects), len(other.objects))
    words = f"I found {how_many_words(one)} and {how_many_words(other)}."
    parts = [verdict if _is_exact(both) else None, words, caveats(both)]
    parts += [refusal(study, both.unknown)] if both.unknown else []
    everything = study.objects()
    chosen = {tuple(box) for side in (one, other) for box in side.objects.xyxy_px.tolist()}
    rows = [row for row, box in enumerate(everything.xyxy_px.tolist()) if tuple(box) in chosen]
    text = " ".join(filter(None, parts))
    searched = list(dict.fromkeys(one.labels + other.labels))
    return study.answer("vqa", text, detections=everything[rows], searched=searched)


def choose(study: Study, query: Query) -> Selection:
    """Run a query. One with a score of its own replaces the thresholds, as `--min-score` does."""
    inventory = study.inventory()
    support = detector_config(study.operations).supported(study.scene.modality).values()
    if query.min_score is not None and any(query.min_score < own.min_score for own in support):
        scan = detect(
            study.operations, study.scene, None, query.min_score, progress=study.listener.progress
        )
        if scan.detections is not None:
            inventory = replace(inventory, objects=scan.detections.counted)
    return select(query, inventory)


def _is_exact(chosen: Selection) -> bool:
    return not (chosen.unapplied or chosen.unknown)


def _answer(
    study: Study, task: Task, parts: list[str], chosen: Selection, count: int | None
) -> Answer:
    parts.append(caveats(chosen))
    found = study.scan().detections
    if found is not None and "ship" in chosen.labels and not (chosen.ranked or chosen.conditions):
        inland = len(found) - len(found.counted)
        parts.append(f"Not counted: {inland:,} far inland." if inland else "")
    if chosen.unknown:
        parts.append(refusal(study, chosen.unknown))
    text = " ".join(filter(None, parts))
    return study.answer(
        task, text, detections=chosen.objects, searched=list(chosen.labels), count=count
    )


def _by_class(chosen: Selection) -> str:
    """For several classes at once, how many of each, and which had none."""
    counts = chosen.objects.counts
    if len(chosen.labels) < 2 or not (counts or len(chosen.labels) > 3):
        return "."
    absent = listed(plural(label) for label in chosen.labels if label not in counts)
    searched = f" {'Also searched' if counts else 'Searched'} for {absent}." if absent else ""
    return (f": {tally(counts)}." if counts else ".") + searched


def _total(chosen: Selection) -> str:
    mixed = len(chosen.labels) > 1 and len(chosen.objects) > 0
    return how_many_words(replace(chosen, labels=()) if mixed else chosen) + _by_class(chosen)


def _counted(chosen: Selection, ground: Ground) -> str:
    if chosen.unapplied:
        return f"In all I found {_total(chosen)}"
    return f"I {'count' if len(chosen.objects) else 'found'} {_total(chosen)}"


def _present(chosen: Selection, ground: Ground) -> str:
    if not len(chosen.objects):
        return f"{'' if chosen.unknown else 'No. '}I found {_total(chosen)}"
    return f"{'In all' if chosen.unapplied else 'Yes.'} I found {_total(chosen)}"


def _found(chosen: Selection, ground: Ground) -> str:
    return f"Found {_total(chosen)}" + _listing(chosen, ground)


def _picked(chosen: Selection, ground: Ground) -> str:
    """A superlative's choice, or one object that was mentioned before."""
    if not len(chosen.objects):
        group = chosen.group or chosen
        others = f"{'only ' * bool(len(group.objects))}{how_many_words(group)}"
        return f"Nothing fits {chosen.description}: I found {others}."
    if len(chosen.objects) == 1:
        return sentence(f"{chosen.description} is {particulars(chosen, ground)[0]}")
    words = f"{chosen.description} are {size_range(chosen.objects, ground)}"
    return sentence(words) + _listing(chosen, ground)


def _listing(chosen: Selection, ground: Ground) -> str:
    lines = particulars(chosen, ground)
    labels = chosen.objects.labels
    return "".join(f"\n- {label}, {line}." for label, line in zip(labels, lines, strict=False))


def _sizes(chosen: Selection, ground: Ground) -> str:
    if not len(chosen.objects):
        return _picked(chosen, ground)
    sides = ground.sides(chosen.objects.xyxy_px)
    if np.isnan(sides).any():
        return _sizes(chosen, ground.in_pixels)
    length, width = map(ground.say, sides.mean(axis=0))
    if len(sides) == 1:
        words = f"{chosen.description} is {length} long: its box is {length} by {width}"
    else:
        words = (
            f"{chosen.description} are {size_range(chosen.objects, ground)}, {length} on average"
        )
    return sentence(words) + " That is in pixels, for want of a scale." * (ground.unit == "px")


_WORDS: dict[str, Callable[[Selection, Ground], str]] = {
    "find": _found,
    "count": _counted,
    "any": _present,
}
