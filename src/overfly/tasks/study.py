"""One image with all that has been worked out about it, so that nothing is worked out twice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from overfly.core.answer import Answer, Task
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.progress import Progress, silent
from overfly.imagery.camera import CameraPlace
from overfly.imagery.scene import Scene
from overfly.inference.area import Area
from overfly.inference.operations import Operations
from overfly.inference.see import Sight
from overfly.inference.write import Writing
from overfly.tasks.detect import describe, detect, detector_config
from overfly.tasks.detect_scope import searchable
from overfly.tasks.ground import Ground
from overfly.tasks.relations import rows_within
from overfly.tasks.selection import Inventory, Selection

CUT_SHORT = " [Cut short.]"
# The longest side that one view can show in useful detail. A photo has finer pixels to spare.
_MAP_SIDE_PX = 4096
_PHOTO_SIDE_PX = 10_000
_SIGHTS_KEPT = 4


@dataclass
class Listener:
    """Whoever waits for a reply, and the tokens spent on their behalf."""

    on_text: Callable[[str], object] | None = None
    progress: Progress = silent
    prompt_tokens: int = 0
    new_tokens: int = 0
    _shown: int = field(default=0, repr=False)

    def show(self, text_so_far: str) -> None:
        """Pass on what is new in a growing reply. Spaces at its end wait for what follows."""
        text = text_so_far.rstrip()
        if self.on_text and len(text) > self._shown:
            self.on_text(text[self._shown :])
        self._shown = max(self._shown, len(text))

    def add(self, spender: "Writing | Listener") -> None:
        """Count the tokens of a finished response, or of another listener."""
        self.prompt_tokens += spender.prompt_tokens
        self.new_tokens += spender.new_tokens


class Study:
    """A scene, its one scan, its views, and what was last said about it."""

    def __init__(self, operations: Operations, scene: Scene) -> None:
        self.operations, self.scene, self.ground = operations, scene, Ground.of(scene)
        self.listener = Listener()
        self.last: Selection | None = None
        # The latest open questions, with the model's answers.
        self.history: list[tuple[str, str]] = []
        self._scan: Answer | None = None
        self._sights: dict[Box | None, Sight] = {}

    @property
    def searched(self) -> list[str]:
        """The classes of which every object has a box, known without scanning."""
        if self._scan:
            return self._scan.searched or []
        return searchable(self.scene, detector_config(self.operations))

    @property
    def is_scanned(self) -> bool:
        """Whether the boxes are at hand."""
        return self._scan is not None

    def scan(self) -> Answer:
        """What `detect` says of the whole image."""
        if self._scan is None:
            self._scan = detect(self.operations, self.scene, progress=self.listener.progress)
        return self._scan

    def edit(self, found: Detections) -> None:
        """Let a user's corrected boxes stand for the scan."""
        found = replace(found, place=self.scene.place)
        searched = list(dict.fromkeys([*self.searched, *found.labels.tolist()]))
        words, count = describe(found, searched), len(found.counted)
        self._scan = self.answer("detect", words, detections=found, searched=searched, count=count)
        self.last = None

    def objects(self, region_px: Box | None = None) -> Detections:
        """The counted objects, of a region if given. Of a large scene only that is scanned."""
        if region_px and self._scan is None and self.too_large(None):
            area, progress = Area(region_px), self.listener.progress
            found = detect(self.operations, self.scene, area=area, progress=progress).detections
        else:
            found = self.scan().detections
        found = Detections(place=self.scene.place) if found is None else found.counted
        return found[rows_within(found.xyxy_px, region_px)] if region_px else found

    def inventory(self) -> Inventory:
        """What queries are run against."""
        return Inventory(self.objects(), self.searched, self.ground, last=self.last)

    def see(self, region_px: Box | None = None) -> Sight:
        """The image, or a region of it, as the language model sees it."""
        if region_px not in self._sights:
            for stale in [region for region in self._sights if region][: 1 - _SIGHTS_KEPT]:
                del self._sights[stale]
            self._sights[region_px] = self.operations.see(self.scene, xyxy_px=region_px)
        return self._sights[region_px]

    def write(
        self, prompt: str, sight: Sight | None, shown: bool = False, **options: Any
    ) -> Writing:
        """A finished response. If `shown`, the listener reads it as it comes."""
        writing, text = self.operations.write(prompt, [sight] if sight else [], **options), ""
        try:
            for piece in writing:
                text += piece
                self.listener.show(text if shown else "")
        finally:
            writing.close()
        self.listener.add(writing)
        return writing

    def too_large(self, region_px: Box | None) -> str | None:
        """Why the image, or a region, cannot be viewed in useful detail; None if it can."""
        x1, y1, x2, y2 = region_px or (0, 0, *self.scene.size_px)
        place = self.scene.place
        limit = _PHOTO_SIDE_PX if place is None or isinstance(place, CameraPlace) else _MAP_SIDE_PX
        if max(x2 - x1, y2 - y1) <= limit:
            return None
        return (
            f"{'That region' if region_px else self.scene.name} is {x2 - x1:,.0f} x "
            f"{y2 - y1:,.0f} px, too large to view in useful detail. Give a region of at most "
            f"{limit:,} px a side, as X1,Y1,X2,Y2 in your message or with --region. "
            "Finding and counting objects work on the whole of it."
        )

    def box(self, numbers: Sequence[float], name: str) -> Box:
        """A user's box, checked, and cut to the image."""
        typed = ",".join(f"{number:g}" for number in numbers)
        if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
            raise InputError(f"The {name} must be four numbers, X1,Y1,X2,Y2, not {typed}.")
        (x1, y1, x2, y2), (width, height) = map(float, numbers), self.scene.size_px
        if x1 >= x2 or y1 >= y2:
            raise InputError(
                f"The {name} {typed} is empty. Give X1,Y1,X2,Y2 with X1 < X2, Y1 < Y2."
            )
        if x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0:
            raise InputError(
                f"The {name} {typed} lies outside {self.scene.name}, which is {width} x {height}. "
                "Give it in pixels, from the top left."
            )
        return max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)

    def answer(self, task: Task, text: str, truncated: bool = False, **fields: Any) -> Answer:
        """An answer about this image."""
        return Answer(
            image=self.scene.name,
            modality=self.scene.modality if self.scene.recognition.sure else None,
            task=task,
            answer=text + CUT_SHORT * truncated,
            truncated=truncated or None,
            **fields,
        )

    def decline(self, task: Task, reason: str) -> Answer:
        """An answer that gives only the reason why there is none."""
        return self.answer(task, reason, declined=reason)
