"""What a sentence claims about objects, and whether boxes bear it out."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from overfly.core.words import NUMBER_WORDS
from overfly.tasks.names import spellings

_NUMBERS = {word: value for value, word in enumerate(NUMBER_WORDS)} | {"no": 0, "single": 1}
_MANY = {"many", "lots", "several", "numerous", "plenty", "dozens", "hundreds", "multiple"}
# A number before one of these words does not count the noun after it.
_BREAKS = {
    "and", "or", "with", "in", "on", "at", "to", "by", "near", "beside", "is", "are", "was",
    "were", "full", "for", "from", "between", "while", "surrounded", "contains", "has",
}  # fmt: skip
_QUANTITY = re.compile(
    rf"\b({'|'.join([*_MANY, *NUMBER_WORDS])}|\d[\d,]*)( of)?(?= (\w+ ){{0,2}}$)", re.IGNORECASE
)
_MAIN_CLAUSE = re.compile(r"((?:\S+ ){2,}[\w-]+),? (?:with|and|while|beside|near|next to) ")
# In a caption these are more often something else than the class that they can name.
_AMBIGUOUS = {"figure", "figures", "individual", "diamond", "cycle", "tennis", "basketball"}


class Claim(NamedTuple):
    """A class that a text names, at `span`, and the fewest and the most that it says there are."""

    label: str
    span: tuple[int, int]
    least: int
    most: int | None

    def holds(self, count: int) -> bool:
        """Whether so many objects fit the words."""
        return self.least <= count and (self.most is None or count <= self.most)


def claims(text: str, classes: Iterable[str]) -> Iterator[Claim]:
    """Each mention of a class."""
    names = {name: label for name, label in spellings(classes).items() if name not in _AMBIGUOUS}
    if not names:
        return
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    for match in re.finditer(rf"\b({pattern})\b", text.lower()):
        before = re.findall(r"\d[\d,]*\d|\w+|[,.;:]", text[: match.start()].lower())
        many = match[0].endswith("s") or match[0] == "people"
        yield Claim(names[match[0]], match.span(), *_amount(before[-5:], many))


def contradictions(text: str, counts: Mapping[str, int], searched: Iterable[str]) -> list[Claim]:
    """The claims that the boxes deny. Parts, as in `two red cars and a white car`, may add up."""
    said = list(claims(text, searched))

    def adds_up(label: str) -> bool:
        parts = [claim.most for claim in said if claim.label == label]
        return None not in parts and sum(filter(None, parts)) == counts.get(label, 0)

    return [c for c in said if not c.holds(counts.get(c.label, 0)) and not adds_up(c.label)]


def corrected(text: str, counts: Mapping[str, int], searched: Collection[str]) -> str | None:
    """A sentence with wrong numbers put right, and cut before a clause that the boxes deny.

    None if its main clause is the one denied.
    """
    while denied := contradictions(text, counts, searched):
        claim, count = denied[0], counts.get(denied[0].label, 0)
        before, rest = text[: claim.span[0]], text[claim.span[0] :]
        number = NUMBER_WORDS[count] if count < len(NUMBER_WORDS) else f"{count:,}"
        recounted = _QUANTITY.sub(number, before) + rest
        if count > 1 and claim.least > 1 and not contradictions(recounted, counts, [claim.label]):
            text = recounted
        elif main := _MAIN_CLAUSE.match(before):
            text = f"{main[1]}."
        else:
            return None
    return text


def _amount(before: list[str], is_plural: bool) -> tuple[int, int | None]:
    for word in reversed(before):
        if word in _BREAKS or not word[0].isalnum() or (word == "the" and is_plural):
            break
        if word in _NUMBERS or word.replace(",", "").isdecimal():
            number = _NUMBERS[word] if word in _NUMBERS else int(word.replace(",", ""))
            return number, number
        if word in _MANY:
            return 3, None
        if word in ("a", "an") and not is_plural:
            return 1, 1
    return 1 + is_plural, None
