"""Messages that lean on earlier ones: "and in the south?", "that ship", "in the second image"."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace

from overfly.core.errors import InputError
from overfly.core.words import ORDINAL_WORDS
from overfly.tasks.claims import claims
from overfly.tasks.query import Query, Request
from overfly.tasks.selection import Selection

_IMAGE = "(?:image|photo|picture|scene|frame|view|file)"
_NUMBERED = re.compile(
    rf"\b(?:({'|'.join(ORDINAL_WORDS)})|(\d+)(?:st|nd|rd|th)) {_IMAGE}|{_IMAGE} #?(\d+)\b(?!,\s*\d)"
)
_EVERY = re.compile(
    rf"\b(both|all|each|every|which|two|these)( of)?( the)? {_IMAGE}s?\b|\bin (both|each)\b"
)


def images_meant(message: str, names: Sequence[str], current: list[int]) -> list[int]:
    """Which of a conversation's images a message is about. If it does not say, those of before."""
    text, count = message.lower(), len(names)
    if count == 1 or _EVERY.search(text):
        return list(range(count))
    meant = [index for index, name in enumerate(names) if "." in name and name.lower() in text]
    for word, nth, number in _NUMBERED.findall(text):
        meant.append(ORDINAL_WORDS.index(word) if word else int(nth or number) - 1)
        if not 0 <= meant[-1] < count:
            raise InputError(f"There is no image {meant[-1] + 1}: this conversation has {count}.")
    if re.search(rf"\b(last|latest|new) {_IMAGE}", text):
        meant.append(count - 1)
    if re.search(rf"\b(other|next) {_IMAGE}", text):
        meant.append((current[0] + 1) % count)
    if re.search(rf"\b(previous|earlier) {_IMAGE}", text):
        meant.append((current[0] - 1) % count)
    return list(dict.fromkeys(meant)) or current


def repeated(earlier: Request | None, change: Query) -> Request:
    """The request before, with what a `same` changes."""
    if earlier and change == Query():
        return earlier
    if earlier and earlier.verb == "decompose" and change.region and not change.names:
        return Request("decompose", (change,))
    if earlier is None or earlier.verb not in ("find", "count", "any", "size", "plan"):
        return Request("find", (change,))
    query, unset = earlier.query, Query()
    over, under = change.over or query.over, change.under or query.under
    if over and under and (over.metres or over.value) >= (under.metres or under.value):
        query = replace(query, over=None, under=None)
    if change.region:
        query = replace(query, outside=False)
    if change.names or change.rank:
        query = replace(query, names=() if query.names == ("it",) else query.names)
    given = {
        field.name: value
        for field in fields(Query)
        if (value := getattr(change, field.name)) != getattr(unset, field.name)
    }
    return replace(earlier, queries=(replace(query, **given), *earlier.queries[1:]))


def with_that_named(
    request: Request, message: str, classes: Sequence[str], last: Selection | None
) -> Request:
    """Read "that ship" as "the ship" if no ship has been picked out."""
    if request.query.names != ("it",):
        return request
    for claim in claims(message, classes):
        pointed_at = re.search(r"\b(that|this) $", message[: claim.span[0]], re.IGNORECASE)
        if pointed_at and (last is None or claim.label not in last.objects.labels):
            named = replace(request.query, names=(claim.label,))
            return replace(request, queries=(named, *request.queries[1:]))
    return request
