"""The work on one image of many: the same code on a thread and on a Ray worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from overfly.core.answer import Answer
from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import InputError, OverflyError, SetupError
from overfly.core.modality import parse_modality
from overfly.core.parallel import map_in_order
from overfly.core.progress import Progress, silent
from overfly.exports.layer import Layer
from overfly.imagery.scene import Scene
from overfly.inference.area import Area
from overfly.inference.find import Scan, check_min_score
from overfly.inference.merge import Candidates
from overfly.inference.operations import Operations
from overfly.tasks.archive.jobs import Job
from overfly.tasks.detect import detect, detector_config
from overfly.tasks.detect_scope import parse_classes


@dataclass(frozen=True, kw_only=True)
class Search:
    """Everything but the image that decides a result."""

    model: str | Path | None = None
    modality: str | None = None
    bands: str | None = None
    classes: list[str] | None = None
    min_score: float | None = None
    area: Area | None = None
    paper: bool = False

    def checked(self) -> Self:
        """Refuse bad options once, not for every image. Class names become labels."""
        check_min_score(self.min_score)
        if self.paper and (self.area or self.min_score is not None):
            raise InputError(
                "--paper sees the whole image at once and gives no scores. "
                "Leave out --min-score, --bbox, --area and --exclude."
            )
        checkpoint = Checkpoint.open(self.model)
        config = checkpoint.config.detector
        return replace(
            self,
            # Other machines have another working folder, but their own bundled weights.
            model=checkpoint.folder.absolute()
            if self.model and Path(self.model).exists()
            else self.model,
            modality=None if self.modality is None else parse_modality(self.modality),
            classes=parse_classes(self.classes, config) if config else self.classes,
        )


@dataclass(frozen=True)
class Report:
    """What came of a job: an answer without its detections, and their layer; or else an error."""

    job: Job
    answer: dict[str, Any] = field(default_factory=dict)
    layer: Layer | None = None
    error: str | None = None

    @classmethod
    def of_failure(cls, job: Job, error: Exception) -> Self:
        """An error that Overfly did not expect is named by its type."""
        if isinstance(error, OverflyError):
            return cls(job, error=str(error))
        return cls(job, error=f"{job.name} could not be searched ({error!r}). Please report this.")

    def to_json(self) -> dict[str, Any]:
        """One line of `--json`."""
        return self.answer | ({"detections": self.layer.rows} if self.layer else {})


class Searcher:
    """Holds one model. `answer` replaces the detect task, as `--paper` does."""

    def __init__(self, search: Search, answer: Callable[[Scene], Answer] | None = None) -> None:
        self._search, self._answer = search, answer
        self._operations = Operations(Checkpoint.open(search.model))

    def report_all(self, jobs: Sequence[Job], progress: Progress = silent) -> Iterator[Report]:
        """Work through jobs on every core, in order. One that fails does not stop the rest."""
        each = map if self._answer else map_in_order
        return each(lambda job: self.report(job, progress), jobs)

    def report(
        self, job: Job, progress: Progress = silent, parts: Sequence[Candidates] | None = None
    ) -> Report:
        """Search one image, or finish a search whose `parts` came from elsewhere."""
        try:
            with self.open(job) as scene:
                return self.report_scene(job, scene, progress, parts)
        except SetupError:
            raise
        except Exception as error:  # Whatever one file does, the others still count.
            return Report.of_failure(job, error)

    def report_scene(
        self,
        job: Job,
        scene: Scene,
        progress: Progress = silent,
        parts: Sequence[Candidates] | None = None,
    ) -> Report:
        """Search an image that is open already."""
        if self._answer:
            answer = self._answer(scene)
        else:
            answer = detect(self._operations, scene, *self._limits, progress, parts)
        if answer.detections is None:
            return Report(job, answer.to_json())
        if job.preview:
            from overfly.exports.preview import write_preview

            write_preview(job.preview, scene, answer.detections)
        words = replace(answer, detections=None).to_json()
        return Report(job, words, Layer.of(scene, answer.detections))

    def open(self, job: Job) -> Scene:
        """A job's image."""
        return Scene.open(job.source, self._search.modality, self._search.bands, job.name)

    def scan(self, scene: Scene) -> Scan:
        """The windows of a scene, which are the same on every machine."""
        config = detector_config(self._operations)
        return Scan(scene, self._operations.detector, config, *self._limits)

    @property
    def _limits(self) -> tuple[list[str] | None, float | None, Area | None]:
        return self._search.classes, self._search.min_score, self._search.area
