"""The lengths, scores and directions that a message holds.

The model decides what each is for, but its grammar admits no others: it cannot invent a region,
miscopy a number, or turn "over" into "under".
"""

import re
from typing import NamedTuple

from overfly.core.words import NUMBER_WORDS, ORDINAL_WORDS, ordinal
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
_NUMBER = rf"\d*\.?\d+|half(?: an?)?|(?:an? )?{_SPELT}(?:(?:[ -]|(?<=hundred) and ){_SPELT})*|an?"
_LENGTH = re.compile(
    rf"(?<![\w.])(?:(?P<low>{_NUMBER})(?: and | to | ?[-\u2013] ?))??(?P<high>{_NUMBER})"
    rf"\+?[ -]?(?:{'|'.join(f'(?P<{unit}>{form})' for unit, form in _UNITS.items())})(?!\w)"
)
_MORE = (
    r"over|above|more|longer|bigger|larger|greater|wider|exceed\w*|least|min\w*|beyond|f[au]rther|>"
)
_LESS = r"under|below|less|shorter|smaller|most|max\w*|within|closer|nearer|up to\b|<"
_BEFORE = re.compile(
    rf"(?<!\w)(?:(?P<more>{_MORE})|(?P<less>{_LESS}))(?:=| th[ae]n| of)? ?(?:about |roughly )?$"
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
_FROM = re.compile(r" (away|from|of|around|radius|or (closer|nearer))\b")

_AXES = {
    "north": "north", "south": "south", "east": "east", "west": "west", "top": "top",
    "upper": "top", "above": "top", "high": "top", "up": "top", "bottom": "bottom",
    "low": "bottom", "below": "bottom", "down": "bottom", "under": "bottom", "beneath": "bottom",
    "left": "left", "right": "right", "centr": "center", "cente": "center",
    "mid": "center", "heart": "center",
}  # fmt: skip
_NO_DIRECTION = re.compile(
    r"'s|^(all ?)?right,|, right\W*$|right (now|away|here)|above ground|up to\b"
    rf"|(count|add|tally|pull|set|sum) up\b|(under|above|below|top) (\d|(an? )?{_SPELT}\b)"
)
_FEW = {"couple": 2, "pair": 2, "both": 2, "few": 3, "dozen": 12}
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
        if match["high"] in ("a", "an") and unit == "m" and not match[unit].startswith("met"):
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
    text = _NO_DIRECTION.sub(" ", text)
    text = re.sub(r"\b(north|south)[ -](east|west)", r"\1\2", text)
    said: set[str] = set()
    for word in re.findall(r"[a-z]+", text):
        axes = [axis for stem, axis in _AXES.items() if _has(word, stem)]
        if re.fullmatch("[ns]?[ew]?", word):
            axes = [_SHORT[letter] for letter in word]
        elif {"north", "south"} & set(axes):
            axes += [axis for axis in ("east", "west") if _has(word[5:], axis)]
        said |= {"".join(axes)} if "".join(axes) in COMPASS else set(axes)
    return said | {f"{a} {b}" for a in said & {"top", "bottom"} for b in said & {"left", "right"}}


def counts(text: str) -> list[str]:
    """The numbers that a superlative could take, as a route writes them: `3`, `2nd`."""
    text = _LENGTH.sub(" ", text)
    words = re.findall(r"\w+", text)
    numbers = [int(word) for word in words if re.fullmatch("[1-9][0-9]?", word)]
    numbers += [(_VALUES | _FEW)[word] for word in words if word in _VALUES | _FEW]
    places = [ORDINAL_WORDS.index(word) + 1 for word in words if word in ORDINAL_WORDS]
    places += map(int, re.findall(r"\b([1-9][0-9]?)(?:st|nd|rd|th)\b", text))
    places += [2] * ("next" in words)
    return [str(n) for n in numbers if n > 1] + [ordinal(n) for n in places if n > 1]


def _has(word: str, stem: str) -> bool:
    """Whether a word starts with a stem. Short stems have too many neighbours to allow a slip."""
    starts = (
        {word[: len(stem) + extra] for extra in (-1, 0, 1)}
        if len(stem) > 4 or "er" in word
        else {word}
    )
    slipped = len(stem) > 3 and word[:1] == stem[0] and any(slips(s, stem) < 2 for s in starts)
    return word.startswith(stem) or slipped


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
