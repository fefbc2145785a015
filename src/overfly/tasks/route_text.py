"""The short text in which the language model writes a request, its grammar and its parser.

    count ships >200m @north          find cars ~near 50m (bridge) !with open doors
    size #largest                     plan tank #nearest (harbor) | pier 7 ^point =60m

docs/asking.md lists every mark. Each token costs time, so the marks are single characters.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import cast, get_args

from overfly.tasks.query import (
    LINKS,
    METRES,
    PRONOUNS,
    RANKS,
    REGIONS,
    Length,
    Link,
    Query,
    Rank,
    Request,
    Verb,
)

WORD = re.compile(r"\w+(?:['.-]\w+)*")
_LENGTH = rf"(\d+(?:\.\d+)?)(px|{'|'.join(sorted(METRES, key=len, reverse=True))})\b"
_CLAUSE = re.compile(r" ([-><@%~#!])((?:\([^)]*\)|(?! [-><@%~#!]).)*)")

_ARGUMENTS: dict[Verb, str] = {
    "classify": '(name ("," name){0,24})?',
    "find": "query",
    "count": "query",
    "any": "query",
    "size": "query",
    "same": "query",
    "compare": 'query " |" query',
    "relate": 'query (" |" query)?',
    "decompose": '(" @" REGION | anchor)?',
    "plan": 'query (" |" query){0,4} (" ^" simple)? (" =" length)?',
}
_RULES = r"""
query: names? (" -" bare ("," name){0,4})? filters link? (rank anchor?)? note{0,2}
simple: names? filters rank?
anchor: " (" (bare filters rank? | "#" ranking | "@" REGION) ")"
filters: (" >" length)? (" <" length)? (" @" "not "? REGION)? (" %" NUMBER)?
link: " ~" LINK (" " length)? anchor
rank: " #" ranking
ranking: RANK (" " /[1-9][0-9]?/ ("st" | "nd" | "rd" | "th")?)?
note: " !" WORD (" " WORD){0,9}
names: name ("," name){0,9}
name: " " bare
bare: WORD (" " WORD){0,5}
length: NUMBER UNIT
NUMBER: /[0-9]{1,6}(\.[0-9]{1,3})?/
"""


def grammar(message: str, verb: Verb | None = None) -> str:
    """A Lark grammar of the routes whose names are all words of the message."""
    words = dict.fromkeys([*WORD.findall(message), *PRONOUNS])
    terminals: dict[str, Iterable[str]] = {
        "WORD": words,
        "UNIT": ["px", *METRES],
        "REGION": REGIONS,
        "RANK": RANKS,
        "LINK": LINKS,
    }
    verbs = [verb] if verb else get_args(Verb)
    start = " | ".join(f'"{verb}" {_ARGUMENTS.get(verb, "")}' for verb in verbs)
    return f"start: {start}{_RULES}" + "".join(
        f"{name}: {' | '.join(json.dumps(word, ensure_ascii=False) for word in options)}\n"
        for name, options in terminals.items()
    )


def parse_route(route: str) -> Request:
    """Read a route that follows the grammar."""
    verb, _, rest = route.strip().partition(" ")
    if verb not in get_args(Verb):
        raise ValueError(f"Not a route: {route!r}")
    rest, _, altitude = f" {rest}".partition(" =")
    rest, has_start, start = rest.partition(" ^")
    if verb == "decompose":
        rest = rest.strip(" ()")
    return Request(
        cast(Verb, verb),
        tuple(_query(part) for part in rest.split(" |")) if rest.strip() else (),
        _query(start) if has_start else None,
        _length(altitude),
    )


def _query(text: str) -> Query:
    text = f" {text.strip()}"
    first = _CLAUSE.search(text)
    query = Query(_names(text[: first.start()] if first else text))
    for mark, body in _CLAUSE.findall(text):
        query = _with_clause(query, mark, body.strip())
    return query


def _with_clause(query: Query, mark: str, body: str) -> Query:
    head, _, inner = body.partition(" (")
    anchor = _query(inner.removesuffix(")")) if inner else None
    word = re.sub(r" \d.*", "", head)
    match mark:
        case "-":
            return replace(query, without=_names(body))
        case ">":
            return replace(query, over=_length(body))
        case "<":
            return replace(query, under=_length(body))
        case "@":
            return replace(query, region=body.removeprefix("not "), outside=body[:4] == "not ")
        case "%":
            score = float(body)
            return replace(query, min_score=score / 100 if score > 1 else score)
        case "~":
            return replace(query, link=Link(word, anchor or Query(("it",)), _length(head)))
        case "#":
            number = re.search(r"(\d+)(\D*)", head)
            count, ordinal = (int(number[1]), bool(number[2])) if number else (1, False)
            return replace(query, rank=Rank(word, count, ordinal, anchor))
    return replace(query, qualifiers=(*query.qualifiers, body))


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _length(text: str) -> Length | None:
    match = re.search(_LENGTH, text)
    return Length(float(match[1]), match[2]) if match else None
