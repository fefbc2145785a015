"""Action decision: numbered steps from one pose to another, past what the views show."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from overfly.core.answer import Answer
from overfly.core.errors import InputError
from overfly.core.pose import Pose
from overfly.core.progress import Progress, silent
from overfly.core.words import tally, with_article
from overfly.dialect.flights import decision_prompt, read_steps, write_steps
from overfly.flight.steps import moves_in, steps_between
from overfly.imagery.scene import Scene
from overfly.inference.operations import Operations
from overfly.inference.see import Sight
from overfly.tasks.detect import detect

MAX_VIEWS = 200
_FARTHEST_M = 1e7
_MOST_CLASSES = 2
_SURE_SCENE = 0.9
_MAX_TOKENS = 200

_notes = logging.getLogger(__name__)


def decide(
    operations: Operations,
    scenes: Sequence[Scene],
    start: Iterable[float],
    end: Iterable[float],
    paper: bool = False,
    progress: Progress = silent,
    see: Callable[[Scene], Sight] | None = None,
) -> Answer:
    """The first view is at the start and the last at the destination."""
    start, end, see = as_pose(start), as_pose(end), see or operations.see
    if not 0 < len(scenes) <= MAX_VIEWS:
        raise InputError(f"Give from 1 to {MAX_VIEWS} views along the route, not {len(scenes):,}.")
    first = scenes[0]
    modality = first.modality if first.recognition.sure else None
    doubts = [scene.declined for scene in scenes if scene.declined]
    answer = Answer(image=first.name, modality=modality, task="decide", answer="")
    if len(doubts) == len(scenes) or (doubts and paper):
        return replace(answer, answer=doubts[0], declined=doubts[0])
    for doubt in doubts:
        _notes.info(f"A view gives no landmark. {doubt}")
    if paper:
        return _written(answer, operations, [see(scene) for scene in scenes], start, end)
    seen = []
    for scene in scenes:
        seen.append(_landmark(operations, scene, see))
        progress("Views", len(seen), len(scenes))
    steps = steps_between(start, end, seen)
    return replace(answer, answer=write_steps(steps), steps=steps)


def as_pose(numbers: Iterable[float]) -> Pose:
    """Check a pose as a user gave it."""
    values = [float(number) for number in numbers]
    if len(values) != 6 or not all(math.isfinite(v) and abs(v) <= _FARTHEST_M for v in values):
        raise InputError(
            f"A pose is x,y,z,roll,pitch,yaw in metres and degrees, each within "
            f"{_FARTHEST_M:,.0f}, not {','.join(f'{value:g}' for value in values)}."
        )
    return Pose(*values)


def _landmark(operations: Operations, scene: Scene, see: Callable[[Scene], Sight]) -> str:
    """The commonest objects found in a view, or else the kind of place, if that is clear."""
    if scene.declined:
        return ""
    found = detect(operations, scene).detections
    if found is not None and found.counts:
        return tally(dict(islice(found.counts.items(), _MOST_CLASSES)))
    # The few scenes learnt in the other modalities are no fair choice for a view with no object.
    if scene.modality != "opt" or not operations.config.language.scenes:
        return ""
    name, probability = max(see(scene).scenes.items(), key=lambda item: item[1], default=("", 0))
    return f"what looks like {with_article(name)} scene" if probability >= _SURE_SCENE else ""


def _written(
    answer: Answer, operations: Operations, sights: list[Sight], start: Pose, end: Pose
) -> Answer:
    """The paper's way. Steps that would not lead there say so, wherever they are shown."""
    reply = operations.write(decision_prompt(start, end), sights, max_tokens=_MAX_TOKENS)
    steps = read_steps(reply.text)
    text, true_moves = write_steps(steps), moves_in(steps_between(start, end, [""], figures=False))
    if moves_in(steps) != true_moves:
        needed = ", then ".join(true_moves) or "no move"
        text += f"\nDo not fly these steps: they disagree with the poses, which need: {needed}."
    return replace(
        answer, answer=text, steps=steps, estimate=True, truncated=reply.truncated or None
    )
