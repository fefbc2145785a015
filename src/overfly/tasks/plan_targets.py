"""Ground an instruction's places in the objects and landmarks: exactly one each, or no flight."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.detections import Detections
from overfly.core.place import Place
from overfly.core.words import listed, plural, tally, with_article
from overfly.flight.limits import Refusal
from overfly.tasks.names import name_words, resolve_name, slips
from overfly.tasks.query import Query
from overfly.tasks.select import select
from overfly.tasks.selection import Inventory, Selection

_MOST_LISTED = 5
# Shorter words have too many real neighbours for a slip to be forgiven: east and last.
_LEAST_TYPO_LETTERS = 5


class Spot(NamedTuple):
    """One object or landmark, the words for it, and any words that could not be checked."""

    name: str
    row: Detections
    is_object: bool
    unchecked: tuple[str, ...] = ()


def mentioned(name: str, instruction: str) -> bool:
    """Whether every word of a landmark's name is there, lest pier 8 be taken for pier 7."""
    said, words = _words(instruction), _words(name)
    return bool(words) and all(word in said or _mistyped(word, said) for word in words)


def with_names_joined(instruction: str, names: Sequence[str]) -> str:
    """Write each landmark as one word, lest `North Gate` be read as the gate farthest north."""
    for name in sorted(filter(_words, names), key=len, reverse=True):
        pattern = r"(?:'s)?[\W_]*(?:the )?".join(_words(name)) + r"(?:'s)?"
        joined = "".join(name_words(name))
        instruction = re.sub(rf"\b{pattern}\b", joined, instruction, flags=re.IGNORECASE)
    return instruction


def as_landmarks(names: Sequence[str], xy_px: Floats, place: Place | None) -> Detections:
    """Named points, as a selection wants them."""
    points_px = np.reshape(xy_px, (-1, 2))
    return Detections(np.tile(points_px, 2), np.array(names, str), np.ones(len(names)), place)


def pick(query: Query, inventory: Inventory, why_not: Callable[[str], str]) -> Spot:
    """The one place that a query means. `why_not` explains a name that was not searched for."""
    chosen = select(query, inventory)
    for name in chosen.unknown:
        if name == "it":
            raise Refusal("nothing has been picked out yet. Name the target.")
        raise Refusal(why_not(name))
    # Adjectives cannot mislead when there is only one to choose from.
    alone = chosen.kinds is not None and len(chosen.kinds.objects) == 1
    adjectives = {resolve_name(name, inventory.searched).qualifier for name in query.names}
    if unapplied := [words for words in chosen.unapplied if not (alone and words in adjectives)]:
        raise Refusal(
            f"I cannot apply {listed(map(repr, unapplied))}. Pick the target by its class, size, "
            "position or a landmark, and give places to keep out of with --avoid."
        )
    if not len(chosen.objects):
        found = tally(inventory.objects.counts) or "nothing"
        raise Refusal(f"nothing fits {_wanted(chosen)}. I found {found}.")
    if len(chosen.objects) > 1 or chosen.tied:
        raise Refusal(_several(chosen, inventory))
    is_object = bool((inventory.objects.xyxy_px == chosen.objects.xyxy_px).all(axis=1).any())
    name = chosen.description if is_object or chosen.ranked else str(chosen.objects.labels[0])
    return Spot(name, chosen.objects, is_object, chosen.unapplied)


def position(xy_px: Floats, place: Place | None) -> str:
    """Latitude and longitude, or pixels where there is no place."""
    lon, lat = place.to_lonlat(xy_px[None])[0] if place else (np.nan, np.nan)
    return f"{lat:.6f},{lon:.6f}" if np.isfinite(lon) else f"pixel {xy_px[0]:.0f},{xy_px[1]:.0f}"


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+|\d+", text.lower().replace("'s", ""))
    return [word for word in words if word != "the"]


def _mistyped(word: str, said: list[str]) -> bool:
    alike = (own for own in said if abs(len(word) - len(own)) < 2)
    long_enough = len(word) >= _LEAST_TYPO_LETTERS and word.isalpha()
    return long_enough and any(slips(own, word) < 2 for own in alike)


def _wanted(chosen: Selection) -> str:
    return repr(chosen.ranked.replace("{}", chosen.noun(1), 1) or with_article(chosen.noun(1)))


def _several(chosen: Selection, inventory: Inventory) -> str:
    objects = chosen.group.objects if chosen.tied and chosen.group else chosen.objects
    places = [
        position(xy_px, inventory.ground.place) for xy_px in objects.centres_px[:_MOST_LISTED]
    ]
    more = f"; and {len(objects) - len(places):,} more" if len(objects) > len(places) else ""
    label = str(objects.labels[0])
    kind = plural(label) if len(set(objects.labels)) == 1 else "objects"
    fit = f"{kind} tie for {_wanted(chosen)}" if chosen.tied else f"{len(objects):,} {kind} fit"
    return (
        f"{fit}, at {'; '.join(places)}{more}. Say which, such as 'the nearest {label}' or "
        f"'the westernmost {label}'."
    )
