"""How many of each thing a record must show, at least and at most, from all that it says."""

import math
import random
import re
from typing import NamedTuple

from overfly.core.words import plural, with_article
from overfly.datasets.record import Record
from overfly.datasets.samples.framing import is_boxed
from overfly.tasks.scenes import WIDE_SCENES, other_names

Amounts = dict[str, tuple[float, float]]

_NONE, _SOME, _FEW, _MANY = (0, 0), (1, math.inf), (1, 4), (5, math.inf)
_COUNT_QUESTION = re.compile(
    r"(?:How many|What is the (?:number|amount) of) ([a-z ]+?)s(?: are there)?(?: in the image)?\?"
)
_HOUSING = ("dense residential", "medium residential", "mobile home park")
_BY_STREETS = ("buildings", "intersection", "tennis court", "golf course")
_HOMES = ("building", "house", "residential building")
_OFTEN_ASKED = ("building", "road", "water area", "residential building", "commercial building")
_ODD_KINDS = ("square", "circular")
_ALL_KINDS = ("small", "medium", "large", "rectangular", *_ODD_KINDS)
_PLACINGS = ("next to", "at the top of", "at the bottom of", "on the left of", "on the right of")
# What can be asked about, and the entries of `contains` that mean it.
_BY_CONTENT = {
    "building": ("buildings", "mobile home"),
    "house": (),
    "water area": ("water", "sea"),
    "grass area": ("grass",),
    "tree": ("trees",),
    "farmland": ("field",),
    "field": ("field",),
    "sand area": ("sand",),
    "paved area": ("pavement",),
    "bare soil area": ("bare soil",),
    "mobile home": ("mobile home",),
    "car": ("vehicle", "cars"),
    "boat": ("ship",),
    "airplane": ("airplane",),
}
# Things that have a scene of their own, and are seldom in another.
_BY_SCENE = ("beach", "golf course", "runway", "river", "overpass", "harbor", "baseball diamond")
_IN_CAPTIONS = (
    "swimming pool", "lawn", "plant", "bunker", "wave", "parking lot", "bridge", "lake", "island",
    "mountain", "forest", "desert", "wetland", "intersection", "freeway", "tennis court", "roof",
    "storage tank", "villa", "trail", "highway", "factory", "meadow", "bush", "pond", "shore",
)  # fmt: skip
# So seldom in a small chip that no is a safe answer.
_RARE = (
    "cemetery", "theatre", "university", "military area", "place of worship", "wetland", "heath",
    "hospital", "nature reserve", "quarry", "stadium", "railway", "dam", "lighthouse", "glacier",
    "construction area", "playground", "school", "volcano", "wind turbine", "orchard",
    "vineyard", "industrial area", "port", "prison", "landfill", "salt marsh", "camp site",
    "market", "museum", "library", "zoo", "monument", "town hall", "fire station", "power plant",
    "pedestrian zone", "castle", "basin", "reservoir", "canal", "warehouse yard", "bus depot",
    "garden plot", "greenhouse", "sports centre", "fairground", "retail area", "brownfield",
)  # fmt: skip


class Thing(NamedTuple):
    """Something to ask about, and how many there are at least and at most."""

    name: str
    amount: tuple[float, float]
    placing: str = ""

    @property
    def one(self) -> str:
        return with_article(self.name) + self.placing

    @property
    def many(self) -> str:
        return plural(self.name) + self.placing


def known_amounts(record: Record) -> Amounts:
    """From boxes, from answers to counting questions, or from the scene and its contents."""
    amounts: Amounts = {}
    if record.contains is not None:
        amounts = _from_contents(set(record.contains), record.scene or "")
    if record.scene and record.modality == "opt" and record.scene not in WIDE_SCENES:
        amounts |= _from_words(record.scene, " ".join(record.captions).lower())
    for label in dict.fromkeys([*record.complete, *record.labels] if is_boxed(record) else ()):
        count = record.labels.count(label)
        amounts[label] = count, count if label in record.complete else math.inf
    for question in record.questions:
        name = _COUNT_QUESTION.fullmatch(question.question)
        if name and question.answer.isdecimal() and not re.search(r"\b(of|to)\b", name[1]):
            amounts[name[1]] = int(question.answer), int(question.answer)
    return amounts


def draw_thing(amounts: Amounts, rng: random.Random) -> Thing:
    """A known thing, at times narrowed by its kind or place where that leaves its amount known."""
    present = [name for name, (least, _) in amounts.items() if least]
    often = [name for name in _OFTEN_ASKED if name in amounts]
    name = rng.choice(rng.choice([present, often, often, [], []]) or list(amounts))
    thing, chance = Thing(name, amounts[name]), rng.random()
    is_street = amounts.get("house") == _MANY and name in (*_HOMES, "road")
    if chance > 0.45 or not (is_street or thing.amount == _NONE) or name.startswith(_ALL_KINDS):
        return thing
    amount = _SOME if is_street else _NONE
    if chance < 0.15:
        other = rng.choice(("road", *_HOMES))
        return Thing(name, amount, f" {rng.choice(_PLACINGS)} {rng.choice(['a', 'the'])} {other}")
    kind = rng.choice(_ALL_KINDS)
    if is_street and name == "road":
        return thing
    return Thing(f"{kind} {name}", _NONE if kind in _ODD_KINDS else amount)


def same_thing(first: Thing, second: Thing) -> bool:
    """In a street of houses, every building is one."""
    return all(thing.name in _HOMES and thing.amount == _MANY for thing in (first, second))


def _from_words(scene: str, captions: str) -> Amounts:
    """A caption is evidence of what it names, but none of what it leaves out."""
    amounts: Amounts = {name: _FEW if name == scene else _NONE for name in _BY_SCENE}
    amounts |= dict.fromkeys(other_names(scene)[:1] if scene in _BY_SCENE else (), _FEW)
    text = f"{scene} {captions}"
    amounts |= {"commercial building": _SOME} if scene == "commercial area" else {}
    named = (name for name in (*_IN_CAPTIONS, *_BY_SCENE) if re.search(rf"\b{name}s?\b", text))
    return amounts | {name: _SOME for name in named if name != scene or name not in _BY_SCENE}


def _from_contents(contains: set[str], scene: str) -> Amounts:
    amounts: Amounts = dict.fromkeys(_RARE, _NONE)
    amounts |= {name: _SOME if contains & {*by} else _NONE for name, by in _BY_CONTENT.items()}
    if scene in _HOUSING:
        amounts |= {"building": _MANY, "road": _FEW, "residential area": _FEW}
    elif scene in ("freeway", "intersection", "overpass"):
        amounts["road"] = _SOME
    elif "pavement" not in contains:
        amounts["road"] = _NONE
    homes = ("house", "residential building")
    if amounts["building"] == _NONE:
        amounts |= dict.fromkeys((*homes, "commercial building", "residential area"), _NONE)
    elif scene in _HOUSING or scene == "sparse residential":
        amounts |= dict.fromkeys(homes, amounts["building"]) | {"commercial building": _NONE}
    else:
        del amounts["house"]
        # The use of a building does not show from above, and most that stand by streets are homes.
        amounts |= {"residential building": _SOME} if scene in _BY_STREETS else {}
    return amounts
