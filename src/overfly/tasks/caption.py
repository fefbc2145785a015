"""Captions, written with the evidence in the prompt and then checked against the boxes."""

import json
import re
from collections.abc import Iterator

import numpy as np

from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.modality import MODALITY_NAMES
from overfly.core.words import counted, sentence, tally, with_article
from overfly.inference.see import Sight
from overfly.tasks.claims import claims, contradictions, corrected
from overfly.tasks.classify import likely_scene
from overfly.tasks.object_words import size_range
from overfly.tasks.prompts import DETAIL_PROMPT, caption_prompt
from overfly.tasks.relations import where_words
from overfly.tasks.study import Study

_CAPTION_TOKENS = 60
_DETAIL_TOKENS = 110
# People's captions are of chips up to this size. In a larger image they would pass over too much.
_CHIP_PX = 512
# With no scene in its prompt the model guesses worse than the head does, however unsure that is.
_LEAST_CHANCE = 0.25


def caption(study: Study, detail: bool = False, region_px: Box | None = None) -> Answer:
    """A sentence, or with `detail` a paragraph, that names nothing which the boxes deny."""
    if reason := study.too_large(region_px):
        return study.decline("caption", reason)
    writer = _Captioner(study, region_px)
    text = ""
    for part in writer.paragraph() if detail else writer.caption():
        text = f"{text} {part}".lstrip()
        study.listener.show(text)
    return study.answer("caption", text, detections=writer.objects, searched=study.searched)


def _scene_to_name(sight: Sight, captioned: list[str]) -> str | None:
    """The likeliest scene, or one nearly as likely about which there is more to say."""
    chances = {name: p * (1 + 2 * (name in captioned)) for name, p in sight.scenes.items()}
    name = max(chances, key=chances.__getitem__, default=None)
    return name if name and sight.scenes[name] >= _LEAST_CHANCE else likely_scene(sight)


class _Captioner:
    def __init__(self, study: Study, region_px: Box | None) -> None:
        self.study, self.sight = study, study.see(region_px)
        self.objects = study.objects(region_px)
        self.captioned = study.operations.config.language.captioned_scenes
        self.scene = _scene_to_name(self.sight, self.captioned)
        x1, y1, x2, y2 = region_px or (0, 0, *study.scene.size_px)
        self.corner_px, self.size_px = np.array([x1, y1, x1, y1]), (x2 - x1, y2 - y1)
        # A harbor is also a kind of place, which needs no box to be one.
        self.checked = [name for name in study.searched if not name == self.scene == "harbor"]

    def caption(self) -> Iterator[str]:
        yield (first := self._first_sentence())
        named = {claim.label for claim in claims(first, self.study.searched)}
        others = {label: n for label, n in self.objects.counts.items() if label not in named}
        if others and max(self.size_px) > _CHIP_PX:
            yield f"It {'also ' * bool(named)}shows {tally(others)}."

    def paragraph(self) -> Iterator[str]:
        yield self._first_sentence()
        for label, count in self.objects.counts.items():
            some = self.objects[self.objects.labels == label]
            length = size_range(some, self.study.ground)
            subject, verb = (label, "is") if count == 1 else (counted(count, label), "are")
            yield f"The {subject} {self._where(some)} {verb} {length}."
        if self.study.scene.modality == "opt":
            yield from self._free_sentences()
        else:
            width_px, height_px = self.size_px
            kind = with_article(MODALITY_NAMES[self.study.scene.modality])
            yield f"This is {kind} view of {width_px:,.0f} x {height_px:,.0f} px."

    def _first_sentence(self) -> str:
        """The model's, corrected where the boxes deny it; if it cannot be, a plain one."""
        counts = self.objects.counts
        prompt = caption_prompt(self.scene, counts, self._where(self.objects))
        # For a scene that people captioned, the visual tokens add more mistakes than detail.
        sight = None if self.scene in self.captioned else self.sight
        writing = self.study.write(prompt, sight, max_tokens=_CAPTION_TOKENS)
        text = None if writing.truncated else corrected(writing.text, counts, self.checked)
        return sentence(text) if text else self._plain_sentence()

    def _plain_sentence(self) -> str:
        counts, kind = self.objects.counts, MODALITY_NAMES[self.study.scene.modality]
        if self.scene and not any(claims(self.scene, self.checked)):
            kind = self.scene
        if counts:
            return sentence(f"{with_article(kind)} scene with {tally(counts)}")
        return sentence(f"{with_article(kind)} scene in which no objects were found")

    def _free_sentences(self) -> Iterator[str]:
        # Left to open as it likes, a small model takes a view from above for anything at all.
        opening = "The image is an aerial view" + (f" of the {self.scene}" if self.scene else "")
        grammar = f"start: {json.dumps(opening)} /[ .,][^<]*/"
        text = self.study.write(
            DETAIL_PROMPT, self.sight, grammar=grammar, max_tokens=_DETAIL_TOKENS
        ).text
        for part in dict.fromkeys(re.findall(r"[A-Z][^.!?\n*#:]{15,}[.!?]", text)):
            if not contradictions(part, self.objects.counts, self.checked):
                yield part

    def _where(self, objects: Detections) -> str:
        return where_words(objects.xyxy_px - self.corner_px, self.size_px) if len(objects) else ""
