"""The paper's way: the language model writes the whole response, and the dialect reads it."""

from dataclasses import replace
from itertools import chain

import numpy as np

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.words import sentence, tally
from overfly.dialect import perception, reasoning
from overfly.dialect.tokens import plain
from overfly.tasks.classify import spoken, verdict
from overfly.tasks.decompose import decomposed
from overfly.tasks.detect_scope import why_not
from overfly.tasks.relate import related
from overfly.tasks.relations import NINE_DIRECTIONS
from overfly.tasks.study import Study

_SHORT_TOKENS = 80
_LIST_TOKENS = 700
_UNREADABLE = "The model's response is not in the paper's form. Try without --paper."


def detect(study: Study, classes: list[str] | None = None) -> Answer:
    """Boxes as text. They have no scores, so each is given 1."""
    config = study.operations.config.detector
    refusal = why_not(study.scene, config, *classes) if classes and config else None
    if reason := refusal or study.too_large(None):
        return study.decline("detect", reason)
    writing = study.write(perception.DETECT_PROMPT, study.see(), max_tokens=_LIST_TOKENS)
    found = replace(
        perception.read_objects(writing.text, study.scene.size_px), place=study.scene.place
    )
    found = found[np.isin(found.labels, classes)] if classes else found
    text = f"The language model lists {tally(found.counts) or 'no such objects'}."
    count = None if writing.truncated else len(found)
    return study.answer(
        "detect", text, writing.truncated, detections=found, count=count, estimate=True
    )


def caption(study: Study, region_px: Box | None = None) -> Answer:
    """A caption that nothing checks."""
    if reason := study.too_large(region_px):
        return study.decline("caption", reason)
    sight = study.see(region_px)
    writing = study.write(perception.CAPTION_PROMPT, sight, shown=True, max_tokens=_SHORT_TOKENS)
    return study.answer("caption", writing.text, writing.truncated, estimate=True)


def classify(study: Study, labels: list[str] | None = None, region_px: Box | None = None) -> Answer:
    """The scene's name as the model writes it, or the likeliest of some labels as that name."""
    if reason := study.too_large(region_px):
        return study.decline("classify", reason)
    sight = study.see(region_px)
    if labels:
        options = [perception.write_short(spoken(label)) for label in labels]
        chances = study.operations.choose(perception.CLASSIFY_PROMPT, [sight], options)
        return verdict(study, dict(zip(labels, chances.tolist(), strict=True)))
    writing = study.write(perception.CLASSIFY_PROMPT, sight, max_tokens=_SHORT_TOKENS)
    label = perception.read_short(writing.text)
    return study.answer("classify", label, writing.truncated, label=label, estimate=True)


def vqa(study: Study, question: str, region_px: Box | None = None) -> Answer:
    """Any question, numbers included, from the picture alone."""
    if reason := study.too_large(region_px):
        return study.decline("vqa", reason)
    prompt = perception.question_prompt(plain(question))
    writing = study.write(prompt, study.see(region_px), max_tokens=_SHORT_TOKENS)
    return study.answer("vqa", sentence(writing.text), writing.truncated, estimate=True)


def relate(study: Study, subject_px: Box, object_px: Box) -> Answer:
    """Both classes and the relation are the model's."""
    if reason := study.too_large(None):
        return study.decline("relate", reason)
    prompt = reasoning.relation_prompt(subject_px, object_px, study.scene.size_px)
    relation = reasoning.read_relation(
        study.write(prompt, study.see(), max_tokens=_SHORT_TOKENS).text
    )
    if relation is None:
        return study.decline("relate", _UNREADABLE)
    return replace(related(study, relation, (subject_px, object_px), [1, 1]), estimate=True)


def decompose(study: Study, region_px: Box) -> Answer:
    """The four steps are the model's. The numbers are those of what it listed."""
    if reason := study.too_large(None):
        return study.decline("decompose", reason)
    prompt = reasoning.decomposition_prompt(region_px, study.scene.size_px)
    grammar = reasoning.decomposition_grammar(chain(*NINE_DIRECTIONS))
    writing = study.write(prompt, study.see(), grammar=grammar, max_tokens=_LIST_TOKENS)
    parts = reasoning.read_decomposition(writing.text, study.scene.size_px)
    if parts is None:
        return study.decline("decompose", _UNREADABLE)
    parts = parts._replace(objects=replace(parts.objects, place=study.scene.place))
    return replace(decomposed(study, parts, truncated=writing.truncated), estimate=True)
