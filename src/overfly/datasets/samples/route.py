"""Samples that teach the language model to turn a message into a route."""

import random
import re
from collections.abc import Iterator

from overfly.datasets.record import Split
from overfly.datasets.sample import Sample
from overfly.datasets.samples.phrasebook import draw
from overfly.tasks.query import PRONOUNS, Query, Request
from overfly.tasks.route_text import WORD, parse_route, write_route
from overfly.tasks.routing import normalise, route_prompt

# Words that hurried and foreign writers leave out.
_SMALL_WORDS = re.compile(r"\b(the|a|an|is|are|do|does|of|me) ")


def make_routes(split: Split, rng: random.Random) -> Iterator[Sample]:
    """Endless routing samples. All splits share their rules: score on wordings written apart."""
    for text, route in routed_messages(rng):
        yield Sample(
            task="route",
            source="wordings",
            split=split,
            labelled_by="model",
            mode="grounded",
            turns=[(route_prompt(text), route)],
        )


def routed_messages(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Endless normalised messages, each with its route."""
    while True:
        text, meant = draw("message", rng, typo_rate=rng.choice([0, 0, 0, 0, 0.06, 0.15]))
        text, _ = normalise(_roughen(text, rng))
        request = parse_route(meant)
        route = write_route(request)
        # Rules that met by chance may say one thing twice, or need a word that was left out.
        whole = sorted(route.replace(" ", "")) == sorted(meant.replace(" ", ""))
        if whole and _copies(request, text) and ("point2" in text) == ("point2" in route):
            yield text, route


def _roughen(text: str, rng: random.Random) -> str:
    text = re.sub(r" ([,.?!:;])", r"\1", text)
    if rng.random() < 0.12:
        text = _SMALL_WORDS.sub(lambda word: word[0] * (rng.random() < 0.4), text)
    return text.replace("'", "") if rng.random() < 0.2 else text


def _copies(request: Request, text: str) -> bool:
    """Whether the grammar for this text allows every name in the request, and its sizes can be."""
    allowed = {*WORD.findall(text), *PRONOUNS}

    def fits(query: Query | None) -> bool:
        if query is None:
            return True
        names = [name.split() for name in (*query.names, *query.without)]
        words = " ".join((*query.names, *query.without, *query.qualifiers)).split()
        inner = [part.anchor for part in (query.link, query.rank) if part]
        short = all(len(name) <= 6 for name in names) and len(query.qualifiers) <= 2
        if query.over and query.under and query.over.value >= query.under.value:
            return False
        return short and allowed.issuperset(words) and all(map(fits, inner))

    return all(map(fits, (*request.queries, request.start)))
