"""The grammar of the routes that one message allows."""

import json
import re
from collections.abc import Iterable
from typing import get_args

from overfly.tasks import cues
from overfly.tasks.query import DIRECTIONS, LINKS, PRONOUNS, RANKS, REGIONS, Verb
from overfly.tasks.route_text import WORD, write_length

_ARGUMENTS: dict[Verb, str] = {
    "classify": '(name ("," name){0,24})?',
    "find": "query",
    "count": "query",
    "any": "query",
    "size": "query",
    "same": "query",
    "compare": 'query " |" query',
    "relate": 'query (" |" query)?',
    "decompose": "(region | anchor?)",
    "plan": 'query (" |" query){0,4} (" ^" simple)? altitude',
}
_RULES = r"""
query: names? (" -" bare ("," name){0,4})? filters link? (rank anchor?)? note{0,2}
anchor: " (" simple ")"
simple: bare filters rank? | "#" ranking | corner
filters: over under region score
link: " ~" how anchor
rank: " #" ranking
ranking: order number
note: " !" WORD (" " WORD){0,9}
names: name ("," name){0,9}
name: " " bare
bare: WORD (" " WORD){0,5}
"""
# Distances and bearings come from geometry: the language model must not guess them.
_MEASURES = re.compile(r"\b(how far|distance|direction|bearing)\b.*\b(from|between|apart)\b")


def grammar(text: str, verb: Verb | None = None) -> str:
    """A Lark grammar of routes whose names, numbers and directions are all in the message."""
    said = cues.directions(text) | ({"box"} if "[box]" in text else set())
    limits = cues.limits(text)

    def sayable(options: Iterable[str]) -> list[str]:
        return [name for name in options if name in said or name not in REGIONS]

    def lengths(mark: str, never: int, sizes: bool = False) -> list[str]:
        fitting = (one for one in limits if one.bound != never and not (sizes and one.is_distance))
        return [write_length(mark, limit.length) for limit in fitting]

    places = sayable(REGIONS)
    ways = [*lengths("near ", 1), *lengths("far ", -1), *sayable(LINKS)]
    ways += [way for name in said & set(DIRECTIONS) for way in lengths(f"{name} ", 1)]
    if any(limit.is_distance and limit.bound for limit in limits):
        ways = [way for way in ways if way not in ("near", "far")]
    choices = {
        "WORD": [*WORD.findall(text), *PRONOUNS],
        "over": ["", *lengths(" >", -1, sizes=True)],
        "under": ["", *lengths(" <", 1, sizes=True)],
        "altitude": ["", *lengths(" =", 2, sizes=True)],
        "score": ["", *(f" %{score}" for score in cues.scores(text))],
        "region": ["", *(f" @{no}{place}" for no in ("", "not ") for place in places)],
        "corner": [f"@{place}" for place in places or ["center"]],
        "order": sayable(RANKS),
        "number": ["", *(f" {count}" for count in cues.counts(text))],
        "how": ways,
    }
    barred = "ask" if _MEASURES.search(text) else None
    verbs = [verb] if verb else [verb for verb in get_args(Verb) if verb != barred]
    start = " | ".join(f'"{verb}" {_ARGUMENTS.get(verb, "")}' for verb in verbs)
    return f"start: {start}{_RULES}" + "".join(
        f"{name}: {' | '.join(map(_literal, sorted(set(options))))}\n"
        for name, options in choices.items()
    )


def _literal(words: str) -> str:
    """Word by word: the lexer never backs up, so `top left` as one piece would hide `top @`."""
    cut = 0 if words[:1] != " " else 1 if words[1].isdigit() else 2
    mark, rest = words[:cut], words[cut:]
    pieces = ' " " '.join(json.dumps(word, ensure_ascii=False) for word in rest.split(" "))
    return f'"{mark}" {pieces}' if mark else pieces
