"""Run a query on boxes. What cannot be applied is kept, to be said."""

from dataclasses import replace

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Floats, Ints
from overfly.core.detections import Detections
from overfly.core.words import listed, ordinal, plural
from overfly.tasks.ground import Ground
from overfly.tasks.links import centre_distances, linked
from overfly.tasks.names import EVERYTHING, name_words, resolve_name
from overfly.tasks.query import COMPASS, DIRECTIONS, Length, Link, Query, Rank
from overfly.tasks.relations import rows_within
from overfly.tasks.selection import NORTH_IS_UP, Inventory, Selection

__all__ = ["Inventory", "Selection", "region_words", "select"]

# To be in one of these narrows nothing.
_EVERYWHERE = {"image", "picture", "photo", "scene", "frame", "view", "area", "map", "shot"}
_WATER = {"water", "sea", "ocean", "waters"}
_RANK_WORDS = {"center": "most central", "best": "most certain", "worst": "least certain"}


def select(query: Query, inventory: Inventory) -> Selection:
    """The objects that a query means."""
    start = _named(query, inventory)
    group = _filtered(start, query, inventory)
    for words in query.qualifiers:
        group = _qualified(group, words, inventory)
    if query.link:
        group = _linked(group, query.link, inventory)
    if query.names == ("it",) and inventory.last:
        return replace(group, group=start.group, kinds=start.kinds)
    chosen = _ranked(group, query.rank, inventory) if query.rank else group
    return replace(chosen, group=group, kinds=start.kinds or start)


def region_words(region: str, ground: Ground) -> str:
    """`the north half`, saying so if north is only taken to be up."""
    if region == "center":
        return "the middle ninth"
    part = "quarter" if all(DIRECTIONS[region]) else "half"
    return f"the {region} {part}{_north_note(region, ground)}"


def _north_note(direction: str, ground: Ground) -> str:
    return NORTH_IS_UP if direction in COMPASS and ground.place is None else ""


def _named(query: Query, inventory: Inventory) -> Selection:
    """The objects that the names alone mean."""
    last = inventory.last
    match query.names:
        case ("it",):
            return last or Selection(Detections(), unknown=("it",))
        case ("them",) if last:
            return last if len(last.objects) > 1 else last.group or last
        case () if last:
            narrows = query.over or query.under or query.region or query.link or query.min_score
            return (last.kinds if narrows else last.group) or last
        case () | ("them",):
            return _by_name(("all",), inventory)
        case ("box" | "point",) if query.numbers:
            return _typed(query, inventory)
    return _by_name(query.names, inventory)


def _by_name(names: tuple[str, ...], inventory: Inventory) -> Selection:
    landmarks = inventory.landmarks
    landmark, rest = resolve_name(" ".join(names), landmarks.labels.tolist())
    if landmark and not rest:
        return Selection(landmarks[landmarks.labels == landmark], (landmark,))
    labels: list[str] = []
    unknown: list[str] = []
    unapplied: list[str] = []
    for name in names:
        label, qualifier = resolve_name(name, inventory.searched)
        if label is None:
            everything, qualifier = resolve_name(name, sorted(EVERYTHING))
            labels += inventory.searched if everything else []
            unknown += [] if everything else [name]
        else:
            labels.append(label)
        unapplied += [qualifier] if qualifier else []
    objects = inventory.objects[np.isin(inventory.objects.labels, labels)]
    chosen = Selection(objects, tuple(dict.fromkeys(labels)), unknown=tuple(unknown))
    return chosen.ignoring(*unapplied)


def _typed(query: Query, inventory: Inventory) -> Selection:
    """A box in pixels, or a point: latitude and longitude if it has decimals and there is a map."""
    numbers, place = np.array(query.numbers), inventory.ground.place
    if len(numbers) == 2 and place and (numbers % 1).any() and (abs(numbers) <= (90, 180)).all():
        numbers = place.to_px(numbers[None, ::-1])[0]
    name = f"{query.names[0]} {','.join(f'{number:.9g}' for number in query.numbers)}"
    objects = Detections(np.resize(numbers, (1, 4)), np.array([name]), np.ones(1), place)
    return Selection(objects, (name,))


def _filtered(chosen: Selection, query: Query, inventory: Inventory) -> Selection:
    if query.without:
        chosen = _without(chosen, _by_name(query.without, inventory))
    for limit, longer in ((query.over, True), (query.under, False)):
        if limit:
            chosen = _sized(chosen, limit, longer, inventory.ground)
    if query.region:
        chosen = _placed(chosen, query.region, query, inventory.ground)
    if query.min_score is not None:
        confident = chosen.objects.scores >= query.min_score
        chosen = chosen.narrowed(confident, f"with a score of at least {query.min_score:g}")
    return chosen


def _qualified(chosen: Selection, words: str, inventory: Inventory) -> Selection:
    """The one qualifier that boxes can tell is a class: "how many of them are ships?"."""
    label, rest = resolve_name(words, inventory.searched)
    if label is None or rest:
        return chosen.ignoring(words)
    return replace(chosen, objects=chosen.objects[chosen.objects.labels == label], labels=(label,))


def _without(chosen: Selection, left_out: Selection) -> Selection:
    if left_out.unapplied or left_out.unknown:
        return chosen.ignoring(f"except {listed(left_out.unapplied + left_out.unknown)}")
    labels = tuple(label for label in chosen.labels if label not in left_out.labels)
    others = f"other than {listed(map(plural, left_out.labels))}"
    return replace(chosen.narrowed(np.isin(chosen.objects.labels, labels), others), labels=labels)


def _sized(chosen: Selection, limit: Length, longer: bool, ground: Ground) -> Selection:
    words = f"{'longer' if longer else 'shorter'} than {limit}"
    if limit.metres is not None and ground.unit != "m":
        return chosen.ignoring(f"{words}, as the image has no scale")
    frame = ground.in_pixels if limit.metres is None else ground
    lengths, bound = frame.sides(chosen.objects.xyxy_px)[:, 0], limit.metres or limit.value
    if np.isnan(lengths).any():
        chosen = chosen.ignoring(f"{words}, to those too near the horizon to measure")
    return chosen.narrowed(lengths > bound if longer else lengths < bound, words)


def _placed(chosen: Selection, region: str, query: Query, ground: Ground) -> Selection:
    objects = chosen.objects
    if region == "box" and len(query.numbers) != 4:
        return chosen.ignoring("in the box, as none was given as X1,Y1,X2,Y2")
    if region == "box":
        inside = rows_within(objects.xyxy_px, query.numbers)
        words = f"the box {','.join(f'{number:g}' for number in query.numbers)}"
    elif region == "center":
        inside = rows_within(objects.xyxy_px, ground.region_box(region))
        words = region_words(region, ground)
    else:
        inside = np.all(ground.toward(region, objects.centres_px) > 0, axis=1)
        words = region_words(region, ground)
    where = "outside" if query.outside else "in"
    return chosen.narrowed(inside != query.outside, f"{where} {words}")


def _anchor(query: Query, inventory: Inventory) -> Selection:
    """Like `select`, but a region alone stands for its middle."""
    if query.names or query.rank or query.region in (None, "box"):
        return select(query, inventory)
    middle_px = boxes.centres(np.array(inventory.ground.region_box(str(query.region))))
    return _spot(middle_px, str(query.region))


def _spot(xy_px: Floats | tuple[float, float], name: str) -> Selection:
    return Selection(Detections(np.resize(xy_px, (1, 4)), np.array([name]), np.ones(1)), (name,))


def _unusable(anchor: Selection) -> str | None:
    """Why nothing can be measured from an anchor."""
    if anchor.unknown == ("it",):
        return "it, as nothing has been picked out yet"
    if anchor.unknown:
        return f"the {listed(anchor.unknown)}"
    if anchor.unapplied:
        return f"the {anchor.noun(1)} ({listed(anchor.unapplied)})"
    return None if len(anchor.objects) else f"the {anchor.noun(1)}, as none was found"


def _linked(chosen: Selection, link: Link, inventory: Inventory) -> Selection:
    anchor = _anchor(link.anchor, inventory)
    place_words = set(name_words(" ".join(anchor.unknown)))
    idle = _EVERYWHERE | (_WATER if chosen.labels == ("ship",) else set())
    if link.how == "in" and place_words and place_words <= idle | {"open", "whole", "entire"}:
        return chosen
    how = {"far": "far from", "out": "outside"}.get(link.how, link.how)
    if reason := _unusable(anchor):
        return chosen.ignoring(f"{how}{' of' * (how in DIRECTIONS)} {reason}")
    if link.distance and link.distance.metres is not None and inventory.ground.unit != "m":
        return chosen.ignoring(f"{link.distance}, as the image has no scale")
    rows, words = linked(chosen.objects.xyxy_px, anchor.objects.xyxy_px, link, inventory.ground)
    note = _north_note(link.how, inventory.ground)
    return chosen.narrowed(rows, f"{words} {anchor.description}{note}")


def _ranked(group: Selection, rank: Rank, inventory: Inventory) -> Selection:
    if rank.by not in ("nearest", "farthest"):
        merit = _merit(group.objects, rank.by, inventory.ground)
        return _best(group, merit, rank, _north_note(rank.by, inventory.ground))[0]
    anchor = _anchor(rank.anchor, inventory) if rank.anchor else _origin(inventory)
    word = "nearest to" if rank.by == "nearest" else "farthest from"
    if reason := _unusable(anchor):
        return group.ignoring(f"{word} {reason}")
    gaps = centre_distances(group.objects, anchor.objects, inventory.ground)
    merit = -gaps if rank.by == "nearest" else gaps
    chosen, rows = _best(group, merit, rank, f" {word} {anchor.description}")
    return replace(chosen, distances=gaps[rows], with_anchor=_together(chosen, anchor))


def _best(group: Selection, merit: Floats, rank: Rank, tail: str) -> tuple[Selection, Ints]:
    order = np.argsort(-merit, kind="stable")[: np.isfinite(merit).sum()]
    runners = merit[order[rank.count - 1 : rank.count + 1]]
    rows = order[rank.count - 1 if rank.ordinal else 0 : rank.count]
    tied = len(runners) == 2 and bool(np.isclose(*runners))
    words = _rank_words(rank, len(rows)) + tail
    return replace(group, objects=group.objects[rows], ranked=words, tied=tied), rows


def _together(one: Selection, other: Selection) -> Selection | None:
    a, b = one.objects, other.objects
    if len(a) != 1 or len(b) != 1:
        return None
    xyxy_px, labels = np.r_[a.xyxy_px, b.xyxy_px], np.r_[a.labels, b.labels]
    return Selection(Detections(xyxy_px, labels, np.r_[a.scores, b.scores], a.place))


def _origin(inventory: Inventory) -> Selection:
    if inventory.origin_px is not None:
        return _spot(inventory.origin_px, "start")
    if inventory.last and len(inventory.last.objects) == 1:
        return inventory.last
    return _spot(np.divide(inventory.ground.size_px, 2), "center")


def _merit(objects: Detections, by: str, ground: Ground) -> Floats:
    """Higher is more so. Size is the longer side."""
    if by in DIRECTIONS:
        return ground.toward(by, objects.centres_px).sum(axis=1)
    if by == "center":
        return -np.linalg.norm(ground.in_pixels.east_north(objects.centres_px), axis=1)
    values = objects.scores if by in ("best", "worst") else ground.sides(objects.xyxy_px)[:, 0]
    return values if by in ("best", "largest") else -values


def _rank_words(rank: Rank, found: int) -> str:
    number = ordinal(rank.count) if rank.ordinal else str(found) if found > 1 else ""
    if rank.by in DIRECTIONS:
        word = rank.by.replace(" ", "-") + ("ernmost" if rank.by in COMPASS else "most")
    else:
        word = "" if rank.by in ("nearest", "farthest") else _RANK_WORDS.get(rank.by, rank.by)
    return " ".join(filter(None, ["the", number, word, "{}"]))
