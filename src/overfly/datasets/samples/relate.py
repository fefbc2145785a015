"""Relations between two boxes: people's where a record has them, and otherwise by rule."""

import random
from collections.abc import Iterator

from overfly.datasets.record import Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.framing import Framed, any_framing, frame
from overfly.dialect.reasoning import Relation, relation_prompt, write_relation
from overfly.tasks.prompts import contact_prompt
from overfly.tasks.relations import IN_CONTACT, relation_of, relations_among

_PAIRS_PER_SAMPLE = 3

Triple = tuple[int, str, int]


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Objects that touch, with their classes and layout in the prompt."""
    framed = framed_for_relations(record, rng)
    turns = []
    for i, relation, j in _triples(framed, rng):
        pair = framed.box(i), framed.box(j)
        names = str(framed.objects.labels[i]), str(framed.objects.labels[j])
        if (layout := relation_of(*pair)) in IN_CONTACT:
            turns.append((contact_prompt(names, pair, framed.size_px, layout), relation))
    if turns:
        turns = turns[:_PAIRS_PER_SAMPLE]
        yield framed.sample("relate", "grounded", turns, "people" if record.relations else "rule")


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Any pairs, with both classes left to the model."""
    framed = framed_for_relations(record, rng)
    turns = []
    for i, relation, j in _triples(framed, rng)[:_PAIRS_PER_SAMPLE]:
        subject, other = str(framed.objects.labels[i]), str(framed.objects.labels[j])
        name = subject if rng.random() < 0.25 else "object"
        prompt = relation_prompt(framed.box(i), framed.box(j), framed.size_px, name)
        turns.append((prompt, write_relation(Relation(subject, relation, other))))
    if turns:
        yield framed.sample("relate", "paper", turns, "people" if record.relations else "rule")


def framed_for_relations(record: Record, rng: random.Random) -> Framed:
    """People's relations may name a side, so their image is never turned."""
    return frame(record) if record.relations else any_framing(record, rng)


def relations_in(framed: Framed, rows: list[int]) -> list[Triple]:
    """The relations among some of a view's objects, numbered as in `rows`."""
    if not framed.record.relations:
        return relations_among(framed.objects.xyxy_px[rows])
    number = {framed.rows[row]: index for index, row in enumerate(rows)}
    return [
        (number[i], relation, number[j])
        for i, relation, j in framed.record.relations
        if i in number and j in number
    ]


def _triples(framed: Framed, rng: random.Random) -> list[Triple]:
    rows = list(range(len(framed.objects)))
    if len(rows) < 2:
        return []
    triples = relations_in(framed, rows)
    triples = rng.sample(triples, min(len(triples), 4))
    if not framed.record.relations:
        pairs = [rng.sample([i, j], 2) for i, _, j in triples]
        pairs += [rng.sample(rows, 2) for _ in range(4)]
        triples = [(i, relation_of(framed.box(i), framed.box(j)), j) for i, j in pairs]
        rng.shuffle(triples)
    return list(dict.fromkeys(triples))
