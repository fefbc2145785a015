"""The exam of routing: model-written wordings that were made apart from the training ones."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from overfly.agent import Agent
from overfly.datasets.readers.entry import lines_of
from overfly.datasets.record import Record
from overfly.evaluation.exam import Case, Exam, Reply, Scores, percent
from overfly.imagery.scene import Scene
from overfly.tasks.names import EVERYTHING, SYNONYMS, resolve_name
from overfly.tasks.query import PRONOUNS, Request
from overfly.tasks.route_text import parse_route
from overfly.tasks.routing import gist, route

# For requests to be declined on: any picture in which there is something to see.
_PICTURE = np.random.default_rng(0).integers(60, 190, (64, 64, 3), np.uint8)


class Route(Exam):
    """The task and its arguments; and whether a search for an unknown class is declined."""

    baseline = "find the classes that the message names"
    needs_sources = False

    def cases(self, records: Sequence[Record], rng: random.Random) -> list[Case]:
        path = Path(__file__).with_name(f"wordings-{self.split}.tsv")
        lines = [line for _, line in lines_of(path)] if path.exists() else []
        pairs = [line.split("\t") for line in lines if not line.startswith("#")]
        return [
            Case(None, {**_reply(parse_route(true)), "route": true}, {"message": message})
            for message, true in rng.sample(pairs, len(pairs))[: self.row.max_images]
        ]

    def scene(self, case: Case) -> Scene:
        return Scene.open(_PICTURE, "opt")

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        request = route(agent.operations, case.asked["message"])
        reply = _reply(request) | {"request": repr(request)}
        if case.truth["declined"]:
            reply["declined"] = bool(agent.ask(scene, case.asked["message"]).declined)
        return reply

    def guess(self, case: Case) -> Reply:
        words = case.asked["message"].split()
        names = {name for word in words if (name := resolve_name(word, SYNONYMS).label)}
        return _reply(parse_route(f"find {', '.join(names)}")) | {"declined": not names}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        pairs = list(zip((case.truth for case in cases), replies, strict=True))

        def share(key: str, among: str | None = None) -> float | str:
            hits = [true[key] == said.get(key) for true, said in pairs if not among or true[among]]
            return percent(hits) if hits else "no such wording was among those chosen"

        return {
            "task and arguments": share("gist"),
            "task": share("task"),
            "task and arguments, with a qualifier": share("gist", "qualified"),
            "unknown class declined": share("declined", "declined"),
        }


def _reply(request: Request) -> Reply:
    """What a request comes to, with names resolved against the bundled classes."""
    names = [resolve_name(name, SYNONYMS) for query in request.queries for name in query.names]
    nouns = set(request.query.names) - {*EVERYTHING, *PRONOUNS}
    unknown = bool(nouns) and not any(name.label for name in names)
    return {
        "task": request.task,
        "gist": _ordered(gist(request, SYNONYMS)),
        "qualified": any(n.qualifier for n in names) or any(q.qualifiers for q in request.queries),
        "declined": request.verb == "find" and unknown,
    }


def _ordered(value: object) -> object:
    """A gist as JSON holds it."""
    if isinstance(value, frozenset):
        return sorted(value)
    return [_ordered(part) for part in value] if isinstance(value, tuple) else value
