"""Exams of `classify`, `caption` and `ask`."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from overfly.agent import Agent, Conversation
from overfly.core import boxes
from overfly.core.words import NUMBER_WORDS, tally
from overfly.datasets import facts
from overfly.datasets.record import Record
from overfly.datasets.sources import name_key
from overfly.evaluation.exam import Case, Exam, Reply, Scores, percent
from overfly.evaluation.pictures import stored_picture
from overfly.evaluation.text_metrics import text_scores
from overfly.imagery.scene import Scene

# The upper ends of RSVQA's ranges of counts and of areas.
_BINS = (0, 10, 100, 1000)


def commonest(pairs: Iterable[tuple[Hashable, str]]) -> dict[Hashable, str]:
    """For each key, the value that comes with it most often."""
    seen: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for key, value in pairs:
        seen[key][value] += 1
    return {key: values.most_common(1)[0][0] for key, values in seen.items()}


class Classify(Exam):
    """A choice among all the row's scenes."""

    baseline = "the commonest training class"

    def cases(self, records: Sequence[Record], rng: random.Random) -> list[Case]:
        self._labels = sorted({r.scene for r in records if r.scene and self.wanted(r.scene)})
        return super().cases(records, rng)

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        if record.scene and self.wanted(record.scene):
            yield Case(record, {"label": record.scene})

    def scene(self, case: Case) -> Scene:
        if not (side_px := self.row.chip_px):
            return super().scene(case)
        picture = stored_picture(case.image)
        size_px = np.array(picture.size)
        around_px = np.array(case.image.xyxy_px[0] if case.image.xyxy_px else (0, 0, *size_px))
        cut_px = min(side_px, size_px.min())
        corner_px = (boxes.centres(around_px) - cut_px / 2).clip(0, size_px - cut_px)
        chip = picture.resize((side_px, side_px), box=(*corner_px, *(corner_px + cut_px)))
        return Scene.open(chip, case.image.modality)

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        return agent.classify(scene, labels=self._labels).to_json()

    def guess(self, case: Case) -> Reply:
        return {"label": self._commonest}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        hits = defaultdict(list)
        for case, reply in zip(cases, replies, strict=True):
            hits[case.truth["label"]].append(
                name_key(reply.get("label", "")) == name_key(case.truth["label"])
            )
        return {
            "accuracy": percent([hit for own in hits.values() for hit in own]),
            "accuracy, mean of classes": float(np.mean([percent(own) for own in hits.values()])),
        }

    @cached_property
    def _commonest(self) -> str:
        scenes = (r.scene for r in self.known if r.scene in self._labels)
        return commonest((None, scene) for scene in scenes if scene).get(None, self._labels[0])


class Caption(Exam):
    """Captions against people's."""

    baseline = "the commonest training caption of the image's true class"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        if record.captions and self.wanted(record.scene):
            yield Case(record, {"answer": record.captions[0], "references": record.captions})

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        return agent.caption(scene).to_json()

    def guess(self, case: Case) -> Reply:
        return {"answer": self._commonest.get(case.image.scene, "")}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        references = [case.truth["references"] for case in cases]
        return text_scores(references, [reply.get("answer", "") for reply in replies])

    @cached_property
    def _commonest(self) -> dict[Hashable, str]:
        return commonest((r.scene, caption) for r in self.known for caption in r.captions)


class CaptionFacts(Caption):
    """Whether captions name the classes that have boxes, and give the exact number of each."""

    baseline = "the commonest training tally, such as one ship"

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        if record.labels and not record.ignore_xyxy_px:
            counts = facts.counts_of(record)
            yield Case(record, {"answer": tally(counts), "counts": counts})

    def guess(self, case: Case) -> Reply:
        return {"answer": self._commonest.get(None, "")}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        pairs = [
            (r.get("answer", ""), c.truth["counts"]) for c, r in zip(cases, replies, strict=True)
        ]
        classes = [facts.right_classes(*pair) for pair in pairs]
        both = [
            hit and facts.right_numbers(*pair) for hit, pair in zip(classes, pairs, strict=True)
        ]
        return {"right classes": percent(classes), "right classes and numbers": percent(both)}

    @cached_property
    def _commonest(self) -> dict[Hashable, str]:
        return commonest((None, tally(facts.counts_of(r))) for r in self.known if r.labels)


class Vqa(Exam):
    """Each question alone, matched as RSVQA does once the reply is cut to its short answer."""

    baseline = "blind: the commonest training answer to the question, or to the most like it"
    _conversation: tuple[Scene, Conversation] | None = None

    def cases_of(self, record: Record, rng: random.Random) -> Iterator[Case]:
        for item in record.questions:
            kind = item.type or ("yes or no" if item.answer.lower() in ("yes", "no") else "open")
            if self.wanted(kind):
                yield Case(
                    record, {"answer": item.answer}, {"question": item.question, "type": kind}
                )

    def ask(self, agent: Agent, case: Case, scene: Scene) -> Reply:
        if self._conversation is None or self._conversation[0] is not scene:
            self._conversation = scene, agent.conversation([scene])
        conversation = self._conversation[1]
        conversation.forget()
        return conversation.ask(case.asked["question"]).to_json()

    def guess(self, case: Case) -> Reply:
        keys = _question_keys(case.asked["question"])
        return {"answer": next((self._blind[key] for key in keys if key in self._blind), "yes")}

    def score(self, cases: Sequence[Case], replies: Sequence[Reply]) -> Scores:
        hits = defaultdict(list)
        for case, reply in zip(cases, replies, strict=True):
            said = str(reply.get("count", reply.get("answer", "")))
            hits[case.asked["type"]].append(self._matches(said, case.truth["answer"]))
        by_type = {f"accuracy, {kind}": percent(own) for kind, own in sorted(hits.items())}
        return {
            "accuracy, mean of types": float(np.mean(list(by_type.values()))),
            "accuracy, all questions": percent([hit for own in hits.values() for hit in own]),
            **by_type,
        }

    def _matches(self, said: str, truth: str) -> bool:
        said, truth = _short(said), _short(truth)
        if truth in ("yes", "no"):
            return said.partition(" ")[0] == truth
        if amount := re.fullmatch(r"(\d+)(m2)?", truth):
            number = re.search(r"\b\d+", said)
            pair = [int(amount[1]), int(number[0])] if number else []
            binned = np.searchsorted(_BINS, pair) if self.row.binned or amount[2] else pair
            return bool(pair and binned[0] == binned[1])
        return said == truth

    @cached_property
    def _blind(self) -> dict[Hashable, str]:
        asked = (item for record in self.known for item in record.questions)
        return commonest((key, q.answer) for q in asked for key in _question_keys(q.question))


def _short(answer: str) -> str:
    """The first sentence in lower case, with no marks, and numbers as digits."""
    words = re.findall(r"\w+", re.split(r"[.?!(](?:\s|$)", answer.lower().replace(",", ""))[0])
    return " ".join(str(NUMBER_WORDS.index(w)) if w in NUMBER_WORDS else w for w in words)


def _question_keys(question: str) -> list[Hashable]:
    """The question without its filler words, then less and less of its start."""
    filler = "a an the in image picture there present this".split()  # noqa: SIM905
    words = [word for word in re.findall(r"\w+", question.lower()) if word not in filler]
    return [tuple(words[:length]) for length in range(len(words), 0, -1)]
