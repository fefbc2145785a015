"""How many of each thing a record must show, at least and at most, from all that it says."""

import math
import re

from overfly.datasets.record import Record
from overfly.datasets.samples.framing import is_boxed
from overfly.tasks.scenes import other_names

Amounts = dict[str, tuple[float, float]]

_NONE, _SOME, _FEW, _MANY = (0, 0), (1, math.inf), (1, 4), (5, math.inf)
_COUNT_QUESTION = re.compile(
    r"(?:How many|What is the (?:number|amount) of) ([a-z ]+?)s(?: are there)?(?: in the image)?\?"
)
_HOUSING = ("dense residential", "medium residential", "mobile home park")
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
    "construction area", "playground", "school", "volcano", "wind turbine", "circular building",
)  # fmt: skip


def known_amounts(record: Record) -> Amounts:
    """From boxes, from answers to counting questions, or from the scene and its contents."""
    amounts: Amounts = {}
    if record.contains is not None:
        amounts = _from_contents(set(record.contains), record.scene or "")
    if record.scene and record.modality == "opt":
        amounts |= _from_words(record.scene, " ".join(record.captions).lower())
    for label in dict.fromkeys([*record.complete, *record.labels] if is_boxed(record) else ()):
        count = record.labels.count(label)
        amounts[label] = count, count if label in record.complete else math.inf
    for question in record.questions:
        name = _COUNT_QUESTION.fullmatch(question.question)
        if name and question.answer.isdecimal() and not re.search(r"\b(of|to)\b", name[1]):
            amounts[name[1]] = int(question.answer), int(question.answer)
    return amounts


def _from_words(scene: str, captions: str) -> Amounts:
    """A caption is evidence of what it names, but none of what it leaves out."""
    amounts: Amounts = {name: _FEW if name == scene else _NONE for name in _BY_SCENE}
    amounts |= dict.fromkeys(other_names(scene)[:1] if scene in _BY_SCENE else (), _FEW)
    text = f"{scene} {captions}"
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
        amounts |= {"commercial building": _SOME} if scene == "buildings" else {}
    for name in ("building", "road", "water area", "residential building", "commercial building"):
        if amounts.get(name) == _NONE:
            kinds = ("small", "medium", "large", "square", "rectangular", "circular")
            amounts[f"{kinds[len(contains) % len(kinds)]} {name}"] = _NONE
    return amounts
