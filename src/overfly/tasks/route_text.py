"""The short text in which the language model writes a request.

    count ships >200m @north          find cars ~near 50m (bridge) !with open doors
    size #largest                     plan tank #nearest (harbor) | pier 7 ^point =60m

docs/asking.md lists every mark. Each token costs time, so the marks are single characters.
"""

import re
from dataclasses import replace
from typing import cast, get_args

from overfly.core.words import ordinal
from overfly.tasks.query import (
    METRES,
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


def write_route(request: Request) -> str:
    """The one way in which the grammar spells a request."""
    route = request.verb + " |".join(map(_write_query, request.queries))
    if request.verb == "decompose" and (request.query.names or request.query.rank):
        route = f"decompose{_write_anchor(request.query)}"
    if request.start:
        route += f" ^{_write_query(request.start).strip()}"
    return route + write_length(" =", request.altitude)


def _write_query(query: Query) -> str:
    link, rank = query.link, query.rank
    text = f" {', '.join(query.names)}" if query.names else ""
    text += f" -{', '.join(query.without)}" if query.without else ""
    text += write_length(" >", query.over) + write_length(" <", query.under)
    text += f" @{'not ' * query.outside}{query.region}" if query.region else ""
    text += f" %{query.min_score:g}" if query.min_score is not None else ""
    if link:
        text += f" ~{link.how}{write_length(' ', link.distance)}{_write_anchor(link.anchor)}"
    if rank:
        number = ordinal(rank.count) if rank.ordinal else rank.count
        text += f" #{rank.by}" + (f" {number}" if number != 1 else "") + _write_anchor(rank.anchor)
    return text + "".join(f" !{qualifier}" for qualifier in query.qualifiers)


def _write_anchor(query: Query | None) -> str:
    return f" ({_write_query(query).strip()})" if query else ""


def write_length(mark: str, length: Length | None) -> str:
    """A length after its mark; nothing for none."""
    return f"{mark}{length.value:g}{length.unit}" if length else ""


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
