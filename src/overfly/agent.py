"""The Python interface: one method for each command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from overfly.conversation import Conversation, OnText
from overfly.core.answer import Answer
from overfly.core.arrays import Box
from overfly.core.checkpoint import Checkpoint
from overfly.core.progress import Progress, silent
from overfly.engines.language import EngineName
from overfly.imagery.scene import Scene
from overfly.inference.area import Area
from overfly.inference.operations import Operations
from overfly.tasks.images import Image, Images
from overfly.tasks.info import Info, info


class Agent:
    """A checkpoint at work: by default the bundled one. Threads may share it.

    An image is a path, an array, a PIL image or an open `Scene`. `modality` is `opt`, `sar` or
    `ir`, and is recognised if left out. Boxes are x1, y1, x2, y2 in pixels. With `paper`, the
    language model writes each whole answer, boxes included.
    """

    def __init__(
        self, model: str | Path | None = None, paper: bool = False, engine: EngineName = "auto"
    ) -> None:
        self.operations = Operations(Checkpoint.open(model), engine)
        self.paper = paper

    def conversation(
        self, images: Images, modality: str | None = None, bands: str | None = None
    ) -> Conversation:
        """Start a conversation about an image, several, or a folder of them."""
        return Conversation(self.operations, images, self.paper, modality, bands)

    chat = conversation

    def info(self, image: Image, *, modality: str | None = None, bands: str | None = None) -> Info:
        """Size, bands, modality, resolution and place."""
        return info(Scene.open(image, modality, bands))

    def detect(
        self,
        image: Image,
        classes: str | Iterable[str] | None = None,
        min_score: float | None = None,
        *,
        area: Area | None = None,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """Scored boxes. `min_score` replaces every class's own threshold."""
        return self._about(image, modality, bands).detect(classes, min_score, progress, area)

    def caption(
        self,
        image: Image,
        detail: bool = False,
        *,
        region: Box | None = None,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """A sentence, or with `detail` a paragraph."""
        return self._about(image, modality, bands).caption(detail, region, progress=progress)

    def classify(
        self,
        image: Image,
        labels: str | Iterable[str] | None = None,
        *,
        region: Box | None = None,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """The kind of scene, or the likeliest of some labels, with probabilities."""
        return self._about(image, modality, bands).classify(labels, region, progress)

    def ask(
        self,
        image: Images,
        question: str,
        *,
        region: Box | None = None,
        modality: str | None = None,
        bands: str | None = None,
        on_text: OnText | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """Anything, in plain words."""
        return self.conversation(image, modality, bands).ask(question, on_text, progress, region)

    def relate(
        self,
        image: Image,
        subject: Box,
        object: Box,
        *,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """The classes of two objects and their relation, with distance and bearing."""
        return self._about(image, modality, bands).relate(subject, object, progress)

    def decompose(
        self,
        image: Image,
        region: Box | str,
        *,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """A region's direction, objects and relations. It is a box, or words: `upper left`."""
        return self._about(image, modality, bands).decompose(region, progress)

    def plan(self, image: Images, instruction: str, **options: Any) -> Answer:
        """A checked draft flight. docs/python.md lists the options, such as `start=(lat, lon)`."""
        from overfly.tasks.plan import plan

        return plan(self.operations, image, instruction, paper=self.paper, **options)

    def decide(
        self,
        images: Images,
        start: Iterable[float],
        end: Iterable[float],
        *,
        modality: str | None = None,
        bands: str | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """Steps from one pose to another, past what the views along the route show."""
        return self.conversation(images, modality, bands).decide(start, end, progress)

    def _about(self, image: Image, modality: str | None, bands: str | None) -> Conversation:
        return self.conversation(Scene.open(image, modality, bands))
