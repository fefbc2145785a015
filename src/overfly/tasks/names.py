"""From the user's word for a thing to the checkpoint's class: plurals, synonyms and typos."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from overfly.core.words import plural

SYNONYMS = {
    "ship": "boat, vessel, watercraft, sea vessel, marine vessel, maritime vessel, naval craft",
    "airplane": "plane, aircraft, aeroplane, aero plane, air plane, jet, airframe",
    "vehicle": "car, auto, automobile, motor vehicle, road vehicle, motorcar, motor car",
    "person": "human, human being, pedestrian, individual, persons, peoples, ppl, folk, anyone, "
    "anybody, someone, somebody, human figure, figure, personnel",
    "bicycle": "bike, cycle, pushbike, push bike",
    "storage tank": "tank, oil tank, fuel tank, oil storage tank, fuel storage tank, "
    "petroleum tank, oil storage",
    "harbor": "harbour, port, dock, marina, pier, wharf, quay, jetty, seaport",
    "baseball diamond": "baseball field, ballpark, ball field, baseball pitch, baseball ground, "
    "diamond, baseball park, baseball court",
    "tennis court": "tennis, tennis field",
    "basketball court": "basketball, basketball field",
    "ground track field": "running track, athletics track, track field, athletic track, "
    "athletics field, track and field, ground track, sports track, athletic field",
    "bridge": "viaduct",
}
# Kinds of a class that its boxes do not tell apart.
KINDS = {
    "ship": "tanker, freighter, ferry, yacht, sailboat, trawler, barge, tug, tugboat, warship, "
    "carrier, speedboat, motorboat, dinghy, liner, catamaran, lifeboat",
    "airplane": "airliner, jetliner, fighter, bomber, glider, boeing, airbus, cessna, turboprop",
    "vehicle": "truck, lorry, van, bus, suv, sedan, taxi, pickup, ambulance, jeep, minivan",
    "person": "man, woman, child, kid, adult, hiker, survivor, swimmer, victim, walker, worker, "
    "casualty, runner, cyclist, climber, boy, girl",
    "storage tank": "silo",
}
# Names for whatever can be found.
EVERYTHING = frozenset(
    ["all", "everything", "anything", "something", "stuff"]
    + [
        form
        for name in ("object", "thing", "target", "item", "detection", "feature", "entity")
        for form in (name, plural(name))
    ]
)
# Words that narrow nothing.
_IDLE = """
    a all an any detected different distinct each every individual of other possible potential
    separate single some the these those total visible
    """.split()  # noqa: SIM905
# Real words that are one slip of the finger from a class.
_NOT_TYPOS = """
    antibody arbor automotive bake baker bank bark bars bat beat bile bite boar boast bolt boot
    bot bout bride cans caps carb card care carp cart cats char chip circle coat deck dike doc
    duck fold fork fort fridge goat hike humane jeans lane large line lock marine moat nets pal
    pane parson part peer persona pets petty pie place plain plan planet plank plant plate poet
    pole pore pork post pot prison quad ridge rock shim shin shop skip slip sport strip tack
    talk task thank track tricycle trunk vesicle water
    """.split()  # noqa: SIM905


class Name(NamedTuple):
    """The class that a phrase names, if any, and the part of it that the class leaves out."""

    label: str | None
    qualifier: str = ""


def resolve_name(phrase: str, classes: Iterable[str]) -> Name:
    """Read `red cars` as the class `vehicle` with the qualifier `red`."""
    words = [word for word in name_words(phrase) if word not in _IDLE] or name_words(phrase)
    forms = _forms(tuple(classes))
    for start in range(len(words)):
        ending = "".join(words[start:])
        if form := ending if ending in forms else _misspelt(ending, forms):
            label, is_kind = forms[form]
            return Name(label, " ".join(words if is_kind else words[:start]))
    return Name(None)


def spellings(classes: Iterable[str]) -> dict[str, str]:
    """Every word for a class or for a kind of it, singular and plural, to the class."""
    return {form: label for form, label, _ in _entries(tuple(classes))}


def name_words(phrase: str) -> list[str]:
    """The lower-case words of a name, however they were joined."""
    return re.findall(r"[^\W_]+", phrase.lower().replace("'s", ""))


@lru_cache(maxsize=64)
def _forms(classes: tuple[str, ...]) -> dict[str, tuple[str, bool]]:
    """Each spelling without its spaces, to its class and whether it is only a kind of that."""
    return {"".join(name_words(form)): (label, kind) for form, label, kind in _entries(classes)}


def _entries(classes: tuple[str, ...]) -> list[tuple[str, str, bool]]:
    """Later entries win, so a class of the user's own beats a synonym."""
    names = [
        (name, label, table is KINDS)
        for table in (KINDS, SYNONYMS)
        for label in classes
        for name in _relatives(label, table)
    ]
    return [
        (form, label, is_kind)
        for name, label, is_kind in names + [(label, label, False) for label in classes]
        for form in (f"{name}s", plural(name), name)
    ]


def _relatives(label: str, table: dict[str, str]) -> list[str]:
    return table[label].split(", ") if label in table else []


def _misspelt(word: str, forms: dict[str, tuple[str, bool]]) -> str | None:
    if len(word) < 4 or word in _NOT_TYPOS or word.removesuffix("s") in _NOT_TYPOS:
        return None
    allowed = 1 if len(word) < 10 else 2
    near = [
        (slips(word, form), form)
        for form, (_, is_kind) in forms.items()
        if not is_kind
        and len(form) > 3
        and abs(len(form) - len(word)) <= allowed
        and _could_slip(word, form)
    ]
    fewest, form = min(near, default=(allowed + 1, ""))
    return form if fewest <= allowed else None


def _could_slip(word: str, form: str) -> bool:
    """Short words have many real neighbours, so they must keep their first letter."""
    return word[0] == form[0] or sorted(word) == sorted(form) or len(word) > 6


def slips(typed: str, meant: str) -> int:
    """How many letters were added, dropped, changed or swapped."""
    rows = [list(range(len(meant) + 1))]
    for i, letter in enumerate(typed, 1):
        row = [i]
        for j, other in enumerate(meant, 1):
            row.append(min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != other)))
            if i > 1 and j > 1 and (letter, typed[i - 2]) == (meant[j - 2], other):
                row[-1] = min(row[-1], rows[-2][j - 2] + 1)
        rows.append(row)
    return rows[-1][-1]
