"""The paper's SAR and infrared captions: written by rule, rewritten by a model, then checked."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from statistics import mean

from pydantic import Field, PositiveFloat, PositiveInt

from overfly.core.config import Strict
from overfly.core.errors import InputError
from overfly.core.words import sentence
from overfly.datasets import facts
from overfly.datasets.pixels import read_pixels
from overfly.datasets.record import Record
from overfly.datasets.rewriters import LocalWriter, Matcher, Messages, RemoteWriter, Writer
from overfly.datasets.samples.caption import rule_caption
from overfly.datasets.sources import Source, read_source

_INSTRUCTION = (
    "Rewrite each image caption as one natural sentence. Keep the number, the shape and the kind "
    "of the objects exactly. Add no other object."
)
# A small model follows examples better than it follows the instruction.
_EXAMPLES = (
    (
        "There are three ships in the upper left of the image. They are elongated.",
        "Three long ships lie toward the upper left of the scene.",
    ),
    (
        "The image shows two people and one vehicle in the center. They are small.",
        "Two tiny people and a single small vehicle can be seen in the middle of the picture.",
    ),
    ("One airplane is on the right. It is large.", "A single big airplane appears on the right."),
)


class RewriteSettings(Strict):
    """`build.rewrites` in a recipe."""

    # A hub id or a folder; with `base_url`, the name that the server knows it by.
    model: str
    base_url: str | None = Field(None, pattern="^https?://")
    # The environment variable that holds the server's key.
    key_variable: str | None = None
    count: PositiveInt = 5
    similarity_model: str = "google/siglip-base-patch16-224"
    # The source whose captions, written by people, set the similarity to reach a share of.
    benchmark: str
    benchmark_images: PositiveInt = 100
    share: PositiveFloat = 0.8
    # Rewrite only the first so many images of each source.
    max_images: PositiveInt | None = None


def suits(record: Record) -> bool:
    """Whether a record gets rewrites."""
    return record.modality != "opt" and bool(record.labels) and not record.captions


class Rewriter:
    """Loads its models when first needed, so that a resumed build may need none."""

    def __init__(self, settings: RewriteSettings, sources: Sequence[Source]) -> None:
        self.settings = settings
        named = [source for source in sources if source.name == settings.benchmark]
        records = [r for s in named for r in read_source(s) if r.captions and r.split == "train"]
        if not records:
            raise InputError(
                f"The benchmark {settings.benchmark!r} is not a source with training captions. "
                "Set build.rewrites.benchmark to the name of one."
            )
        size = min(settings.benchmark_images, len(records))
        self._benchmark = random.Random(0).sample(records, size)

    def rewrite(self, record: Record, rng: random.Random) -> tuple[list[str], Counter[str]]:
        """The rewrites that pass, and how many were left after each check."""
        counts, shape = facts.counts_of(record), facts.shape_of(record)
        subject = "It is" if len(record.labels) == 1 else "They are"
        caption = f"{rule_caption(record, rng)} {subject} {shape}."
        texts = self._writer.replies(_messages(caption), self.settings.count, rng.getrandbits(30))
        left = Counter({"written": len(texts)})
        lines = (text.strip().partition("\n")[0].strip('" ') for text in texts)
        texts = list(dict.fromkeys(sentence(line) for line in lines if line and line != caption))
        left["distinct"] = len(texts)
        pixels = read_pixels(record.image, record.modality)
        similarities = self._matcher.similarities(pixels, texts) if texts else []
        scores = dict(zip(texts, similarities, strict=True))
        checks = {
            "similar enough": lambda text: scores[text] > self._least_similarity,
            "right in category": lambda text: facts.right_classes(text, counts),
            "right in number": lambda text: facts.right_numbers(text, counts),
            "right in shape, and kept": lambda text: facts.right_shape(text, shape),
        }
        for name, passes in checks.items():
            texts = list(filter(passes, texts))
            left[name] = len(texts)
        return texts, left

    @cached_property
    def _writer(self) -> Writer:
        if address := self.settings.base_url:
            return RemoteWriter(address, self.settings.model, self.settings.key_variable)
        return LocalWriter(self.settings.model)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.settings.similarity_model)

    @cached_property
    def _least_similarity(self) -> float:
        return self.settings.share * mean(
            mean(self._matcher.similarities(read_pixels(r.image, r.modality), r.captions))
            for r in self._benchmark
        )


def _messages(caption: str) -> Messages:
    turns = [text for pair in _EXAMPLES for text in pair]
    roles = ["system", *["user", "assistant"] * len(_EXAMPLES), "user"]
    texts = [_INSTRUCTION, *turns, caption]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
