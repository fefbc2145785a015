"""Check the labels, learn what they hold in a scratch folder, and only then write the output."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from overfly.core.checkpoint import CONFIG_FILE, Checkpoint
from overfly.core.errors import InputError
from overfly.core.files import atomic_path
from overfly.core.progress import Progress, silent
from overfly.datasets.record import Record
from overfly.datasets.sources import origin_name
from overfly.evaluation.table import aligned
from overfly.training.finetune.blocks import ENOUGH_IMAGES, cut_blocks
from overfly.training.finetune.job import Job, Options, Outcome, stop_on_interrupt
from overfly.training.finetune.labels import Labels, read_labels
from overfly.training.finetune.objects import learn_objects
from overfly.training.finetune.scenes import learn_scenes
from overfly.training.finetune.split import hold_out
from overfly.training.finetune.words import learn_words
from overfly.training.stages import start_checkpoint

log = logging.getLogger(__name__)

Lesson = Callable[[list[Record], Job], list[Outcome]]


def finetune(
    options: Options, progress: Progress = silent, began_s: float | None = None
) -> list[Outcome]:
    """Write a checkpoint that also knows the user's labels. Ctrl-C ends training and keeps it."""
    deadline_s = (began_s or time.monotonic()) + 60 * options.minutes
    start = Checkpoint.open(options.model)
    _check_output(options.output, start)
    labels = read_labels(options, start.config, progress)
    with _staged(options.output) as folder, tempfile.TemporaryDirectory() as blocks:
        checkpoint = start_checkpoint(folder, str(start.folder), start.config.language)
        job = Job(options, start, checkpoint, progress)
        lessons, records = plan(labels, job, Path(blocks))
        outcomes = []
        with stop_on_interrupt(job.stop):
            for done, lesson in enumerate(lessons):
                now_s = time.monotonic()
                job.deadline_s = now_s + (deadline_s - now_s) / (len(lessons) - done)
                outcomes += [] if done and job.stop.is_set() else lesson(records, job)
        if job.stop.is_set():
            log.info("Stopped early, and kept what was learnt so far.")
    return outcomes


def report(outcomes: list[Outcome]) -> str:
    """The table of scores before and after."""

    def cell(score: float | None) -> str:
        return "-" if score is None else f"{score:.1f}"

    lines = [[what, cell(before), cell(after), remark] for what, before, after, remark in outcomes]
    return "\n".join(aligned([["held out", "before", "after", ""], *lines]))


def _check_output(output: Path, start: Checkpoint) -> None:
    in_use = output.exists() and (output.is_file() or any(output.glob("[!.]*")))
    if in_use and output.resolve() != start.folder.resolve():
        go_on = f", or add --model {output} to go on" if (output / CONFIG_FILE).exists() else ""
        raise InputError(f"{output} is in use. Choose a new folder with -o{go_on}.")
    if output.resolve() == Checkpoint.open().folder.resolve():
        raise InputError(f"{output} holds the bundled weights. Choose a new folder with -o.")


def plan(labels: Labels, job: Job, blocks: Path) -> tuple[list[Lesson], list[Record]]:
    """What there is to learn, and the records in their splits."""
    records, lessons = labels.records, list[Lesson]()
    origins = [_origin(record, record.image) for record in records]
    if any(record.labels for record in records):
        lessons.append(learn_objects)
        cut = cut_blocks(labels, job, blocks)
        by_image = len(set(origins)) >= ENOUGH_IMAGES
        records = [block for block, _ in cut]
        origins = [_origin(block, image if by_image else block.image) for block, image in cut]
    elif job.options.area:
        raise InputError("--area goes with boxes, and these labels have none. Drop it.")
    if len({record.scene for record in records} - {None}) > 1:
        lessons.append(learn_scenes)
    if any(record.captions or record.questions for record in records):
        lessons.append(learn_words)
    if not lessons:
        raise InputError(f"{job.options.labels} has no boxes or words, nor two classes. Add some.")
    return lessons, hold_out(records, origins, job.options.seed)


def _origin(record: Record, image: Path) -> str:
    return f"{record.scene or ''}/{origin_name(image)}"


@contextmanager
def _staged(output: Path) -> Iterator[Path]:
    """A scratch folder whose files move to `output` if all goes well, the config last."""
    with atomic_path(output / CONFIG_FILE) as config:
        yield config.parent
        for path in config.parent.iterdir():
            if path.is_file() and path != config:
                path.replace(output / path.name)
