"""Which of an image's captions is the most typical: the one that most people would agree with.

A model that writes greedily gives its commonest target, so that should be a central one.
"""

import math
import re
from collections import Counter, defaultdict
from functools import cache
from itertools import chain

from overfly.datasets.record import Record

Gram = tuple[str, ...]
Vector = dict[Gram, float]

# So many images show how a scene is spoken of; more would only cost memory.
_IMAGES_PER_SCENE = 200
_OWN_SHARE = 0.25


class Captions:
    """Add every record, then ask. Only training captions are compared with."""

    def __init__(self) -> None:
        self._scenes: dict[tuple[str, str | None], list[list[str]]] = defaultdict(list)
        self._images_with = Counter[Gram]()
        self._images = 0
        self._scene_mean = cache(lambda key: self._mean([*chain(*self._scenes[key])]))

    def add(self, record: Record) -> None:
        """Learn how the record's scene is spoken of."""
        own = self._scenes[record.source, record.scene]
        if record.captions and record.split == "train" and len(own) < _IMAGES_PER_SCENE:
            own.append(record.captions)
            self._images += 1
            self._images_with.update(
                {gram for text in record.captions for grams in _grams(text) for gram in grams}
            )

    def typical(self, record: Record) -> str | None:
        """The caption that shares most with the image's others, and with those of its scene."""
        if len(record.captions) < 2:
            return None
        own, scene = self._mean(record.captions), self._scene_mean((record.source, record.scene))

        def agreement(caption: str) -> float:
            return sum(
                weight * (_OWN_SHARE * own[gram] + (1 - _OWN_SHARE) * scene.get(gram, 0))
                for gram, weight in self._vector(caption).items()
            )

        return max(record.captions, key=agreement)

    def _mean(self, captions: list[str]) -> Vector:
        mean: Vector = defaultdict(float)
        for caption in captions:
            for gram, weight in self._vector(caption).items():
                mean[gram] += weight / len(captions)
        return mean

    def _vector(self, caption: str) -> Vector:
        """Rare phrases count for more, and phrases of each length alike."""
        vector: Vector = {}
        for grams in _grams(caption):
            rarities = [math.log((self._images + 2) / (self._images_with[g] + 1)) for g in grams]
            length = math.hypot(*rarities)
            vector |= {gram: rarity / length for gram, rarity in zip(grams, rarities, strict=True)}
        return vector


def _grams(caption: str) -> list[list[Gram]]:
    words = re.findall(r"\w+", caption.lower())
    return [[tuple(words[i : i + n]) for i in range(len(words) - n + 1)] for n in (1, 2, 3, 4)]
