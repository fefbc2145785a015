"""The lengths, scores and directions that a message holds.

The model decides what each is for, but its grammar admits no others: it cannot invent a region,
miscopy a number, or turn "over" into "under".
"""

import re
from typing import NamedTuple

from overfly.core.words import NUMBER_WORDS
from overfly.tasks.names import slips
from overfly.tasks.query import COMPASS, Length

_UNITS = {
    "nm": r"nmi?|nautical \w+",
    "km": r"kms?|kilo\w+|klicks?",
    "mi": r"mi|miles?",
    "px": r"px|pix\w*",
    "ft": r"ft|feet|foot|'",
    "yd": r"yds?|yards?",
    "m": r"m|mtrs?|mts?|me\w{3,5}",
}
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: n for n, word in enumerate(NUMBER_WORDS)} | {
    word: 10 * n for n, word in enumerate(_TENS, 2)
}
_SPELT = f"(?:{'|'.join(sorted([*_VALUES, 'hundred', 'thousand'], key=len, reverse=True))})"
_NUMBER = rf"\d*\.?\d+|half an?|(?:an? )?{_SPELT}(?:(?:[ -]|(?<=hundred) and ){_SPELT})*|an?"
_LENGTH = re.compile(
    rf"(?<![\w.])(?:(?P<low>{_NUMBER})(?: and | to | ?[-\u2013] ?))??(?P<high>{_NUMBER})"
    rf"\+?[ -]?(?:{'|'.join(f'(?P<{unit}>{form})' for unit, form in _UNITS.items())})(?!\w)"
)
_MORE = (
    r"over|above|more|longer|bigger|larger|greater|wider|exceed\w*|least|min\w*|beyond|>|f[au]rther"
)
_LESS = r"under|below|less|shorter|smaller|most|max\w*|within|closer|nearer|up to|<"
_BEFORE = re.compile(
    rf"(?:(?<!\w)(?P<more>{_MORE})|(?<!\w)(?P<less>{_LESS}))(?:=| th[ae]n| of)? ?(?:about |roughly )?$"
)
_AFTER = re.compile(
    rf"(?:(?P<more>\+| plus| (or|and) ({_MORE}|up)| min(imum)?)"
    rf"|(?P<less> (or|and) ({_LESS})| max(imum)?| at most))(?!\w| th[ae]n| ?({_NUMBER})\b| ?\d)"
)
_NOT = re.compile(r"(\bno|\bnot|\bnever|n't|\bdont|\barent|\bisnt) (be |any )?$")
# Words that may turn a limit round from further off: "ignore those under 5 m".
_DOUBT = re.compile(
    r"\b(no|not|none|nothing|ignor|skip|exclu|except|leav|without|drop|but|hide)|n't"
)
_FROM = re.compile(r" (away|from|of|around|radius)\b")

_AXES = {
    "north": "north", "south": "south", "east": "east", "west": "west", "top": "top",
    "upper": "top", "above": "top", "high": "top", "up": "top", "bottom": "bottom",
    "low": "bottom", "below": "bottom", "down": "bottom", "under": "bottom", "beneath": "bottom",
    "left": "left", "right": "right", "cent": "center", "mid": "center", "heart": "center",
}  # fmt: skip
_SHORT = {"n": "north", "s": "south", "e": "east", "w": "west"}


class Limit(NamedTuple):
    """A length in a message. `bound` is 1 for "more than", -1 for "less than", 0 if unclear."""

    length: Length
    bound: int
    is_distance: bool
    words: str


def limits(text: str) -> list[Limit]:
    """Each length in a normalised message."""
    found = []
    for match in _LENGTH.finditer(text):
        unit = next(unit for unit in _UNITS if match[unit])
        if match["high"] in ("a", "an") and (unit == "m" and not match[unit].startswith("met")):
            continue
        before, after = text[: match.start()], text[match.end() :]
        is_distance, high = bool(_FROM.match(after)), Length(_value(match["high"]), unit)
        if match["low"]:
            low, high = sorted([Length(_value(match["low"]), unit), high])
            found += [Limit(low, 1, False, match[0]), Limit(high, -1, False, match[0])]
        else:
            found.append(
                Limit(high, _bound(before, "+" * ("+" in match[0]) + after), is_distance, match[0])
            )
    return found


def scores(text: str) -> list[str]:
    """The numbers that could be a least score, as a route writes them."""
    shares = [float(number) for number in re.findall(r"(?<![\d.])0?\.\d+", text)]
    if re.search(r"%|per ?cent|conf|scor|certain|sure|prob|thresh", text):
        shares += [float(n) / 100 for n in re.findall(r"(?<![\d.])\d{1,2}(?![\d.]\d|\d)", text)]
    return [f"{share:g}" for share in shares]


def directions(text: str) -> set[str]:
    """The directions and regions that the message may name, allowing for a slip."""
    said: set[str] = set()
    for word in re.findall(r"[a-z]+", text.replace("'s", "")):
        said |= {axis for stem, axis in _AXES.items() if _has(word, stem)}
        if re.fullmatch("[ns]?[ew]?", word):
            said.add("".join(_SHORT[letter] for letter in word))
    said |= {name for name in COMPASS if {name[:5], name[5:]} <= said}
    return said | {f"{a} {b}" for a in said & {"top", "bottom"} for b in said & {"left", "right"}}


def _has(word: str, stem: str) -> bool:
    if word.startswith(stem) or (stem in ("east", "west") and word[5:].startswith(stem)):
        return True
    ends = {word[:size] for size in (len(stem) - 1, len(stem), len(stem) + 1)}
    return len(stem) > 2 and any(
        slips(end, stem) < 2 for end in (ends if len(stem) > 4 else {word})
    )


def _value(words: str) -> float:
    if words[-1].isdigit():
        return float(words)
    total = 0.5 if words.startswith("half") else 0.0
    for word in re.findall(_SPELT, words):
        scale = {"hundred": 100, "thousand": 1000}.get(word)
        total = (
            total + _VALUES[word]
            if scale is None
            else total // 1000 * 1000 + (total % 1000 or 1) * scale
        )
    return total or 1


def _bound(before: str, after: str) -> int:
    sign = _BEFORE.search(before)
    rest = before[: sign.start()] if sign else before
    sign = _AFTER.match(after) or sign
    if sign is None:
        return 0
    bound, negation = 1 if sign["more"] else -1, _NOT.search(rest)
    if _DOUBT.search(rest[: negation.start()] if negation else rest):
        return 0
    return -bound if negation else bound
