"""`see`: a scene as visual tokens, and what the two linear heads make of it."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from overfly.core.arrays import Box, Floats, Pixels
from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.imagery.scene import Scene
from overfly.inference.context import Contexts
from overfly.model.backbone import Backbone, Grid
from overfly.model.parts import misfit, part_path, read_part

_serials = itertools.count(1)


@dataclass(eq=False)
class Sight:
    """A picture as the language model sees it, with the cache of what has been said about it."""

    # (views, tokens, hidden size), the global view first.
    tokens: Floats
    grid: Grid
    # Probabilities: of each scene of the picture's modality, summing to 1, and of each content.
    scenes: dict[str, float]
    contents: dict[str, float]
    serial: int = field(default_factory=lambda: next(_serials))
    contexts: Contexts = field(default_factory=lambda: Contexts(1), repr=False)


def read_views(
    scene: Scene, backbone: Backbone, tiles: int, xyxy_px: Box | None
) -> tuple[Pixels, Grid]:
    """A scene, or a region of it, cut into views."""
    left, top, right, bottom = xyxy_px or (0, 0, scene.width_px, scene.height_px)
    width, height = max(1, round(right - left)), max(1, round(bottom - top))
    grid = backbone.grid(width, height, tiles)
    # With twice the pixels that are needed, the backbone's own filter still decides the result.
    scale = 2 * backbone.view_px * max(grid) / max(width, height)
    size_px = (max(1, round(width * scale)), max(1, round(height * scale))) if scale < 1 else None
    pixels, _ = scene.read(xyxy_px, size_px)
    return backbone.views(pixels, grid), grid


class Heads:
    """The linear heads on the pooled encoder features. Untrained, they say nothing."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.config.language
        self._weights = read_part(checkpoint.folder, "heads")
        self._path = part_path(checkpoint.folder, "heads")
        sizes = {"scenes": len(self._config.scenes), "contents": len(self._config.contents)}
        rows = {
            f"{head}.{name}": n for head, n in sizes.items() if n for name in ("weight", "bias")
        }
        if self._weights and {name: len(array) for name, array in self._weights.items()} != rows:
            raise misfit(self._path)

    def scenes(self, pooled: Floats, modality: Modality) -> dict[str, float]:
        """The probability of each scene that was learnt in a modality."""
        logits = self._logits("scenes", self._config.scenes, pooled)
        own = {name: logit for (kind, name), logit in logits if kind == modality}
        total = np.logaddexp.reduce(list(own.values()))
        return {name: float(np.exp(logit - total)) for name, logit in own.items()}

    def contents(self, pooled: Floats) -> dict[str, float]:
        """The probability that each kind of thing is in the picture."""
        logits = self._logits("contents", self._config.contents, pooled)
        return {name: float(np.exp(-np.logaddexp(0, -logit))) for name, logit in logits}

    def _logits(self, head: str, labels: list, pooled: Floats) -> list[tuple]:
        if f"{head}.weight" not in self._weights:
            return []
        if self._weights[f"{head}.weight"].shape[1:] != pooled.shape:
            raise misfit(self._path)
        logits = self._weights[f"{head}.weight"] @ pooled + self._weights[f"{head}.bias"]
        return list(zip(labels, logits.tolist(), strict=True))
