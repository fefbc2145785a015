"""Questions: people's where a record has them, and more by rule from what else it says."""

import random
import re
from collections.abc import Iterator
from typing import Literal

from overfly.datasets.record import Question, Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples.amounts import Amounts, draw_thing, known_amounts, same_thing
from overfly.datasets.samples.framing import any_framing, frame
from overfly.datasets.samples.hints import at_times_unseen, contents_hint, scene_hint
from overfly.datasets.samples.phrasebook import draw
from overfly.dialect.perception import question_prompt, write_short
from overfly.tasks.prompts import closed_prompt

# A user's question comes alone, so long runs would teach the model to lean on earlier answers.
_QUESTIONS_PER_SAMPLE = 5
_MANY_QUESTIONS = 30
_OPEN = re.compile(r"is it a rural|what is the (area|theme|location)", re.I)
_SIDES = re.compile(r"\b(left|right|top|bottom|location)\b")


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Questions with the heads' guesses before those that are closed, as the task puts them."""
    if record.modality == "opt" and not record.labels:
        yield from _samples(record, rng, "grounded")


def make_paper(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Questions in the paper's form."""
    yield from _samples(record, rng, "paper")


def _samples(
    record: Record, rng: random.Random, mode: Literal["paper", "grounded"]
) -> Iterator[Sample]:
    # Some sets have questions whose noun was lost: "How many  in the picture?"
    asked = [q for q in record.questions if not re.search(r"(many|the)  in ", q.question)]
    amounts = known_amounts(record)
    made = [_by_rule(amounts, rng) for _ in range(max(4, len(asked) // 2) if amounts else 0)]
    questions = [*asked, *filter(None, made)]
    rng.shuffle(questions)
    for start in range(0, len(questions), _QUESTIONS_PER_SAMPLE):
        batch = questions[start : start + _QUESTIONS_PER_SAMPLE]
        sided = any(_SIDES.search(question.question) for question in batch)
        framed = frame(record) if sided else any_framing(record, rng, crops=False)
        scene = scene_hint(record, rng, missing=0.15, wrong=0.05)
        contents = contents_hint(record, rng)
        turns = []
        for question in batch:
            text = " ".join(question.question.split())
            if mode == "paper":
                turns.append((question_prompt(text), write_short(question.answer)))
            elif not _OPEN.match(text):
                turns.append((closed_prompt(text, scene, contents), question.answer))
            elif question.type:
                turns.append((text, write_short(question.answer.capitalize())))
        if turns:
            by: Literal["people", "rule"] = "people" if all(q in asked for q in batch) else "rule"
            sample = framed.sample("vqa", mode, turns, by)
            often = mode == "grounded" and len(asked) > _MANY_QUESTIONS
            yield at_times_unseen(sample, rng) if often else sample


def _by_rule(amounts: Amounts, rng: random.Random) -> Question | None:
    """A question that the known amounts settle, if the one drawn is such."""
    first, second = draw_thing(amounts, rng), draw_thing(amounts, rng)
    (least, most), (other_least, other_most) = first.amount, second.amount
    more, fewer = least > other_most, most < other_least
    equal = least == most == other_least == other_most or same_thing(first, second)
    kind = rng.choice(["presence"] * 5 + ["more", "fewer", "equal"] * 2 + ["count"])
    answer = {
        "presence": _yes_no(least > 0, most == 0),
        "more": _yes_no(more, equal or most <= other_least),
        "fewer": _yes_no(fewer, equal or least >= other_most),
        "equal": _yes_no(equal, more or fewer),
        "count": str(int(least)) if least == most else None,
    }[kind]
    if answer is None or (first == second and kind in ("more", "fewer", "equal")):
        return None
    text = draw(f"question_of_{kind}", rng).text.replace("ONE", first.one)
    text = text.replace("THESE", first.many).replace("THOSE", second.many)
    return Question(question=text if rng.random() < 0.2 else text.capitalize(), answer=answer)


def _yes_no(yes: bool, no: bool) -> str | None:
    return "yes" if yes else "no" if no else None
