"""The detect task: find objects, and say what was and was not searched for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from overfly.core.answer import Answer
from overfly.core.config import DetectorConfig
from overfly.core.detections import Detections
from overfly.core.errors import SetupError
from overfly.core.progress import Progress, silent
from overfly.core.words import tally
from overfly.imagery.scene import Scene
from overfly.inference.area import Area
from overfly.inference.find import Scan
from overfly.inference.merge import Candidates
from overfly.inference.operations import Operations
from overfly.tasks.detect_scope import plurals, too_small, why_not, why_nothing


def detect(
    operations: Operations,
    scene: Scene,
    classes: Sequence[str] | None = None,
    min_score: float | None = None,
    area: Area | None = None,
    progress: Progress = silent,
    parts: Sequence[Candidates] | None = None,
) -> Answer:
    """Search for some labels, or for all that can be seen.

    `parts` is what the scan's windows hold, if other machines have looked through them.
    """
    config = detector_config(operations)
    scan = Scan(scene, operations.detector, config, classes, min_score, area)
    if scene.declined:
        return _declined(scene, scene.declined)
    refusal = why_not(scene, config, *classes) if classes else None
    if not scan.searched:
        return _declined(scene, refusal or why_nothing(scene, config))
    if not scan.windows:
        return _declined(scene, f"No part of {scene.name} is in the area to search.")
    found = scan.finish(parts or [scan.look_through(scan.windows, progress)])
    small = (
        []
        if classes
        else [label for label in config.supported(scene.modality) if label not in scan.searched]
    )
    words = describe(found, scan.searched, " in the area" if area else "")
    return Answer(
        image=scene.name,
        modality=scene.modality,
        task="detect",
        answer=" ".join(filter(None, [words, refusal, too_small(scene, small) if small else None])),
        detections=replace(found, draw=partial(_draw, scene)),
        searched=scan.searched,
        count=None if refusal else len(found.counted),
    )


def detector_config(operations: Operations) -> DetectorConfig:
    """The classes of a checkpoint, which must have a detector."""
    if operations.config.detector is None:
        raise SetupError(f"{operations.checkpoint.folder} has no detector. Add --paper.")
    return operations.config.detector


def describe(found: Detections, searched: Sequence[str], where: str = "") -> str:
    """What was found, and what else was searched for."""
    absent = [label for label in searched if label not in found.counts]
    if not found.counts:
        words = f"Found no {plurals(absent, 'or')}{where}."
    else:
        words = f"Found {tally(found.counts)}{where}."
        words += f" Also searched for {plurals(absent)}." if absent else ""
    if found.inland is not None and found.inland.any():
        inland = tally(Counter(found.labels[found.inland].tolist()))
        words += f" Counted apart: {inland} far inland, away from any sea, large lake or river."
    return words


def _declined(scene: Scene, reason: str) -> Answer:
    modality = scene.modality if scene.recognition.sure else None
    return Answer(
        image=scene.name, modality=modality, task="detect", answer=reason, declined=reason
    )


def _draw(scene: Scene, found: Detections) -> bytes:
    from overfly.exports.preview import preview_jpeg

    return preview_jpeg(scene, found)
