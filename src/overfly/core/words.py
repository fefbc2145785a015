"""English for class names, counts and lists."""

import re
from collections.abc import Iterable, Mapping

_IRREGULAR = {
    **dict.fromkeys(["aircraft", "sheep", "deer", "fish", "cattle", "debris", "equipment"], ""),
    "person": "people",
    "man": "men",
    "woman": "women",
    "child": "children",
    "goose": "geese",
    "ox": "oxen",
}
NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen", "twenty",
)  # fmt: skip
ORDINAL_WORDS = (
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
)  # fmt: skip


def plural(label: str) -> str:
    """The plural of a name, formed on its last word."""
    rest, space, word = label.rpartition(" ")
    if word in _IRREGULAR:
        return rest + space + (_IRREGULAR[word] or word)
    if re.search(r"(ss|us|x|z|ch|sh)$", word):
        return f"{label}es"
    if re.search(r"[^aeiou]y$", word):
        return f"{label[:-1]}ies"
    return label if word.endswith("s") else f"{label}s"


def counted(count: int, label: str) -> str:
    """`1 person`, `3 people`."""
    return f"{count:,} {label if count == 1 else plural(label)}"


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    """`a, b and c`."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def tally(counts: Mapping[str, int]) -> str:
    """`3 ships and 1 bridge`."""
    return listed(counted(count, label) for label, count in counts.items())


def with_article(noun: str) -> str:
    """`a ship`, `an airplane`."""
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def ordinal(number: int) -> str:
    """`1st`, `12th`, `23rd`."""
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def sentence(text: str) -> str:
    """Text with a capital first letter and a closing mark."""
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
