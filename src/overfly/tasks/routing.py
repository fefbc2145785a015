"""From a message in plain words to a typed request. The language model reads only the text."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from overfly.core.errors import InputError
from overfly.core.pose import Pose
from overfly.dialect.tokens import plain
from overfly.tasks.names import EVERYTHING, name_words, resolve_name
from overfly.tasks.oversights import mended
from overfly.tasks.query import REGIONS, Length, Query, Request, Verb
from overfly.tasks.route_grammar import grammar
from overfly.tasks.route_text import parse_route

if TYPE_CHECKING:
    from overfly.inference.operations import Operations
    from overfly.inference.write import Writing

MAX_MESSAGE_CHARACTERS = 2000
_MAX_ROUTE_TOKENS = 160
_NUMBER = r"-?\d+(?:\.\d+)?"
# Two or more numbers with commas between, or four or more with spaces, with any brackets.
_NUMBERS = re.compile(
    rf"[\[(]*(?<![\w.]){_NUMBER}(?:(?:\s*,\s*{_NUMBER})+|(?: {_NUMBER}){{3,}})(?!\.?\d)[\])]*"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"\d+,\d{1,2}")
_UNIT_FOLLOWS = re.compile(r"\s*(k?m|k(ilo)?met\w+|met\w+|f(ee)?t|yards?|mi(les?)?|nm|px|pixels)\b")
_STAND_INS = {2: "point", 4: "box", 6: "pose"}
_REGION_WORDS = {
    "upper": "top", "lower": "bottom", "centre": "center", "middle": "center",
    **dict.fromkeys(["the", "of", "image", "half", "corner", "quarter", "part", "side"], ""),
}  # fmt: skip

Numbers = tuple[float, ...]


def route(
    operations: "Operations",
    message: str,
    verb: Verb | None = None,
    spend: "Callable[[Writing], None] | None" = None,
) -> Request:
    """Understand a message; as a request for `verb`, if that is already known."""
    text, typed = normalise(message)
    if not re.search(r"\w", text):
        raise InputError("The message has no words. Ask something, such as: how many ships?")
    reply = operations.write(
        route_prompt(text), grammar=grammar(text, verb), max_tokens=_MAX_ROUTE_TOKENS
    )
    if reply.truncated:
        raise InputError("The request has too many parts. Ask for one thing at a time.")
    if spend:
        spend(reply)
    return with_numbers(mended(parse_route(reply.text), text), typed)


def route_region(operations: "Operations", words: str) -> Query:
    """Read a region given as numbers or in words. The plain ones need no language model."""
    text, typed = normalise(words)
    if text == "[box]":
        return Query(region="box", numbers=typed[0])
    said = [_REGION_WORDS.get(word, word.removesuffix("ern")) for word in name_words(text)]
    name = " ".join(word for word in said if word)
    if region := next((form for form in (name, name.replace(" ", "")) if form in REGIONS), None):
        return Query(region=region)
    if name in ("whole", "entire", "all", "everything", "everywhere"):
        return Query()
    is_words = name and not re.search(r"^[\W\d]*$|\[(point|pose)", text)
    query = route(operations, f"analyze {words}", "decompose").query if is_words else Query()
    if query == Query():
        raise InputError(
            f"Cannot read the region {words!r}. Give X1,Y1,X2,Y2 in pixels, or words such as "
            "'upper left' or 'around the largest ship'."
        )
    return query


def route_prompt(text: str) -> str:
    """The prompt for a normalised message."""
    return f"Route: {text}"


def normalise(message: str) -> tuple[str, list[Numbers]]:
    """The message in lower case, with the word `point`, `box` or `pose` for each typed one."""
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise InputError(
            f"The message has {len(message):,} characters; the limit is "
            f"{MAX_MESSAGE_CHARACTERS:,}. Ask for one thing at a time."
        )
    text = plain(message).lower().replace("\u2019", "'")
    typed: list[Numbers] = []

    def stand_in(match: re.Match[str]) -> str:
        if _UNIT_FOLLOWS.match(text, match.end()):
            if _THOUSANDS.fullmatch(match[0]):
                return match[0].replace(",", "")
            if _DECIMAL_COMMA.fullmatch(match[0]):
                return match[0].replace(",", ".")
        numbers = tuple(map(float, re.findall(_NUMBER, match[0])))
        if len(numbers) not in _STAND_INS:
            return match[0]
        typed.append(numbers)
        # Points are numbered, since a start may come before its target or after it.
        points = sum(len(earlier) == 2 for earlier in typed)
        return f"[{_STAND_INS[len(numbers)]}{points if len(numbers) == 2 and points > 1 else ''}]"

    return _NUMBERS.sub(stand_in, text), typed


def without_numbers(message: str) -> str:
    """A message for the model that is shown the typed region, and has no use for its numbers."""

    def region(match: re.Match[str]) -> str:
        return "this image" if len(re.findall(_NUMBER, match[0])) == 4 else match[0]

    return _NUMBERS.sub(region, message)


def with_numbers(request: Request, typed: list[Numbers]) -> Request:
    """Put typed boxes and points back where the route names them."""
    pairs, boxes, poses = (tuple(n for n in typed if len(n) == size) for size in _STAND_INS)
    unused_boxes = iter(boxes)
    points = {f"point{n if n > 1 else ''}": numbers for n, numbers in enumerate(pairs, 1)}

    def filled(query: Query) -> Query:
        if len(query.names) == 1 and query.names[0] in points:
            query = replace(query, names=("point",), numbers=points[query.names[0]])
        elif query.names == ("box",) or query.region == "box":
            query = replace(query, numbers=next(unused_boxes, ()))
        if query.link:
            query = replace(query, link=replace(query.link, anchor=filled(query.link.anchor)))
        if query.rank and query.rank.anchor:
            query = replace(query, rank=replace(query.rank, anchor=filled(query.rank.anchor)))
        return query

    return replace(
        request,
        queries=tuple(map(filled, request.queries)),
        start=request.start and filled(request.start),
        points=pairs,
        boxes=boxes,
        poses=tuple(Pose(*numbers) for numbers in poses),
    )


def gist(request: Request, classes: Iterable[str]) -> Hashable:
    """Equal for requests with the same verb and arguments, once names are resolved to classes.

    Of qualifiers that cannot be applied, it keeps only whether there are any.
    """
    classes = () if request.verb == "classify" else tuple(classes)
    queries = tuple(_query_gist(query, classes) for query in request.sets or (Query(),))
    return request.verb, queries, _query_gist(request.start, classes), _span(request.altitude)


def _query_gist(query: Query | None, classes: tuple[str, ...]) -> Hashable:
    if query is None:
        return None
    link, rank = query.link, query.rank
    return (
        frozenset(_name_gist(name, classes) for name in query.names if name != "them"),
        frozenset(resolve_name(name, classes).label for name in query.without) - {None},
        (_span(query.over), _span(query.under), query.region, query.outside, query.min_score),
        link and (link.how, _span(link.distance), _query_gist(link.anchor, classes)),
        rank and (rank.by, rank.count, rank.ordinal, _query_gist(rank.anchor, classes)),
        bool(query.qualifiers)
        or any(resolve_name(name, classes).qualifier for name in query.names)
        or any(resolve_name(name, classes).label is None for name in query.without),
    )


def _name_gist(name: str, classes: tuple[str, ...]) -> str:
    if name in EVERYTHING:
        return "all"
    return resolve_name(name, classes).label or " ".join(name_words(name))


def _span(length: Length | None) -> Hashable:
    return length and (round(length.metres, 3) if length.metres is not None else length)
