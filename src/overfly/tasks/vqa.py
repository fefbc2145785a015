"""Questions that no box answers. The language model does, and its answer is called an estimate."""

import re

import numpy as np

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.words import sentence
from overfly.dialect.tokens import plain
from overfly.inference.see import Sight
from overfly.tasks.classify import likely_scene
from overfly.tasks.prompts import closed_prompt
from overfly.tasks.scenes import WIDE_SCENES
from overfly.tasks.study import Study

ESTIMATE = "(An estimate from the look of the image, not from boxes.)"
_OPEN_TOKENS = 120
_TURNS_KEPT = 2
_FOLLOW_UP = re.compile(r"^\W*(why|and|so|how come|really|are you sure)\b|\b(they|them|those)\b")
_PRESENT = 0.5


def open_question(study: Study, question: str, region_px: Box | None = None) -> Answer:
    """Put the user's own words to the model, after the last few if they follow on from those."""
    if reason := study.too_large(region_px):
        return study.decline("vqa", reason)
    question = plain(question)
    history = study.history if _FOLLOW_UP.search(question.lower()) else []
    sight = study.see(region_px)
    writing = study.write(question, sight, shown=True, history=history, max_tokens=_OPEN_TOKENS)
    study.history = [*study.history, (question, writing.text)][-_TURNS_KEPT:]
    if not writing.text:
        return study.decline("vqa", "I have no answer to that. Try other words.")
    return study.answer("vqa", writing.text, writing.truncated, estimate=True)


def is_so(study: Study, question: str, region_px: Box | None) -> bool:
    """The model's yes or no."""
    sight = study.see(region_px)
    prompt = _with_evidence(study, question, sight)
    # A wide view hardly shows a road or a house, so what is usual in such a place counts as much.
    views = [[sight], []] if likely_scene(sight) in WIDE_SCENES else [[sight]]
    yes, no = np.prod([study.operations.choose(prompt, seen, ["yes", "no"]) for seen in views], 0)
    return bool(yes > no)


def how_many(study: Study, question: str, region_px: Box | None) -> int:
    """The model's number."""
    sight = study.see(region_px)
    prompt, digits = _with_evidence(study, question, sight), "start: /0|[1-9][0-9]{0,4}/"
    return int(study.write(prompt, sight, grammar=digits).text)


def estimated(study: Study, words: str) -> Answer:
    """A short answer, marked for what it is."""
    return study.answer("vqa", f"{sentence(words)} {ESTIMATE}", estimate=True)


def _with_evidence(study: Study, question: str, sight: Sight) -> str:
    # The contents head is trained on optical images only.
    guesses = sight.contents if study.scene.modality == "opt" else {}
    contents = [name for name, probability in guesses.items() if probability > _PRESENT]
    return closed_prompt(plain(question), likely_scene(sight), contents)
