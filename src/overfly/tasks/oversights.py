"""Check a request against its message, so that no condition is dropped in silence."""

import re
from collections.abc import Iterator
from dataclasses import replace

from overfly.tasks import cues
from overfly.tasks.query import Query, Request
from overfly.tasks.route_text import write_length, write_route

_CHOOSING = ("find", "count", "any", "size", "same", "compare", "plan")
_TRAIT = re.compile(
    r"\b(red|white|black|blue|green|yellow|gr[ae]y|silver|orange|brown|moving|damaged"
    r"|(small|large|big|little|tiny)(?= ones))\b"
)
_SIDE = r"(?:north|south|east|west|top|upper|bottom|lower|left|right)\w*"
_PART = re.compile(rf"\b{_SIDE} (?:half|corner|quarter|quadrant)\b")
# Parts of an image that no region of ours matches.
_ODD_PART = re.compile(rf"\b{_SIDE} (?:third|fifth|tenth|strip|\d+ ?%)")
_START = re.compile(
    r"(?:(?<!est )(?<!away )(?<!m )(?<!ers )(?<!res )\bfrom|\b(?:start|launch)\w*(?: is| at|:)?"
    r"|(?:am|'m|we're|are|off) at) (?:\w+ )?\[(point\d*)\]"
)


def mended(request: Request, text: str) -> Request:
    """The request, with a start put right and whatever it overlooked as a qualifier."""
    if request.verb not in _CHOOSING or not request.queries:
        return request
    if request.verb == "plan" and (start := _START.search(text)):
        request = _starting_at(request, start[1])
    first, *others = request.queries
    qualifiers = (*first.qualifiers, *_overlooked(request, text))
    return replace(request, queries=(replace(first, qualifiers=qualifiers), *others))


def _overlooked(request: Request, text: str) -> Iterator[str]:
    route = write_route(request)
    # A length may also be part of a name or a qualifier, or may have been taken back.
    if not re.search(r"\b(i mean|make that|no,|sorry,)", text):
        for limit in cues.limits(text):
            used = re.search(rf"(?<![\d.]){re.escape(write_length('', limit.length))}", route)
            if limit.bound and not used and limit.words not in route:
                yield limit.words
    yield from (trait for trait, _ in _TRAIT.findall(text) if trait not in route)
    yield from (part for part in _ODD_PART.findall(text) if part not in route)
    if not re.search("[@#]", route):
        yield from (part for part in _PART.findall(text) if part not in route)


def _starting_at(request: Request, point: str) -> Request:
    """The point after "from" is the start, and so neither a stop nor what something is near."""

    def is_start(query: Query | None) -> bool:
        return query is not None and query.names == (point,)

    target, *stops = request.queries
    if is_start(target):
        return request
    if target.rank and is_start(target.rank.anchor):
        target = replace(target, rank=replace(target.rank, anchor=None))
    if target.link and is_start(target.link.anchor):
        target = replace(target, link=None)
    queries = (target, *(stop for stop in stops if not is_start(stop)))
    return replace(request, queries=queries, start=Query((point,)))
