"""Wordings from the model-written rules in `wordings/`, each with the route that it means.

A file has sections, `## name`, of rules. Sections of one name add up across files.

    3* (how many|number of) {things} [here] | {things} count => count {things}

`3*` is a weight. `|` parts wordings, `(a|b)` is a choice and `[a]` is there half of the time.
`{name}` draws from a section, `{name?}` a third of the time, `{name+s}` in the plural; a digit,
as in `{name2}`, tells two draws apart. After `=>`, a slot stands for the route of its draw.
With no `=>`, the route is those of the slots in turn; in a section `## name copy`, the text itself.
"""

import random
import re
import string
from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from overfly.core.words import plural

_SLOT = re.compile(r"\{([a-z_]+)(\d?)(\+s)?(\??)\}")
_GROUP = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_PIECE = re.compile(r"\{[^}]*\}|[a-z]{3,}")
_ONSETS = "b c d f g h j k l m n p r s t v w z br cl dr fl gr kr pl qu sk sn st tr th sh ch"
_ENDINGS = "  n r l t x m k d p ck nd rn let er or ator oid ule ine"
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"


class Wording(NamedTuple):
    """Text, and what it means."""

    text: str
    route: str


class _Rule(NamedTuple):
    text: str
    route: str | None
    copy: bool


def draw(section: str, rng: random.Random, typo_rate: float = 0.0) -> Wording:
    """One wording from a section, with a slip in that share of its words."""
    if section in _MADE:
        made = _MADE[section](rng)
        return Wording(made, made)
    rule = rng.choice(_sections()[section])
    routes: dict[str, str] = {}

    def fill(piece: re.Match[str]) -> str:
        slot = _SLOT.fullmatch(piece[0])
        if slot is None:
            return _slip(piece[0], rng) if rng.random() < typo_rate else piece[0]
        name, digit, many, optional = slot.groups()
        if optional and rng.random() > 1 / 3:
            return ""
        text, route = draw(name, rng, typo_rate)
        routes[name + digit] = plural(route) if many else route
        return plural(text) if many else text

    text = " ".join(_PIECE.sub(fill, _choose(rule.text, rng)).split())
    if rule.route is not None:
        route = _SLOT.sub(lambda slot: routes.get(slot[1] + slot[2], ""), rule.route)
    else:
        route = text if rule.copy else " ".join(routes.values())
    return Wording(text, " ".join(route.split()))


def _choose(text: str, rng: random.Random) -> str:
    def pick(group: re.Match[str]) -> str:
        if group[1] is None and rng.random() < 0.5:
            return ""
        return rng.choice((group[1] or group[2] or "").split("|"))

    count = 1
    while count:
        text, count = _GROUP.subn(pick, text)
    return text


def _slip(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    key = _KEYBOARD[(_KEYBOARD.index(word[at]) + rng.choice([-1, 1])) % len(_KEYBOARD)].strip()
    middle = rng.choice(["", word[at] * 2, key, rng.choice(string.ascii_lowercase)])
    if rng.random() < 0.3:
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return word[:at] + middle + word[at + 1 :]


def _invented(rng: random.Random) -> str:
    syllables = (
        rng.choice(_ONSETS.split()) + rng.choice("aeiou") for _ in range(rng.choice([1, 2, 2, 3]))
    )
    return "".join(syllables) + rng.choice(_ENDINGS.split(" "))


def _number(rng: random.Random) -> str:
    value = 10 ** rng.uniform(0.1, 3.3)
    return f"{float(f'{value:.{rng.choice([1, 1, 2, 2, 3])}g}'):g}"


_MADE = {"invented": _invented, "number": _number, "digit": lambda rng: str(rng.randint(2, 9))}


@cache
def _sections() -> dict[str, list[_Rule]]:
    sections: dict[str, list[_Rule]] = defaultdict(list)
    for path in sorted((files(__package__) / "wordings").iterdir(), key=str):
        for block in re.split(r"^## ", path.read_text("utf-8"), flags=re.MULTILINE)[1:]:
            header, *lines = block.splitlines()
            for line in filter(re.compile(r"[^#\s]").match, lines):
                sections[header.split()[0]] += _rules(line, header.endswith(" copy"))
    return dict(sections)


def _rules(line: str, copy: bool) -> list[_Rule]:
    weight = re.match(r"(\d+)\* ", line)
    texts, arrow, route = line[weight.end() if weight else 0 :].partition(" =>")
    rules = [_Rule(text, route if arrow else None, copy) for text in texts.split(" | ")]
    return rules * (int(weight[1]) if weight else 1)
