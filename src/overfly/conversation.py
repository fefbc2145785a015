"""A conversation about one image or several, each encoded and scanned at most once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from overfly.core.answer import Answer, Task
from overfly.core.arrays import Box
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.progress import Progress, silent
from overfly.imagery.scene import Scene
from overfly.inference.area import Area
from overfly.inference.operations import Operations
from overfly.tasks import paper
from overfly.tasks.caption import caption
from overfly.tasks.classify import checked_labels, classify
from overfly.tasks.detect import detect, detector_config
from overfly.tasks.detect_scope import parse_classes
from overfly.tasks.dispatch import respond
from overfly.tasks.images import Image, Images, each_image
from overfly.tasks.query import Query, Request
from overfly.tasks.routing import route_region
from overfly.tasks.selection import Selection
from overfly.tasks.study import Listener, Study
from overfly.tasks.thread import Thread

OnText = Callable[[str], object]
MAX_IMAGES = 200


class Conversation:
    """Turns that build on each other. Make one with `Agent.conversation`; use it from one thread.

    For flights asked for in words, set `start_px`, or put any options of `plan` in `flight`.
    """

    def __init__(
        self,
        operations: Operations,
        images: Images,
        as_paper: bool = False,
        modality: str | None = None,
        bands: str | None = None,
    ) -> None:
        sources = each_image(images)
        if not 0 < len(sources) <= MAX_IMAGES:
            raise InputError(f"Give from 1 to {MAX_IMAGES} images, not {len(sources):,}.")
        scenes = [Scene.open(source, modality, bands) for source in sources]
        self.operations, self.paper = operations, as_paper
        self.start_px: tuple[float, float] | None = None
        self.flight: dict[str, Any] = {}
        self.prompt_tokens = self.new_tokens = 0
        self._thread = Thread(operations, scenes, as_paper)

    @property
    def scenes(self) -> list[Scene]:
        """Every image, in the order in which they came."""
        return [study.scene for study in self._thread.studies]

    @property
    def scene(self) -> Scene:
        """The image that the talk is about; the first, if it is about several."""
        return self._study.scene

    @property
    def scanned(self) -> Detections | None:
        """The current image's boxes, if it has been scanned already."""
        return self._study.scan().detections if self._study.is_scanned else None

    def add(self, image: Image, modality: str | None = None) -> None:
        """Bring in another image, and turn to it."""
        if len(self._thread.studies) >= MAX_IMAGES:
            raise InputError(f"A conversation holds {MAX_IMAGES} images. Start another.")
        self._thread.studies.append(Study(self.operations, Scene.open(image, modality)))
        self.show(len(self._thread.studies) - 1)

    def show(self, index: int) -> None:
        """Turn to one of the images, counted from 0."""
        if not 0 <= index < len(self._thread.studies):
            raise InputError(
                f"There is no image {index}: this conversation has {len(self.scenes)}."
            )
        self._thread.current = [index]

    def detections(self, progress: Progress = silent) -> Detections:
        """The boxes that every count rests on."""
        with self._listening(None, progress):
            found = self._study.scan().detections
        return Detections(place=self.scene.place) if found is None else found

    def edit(self, detections: Detections) -> None:
        """Replace those boxes with corrected ones."""
        self._study.edit(detections)

    def forget(self) -> None:
        """Start afresh on the same images, without encoding or scanning them again."""
        self._thread.forget()

    def ask(
        self,
        message: str,
        on_text: OnText | None = None,
        progress: Progress = silent,
        region: Box | None = None,
    ) -> Answer:
        """Answer a message in plain words. `on_text` gets the answer in pieces as they come."""
        with self._listening(on_text, progress) as listener:
            box = self._region(region)
            answer = self._thread.ask(message, box, self._flight_options({}))
            listener.show(answer.answer)
        return answer

    def detect(
        self,
        classes: str | Iterable[str] | None = None,
        min_score: float | None = None,
        progress: Progress = silent,
        area: Area | None = None,
    ) -> Answer:
        """Find all that can be found, or some classes."""
        config = self.operations.config.detector if self.paper else detector_config(self.operations)
        names = classes.split(",") if isinstance(classes, str) else classes
        labels = (parse_classes(names, config) if config else list(names or ())) or None
        if self.paper and (area or min_score is not None):
            raise InputError("The paper's way gives no scores and sees the whole image at once.")

        def run(study: Study) -> Answer:
            if self.paper:
                return paper.detect(study, labels)
            if labels or area or min_score is not None:
                answer = detect(self.operations, study.scene, labels, min_score, area, progress)
            else:
                answer = study.scan()
            if answer.detections is not None:
                study.last = Selection(answer.detections.counted, tuple(answer.searched or ()))
            return answer

        return self._run("detect", run, None, progress)

    def caption(
        self,
        detail: bool = False,
        region: Box | None = None,
        on_text: OnText | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """Describe the image, or a region of it, in a sentence or with `detail` a paragraph."""
        box = self._region(region)
        if self.paper:
            return self._run("caption", lambda study: paper.caption(study, box), on_text, progress)
        return self._run("caption", lambda study: caption(study, detail, box), on_text, progress)

    def classify(
        self,
        labels: str | Iterable[str] | None = None,
        region: Box | None = None,
        progress: Progress = silent,
    ) -> Answer:
        """Name the kind of scene, or choose among labels."""
        choices = None if labels is None else checked_labels(labels)
        box = self._region(region)
        task = paper.classify if self.paper else classify
        return self._run("classify", lambda study: task(study, choices, box), None, progress)

    def relate(self, subject: Box, object: Box, progress: Progress = silent) -> Answer:
        """Name the objects in two boxes, in pixels, and their relation."""
        pair = self._study.box(subject, "subject"), self._study.box(object, "object")
        return self._request(Request("relate", boxes=pair), progress)

    def decompose(self, region: Box | str, progress: Progress = silent) -> Answer:
        """Analyse a region, given in pixels or in words, in the paper's four steps."""
        if isinstance(region, str):
            query = route_region(self.operations, region)
        else:
            query = Query(region="box", numbers=self._study.box(region, "region"))
        return self._request(Request("decompose", (query,)), progress)

    def plan(self, instruction: str, progress: Progress = silent, **options: Any) -> Answer:
        """Draft a flight. The options are those of `tasks.plan_options.FlightOptions`."""
        with self._listening(None, progress):
            return self._thread.plan(instruction, self._flight_options(options))

    def decide(
        self, start: Iterable[float], end: Iterable[float], progress: Progress = silent
    ) -> Answer:
        """Steps from one pose to another, with the conversation's images as the views between."""
        with self._listening(None, progress):
            return self._thread.decide(start, end)

    @property
    def _study(self) -> Study:
        return self._thread.study

    @contextmanager
    def _listening(self, on_text: OnText | None, progress: Progress) -> Iterator[Listener]:
        listener = Listener(on_text, progress)
        for study in self._thread.studies:
            study.listener = listener
        try:
            yield listener
        finally:
            self.prompt_tokens += listener.prompt_tokens
            self.new_tokens += listener.new_tokens

    def _run(
        self, task: Task, run: Callable[[Study], Answer], on_text: OnText | None, progress: Progress
    ) -> Answer:
        study = self._study
        with self._listening(on_text, progress) as listener:
            answer = study.decline(task, self.scene.declined) if self.scene.declined else run(study)
            listener.show(answer.answer)
        return answer

    def _region(self, region: Box | None) -> Box | None:
        return None if region is None else self._study.box(region, "region")

    def _request(self, request: Request, progress: Progress) -> Answer:
        with self._listening(None, progress):
            return respond(self._study, request, "", self.paper)

    def _flight_options(self, given: dict[str, Any]) -> dict[str, Any]:
        options = self.flight | given
        started = options.get("start") is not None or options.get("start_px") is not None
        return options if started else options | {"start_px": self.start_px}
