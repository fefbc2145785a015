"""Put a routed flight right by what the router cannot know: the landmarks and the memory."""

import re
from dataclasses import replace

from overfly.tasks.names import EVERYTHING, name_words, resolve_name
from overfly.tasks.query import Query, Request
from overfly.tasks.selection import Inventory

_PASSING = r"via|through|thru|by way of|going by|past|pass\w*(?: over| by)?|stop\w* (?:at|by|over)"
_FIRST = r"first|on the way|en route"


def settled(request: Request, words: str, inventory: Inventory) -> Request:
    """`words` is the instruction, with each landmark's name as one word."""
    target, *vias = request.queries or (Query(),)
    queries = [_plain(target, words, inventory), *vias]
    passed = _passed(words, inventory)
    others = [query for query in queries if _key(" ".join(query.names)) not in passed]
    if not passed or not others:
        return replace(request, queries=tuple(queries))
    stops = [_without(query, passed) for query in others] + [Query((name,)) for name in passed]
    # The router's own order stands where it had every stop, as objects may be among them.
    complete = others[0] is queries[0] and len(stops) == len(queries)
    kept = [_without(query, passed) for query in queries] if complete else stops
    return replace(request, queries=tuple(kept))


def _key(name: str) -> str:
    return "".join(name_words(name))


def _passed(words: str, inventory: Inventory) -> list[str]:
    """The landmarks that the words say to pass, in the order said."""
    text, found = " ".join(name_words(words)), []
    for name in set(map(_key, inventory.landmarks.labels.tolist())):
        if match := re.search(rf"\b(?:{_PASSING}) (?:the )?{name}\b|\b{name} (?:{_FIRST})\b", text):
            found.append((match.start(), name))
    return [name for _, name in sorted(found)]


def _without(query: Query, passed: list[str]) -> Query:
    """A stop is not also a condition on the target."""
    before = rf"(?:(?:with a |routing )?(?:{_PASSING}) )?(?:the )?"
    about = rf"{before}(?:{'|'.join(passed)})(?: (?:{_FIRST}))?"
    kept = (words for words in query.qualifiers if not re.fullmatch(about, words))
    return replace(query, qualifiers=tuple(kept))


def _plain(target: Query, words: str, inventory: Inventory) -> Query:
    """`above the ship` is the ship, and so is `that ship` when nothing has been picked out."""
    link = target.link
    if link and link.how == "top" and not link.distance and set(target.names) <= EVERYTHING:
        return replace(link.anchor, qualifiers=(*link.anchor.qualifiers, *target.qualifiers))
    pointed = re.search(r"\b(?:that|this) (\w+)(?: (\w+))?", words.lower())
    if target.names == ("it",) and inventory.last is None and pointed:
        for name in (" ".join(filter(None, pointed.groups())), pointed[1]):
            if resolve_name(name, inventory.searched).label:
                return replace(target, names=(name,))
    return target
