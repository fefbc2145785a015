"""Check a request against its message, so that no condition is dropped in silence."""

import re
from collections.abc import Iterator
from dataclasses import replace

from overfly.tasks import cues
from overfly.tasks.query import Query, Request
from overfly.tasks.route_text import WORD, write_length, write_route

_CHOOSING = ("find", "count", "any", "size", "same", "compare", "plan")
_TRAIT = re.compile(
    r"\b(red|white|black|blue|green|yellow|gr[ae]y|silver|orange|brown|moving|damaged"
    r"|(small|large|big|little|tiny)(?= ones))\b"
)
_LOOKS = re.compile(
    r"\b(dark|bright|light|green|blu|brown|gr[ae]y|redd|whit|cloudi|hazi|dri|wett|warm|cold"
    r"|cool|hott|sharp|smooth|rough|flatt|steep|deep|shallow)(er|est)\b"
)
_REFERS = re.compile(r"\b(ones?|them|these|those|objects?)\b")
_SIDE = r"(?:north|south|east|west|top|upper|bottom|lower|left|right)\w*"
_PART = re.compile(rf"\b{_SIDE} (?:half|corner|quarter|quadrant)\b")
# Parts of an image that no region of ours matches.
_ODD_PART = re.compile(rf"\b{_SIDE} (?:third|fifth|tenth|strip|\d+ ?%)")
_ASKING = re.compile(
    r"count|many|much|num|total|tally|amount|quantit|any|there|present|yes|vis|[,:#]"
)
# A limit whose unit is missing or unknown, unlike the count in "over 5 ships".
_UNITLESS = re.compile(r"\b((?:\w{3,}er than|over|under|within) (\d[\d.]*)(?![\d%]) ?(\w*))")
_SUPERLATIVE = re.compile(r"\b(?:(?:bigg|larg|long|small|short|near|clos)est|\w+ernmost)\b")
_STOP = re.compile(r"\b(?:via|by way of) (?:the )?\w+")
_START = re.compile(
    r"(?:(?<!est )(?<!away )(?<!m )(?<!ers )(?<!res )\bfrom|\b(?:start|launch)\w*(?: is| at|:)?"
    r"|(?:am|'m|we're|are|off) at) (?:\w+ )?\[(point\d*)\]"
)


def mended(request: Request, text: str) -> Request:
    """The request, with a start put right and whatever it overlooked as a qualifier."""
    if request.verb in ("find", "compare", "relate") and _is_about_looks(request, text):
        return Request("ask")
    if request.verb not in _CHOOSING or not request.queries:
        return request
    if request.verb == "plan" and (start := _START.search(text)):
        request = _starting_at(request, start[1])
    elif request.verb == "plan" and not request.start:
        request = _starting_at_landmark(request, text)
    if _is_bare(request, text):
        request = replace(request, verb="any" if text.endswith("?") else "find")
    first, *others = request.queries
    qualifiers = (*first.qualifiers, *_overlooked(request, text))
    return replace(request, queries=(replace(first, qualifiers=qualifiers), *others))


def _is_about_looks(request: Request, text: str) -> bool:
    """In "which side is darker?" the sides are parts of the picture, and no objects."""
    named = any(query.names for query in request.queries)
    return not named and bool(_LOOKS.search(text)) and not _REFERS.search(text)


def _is_bare(request: Request, text: str) -> bool:
    """A message that only names things, as one would type it in a search box."""
    names = request.query.names
    named_first = (
        bool(names) and text.startswith(names[0]) and not names[0].startswith(("any", "some"))
    )
    return request.verb in ("count", "any") and named_first and not _ASKING.search(text)


def _overlooked(request: Request, text: str) -> Iterator[str]:
    route = write_route(request)
    # A length may also be part of a name or a qualifier, or may have been taken back.
    if not re.search(r"\b(i mean|make that|no,|sorry,)", text):
        for limit in cues.limits(text):
            used = re.search(rf"(?<![\d.]){re.escape(write_length('', limit.length))}", route)
            if limit.bound and request.verb != "size" and not used and limit.words not in route:
                yield limit.words
    for words, number, following in _UNITLESS.findall(text):
        if (
            request.verb != "size"
            and number not in route
            and following not in WORD.findall(route)
            and not cues.limits(words)
        ):
            yield words
    yield from (trait for trait, _ in _TRAIT.findall(text) if trait not in route)
    yield from (part for part in _ODD_PART.findall(text) if part not in route)
    if "#" not in route:
        yield from (word for word in _SUPERLATIVE.findall(text) if word not in route)
    if request.verb == "plan" and len(request.queries) == 1:
        yield from _STOP.findall(text)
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


def _starting_at_landmark(request: Request, text: str) -> Request:
    """In "from the pier to the tank", the pier is no stop."""
    target, *stops = request.queries
    for stop in stops:
        if stop.names and re.search(rf"\bfrom (the )?{re.escape(stop.names[0])},? to\b", text):
            queries = (target, *(other for other in stops if other is not stop))
            return replace(request, queries=queries, start=stop)
    return request
