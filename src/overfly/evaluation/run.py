"""`overfly eval`: each row's exam through the product's own `Agent`, with every reply saved."""

import json
import logging
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from overfly.agent import Agent
from overfly.core.checkpoint import Checkpoint
from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError
from overfly.core.files import write_text
from overfly.core.progress import Progress, silent
from overfly.datasets.record import Record
from overfly.datasets.sources import Source, read_source
from overfly.evaluation import detection, flights, open_questions, reasoning, routing, words
from overfly.evaluation.exam import Case, Exam, Reply
from overfly.evaluation.settings import EvalSettings, ExamName, Row, Way
from overfly.evaluation.table import BASELINE, Result, table
from overfly.imagery.scene import Scene

log = logging.getLogger(__name__)

EXAMS: dict[ExamName, type[Exam]] = {
    "detect": detection.Detect,
    "robust": detection.Robust,
    "empty": detection.Empty,
    "blank": detection.Blank,
    "classify": words.Classify,
    "caption": words.Caption,
    "caption-facts": words.CaptionFacts,
    "vqa": words.Vqa,
    "open": open_questions.Open,
    "relate": reasoning.Relate,
    "decompose": reasoning.Decompose,
    "route": routing.Route,
    "plan": flights.Plan,
    "decide": flights.Decide,
}


def evaluate(
    sources: Sequence[Source],
    settings: EvalSettings,
    model: str | Path | None = None,
    progress: Progress = silent,
) -> Iterator[Result]:
    """Score the rows in order. The output folder is up to date after each."""
    by_name = {source.name: source for source in sources}
    for row in settings.rows:
        _check(row, by_name)
    checkpoint, results = Checkpoint.open(model), []

    @cache
    def records_of(name: str) -> list[Record]:
        return list(read_source(by_name[name]))

    with tempfile.TemporaryDirectory() as untuned:
        agents = _agents(checkpoint, Path(untuned))
        for row in settings.rows:
            records = [record for name in row.sources for record in records_of(name)]
            exam = EXAMS[row.exam](row, _known(records, settings), settings.split)
            held_out = [record for record in records if record.split == settings.split]
            if not (cases := exam.cases(held_out, random.Random(settings.seed))):
                log.info("Skipped %s: the %s split has no such case.", row.title, settings.split)
                continue
            results.append(_sit(exam, cases, agents, settings, progress))
            write_text(settings.output / "table.md", table(results) + "\n")
            yield results[-1]


def replies_to(
    exam: Exam,
    cases: Sequence[Case],
    agent: Agent,
    progress: Progress = silent,
    wrong: bool = False,
) -> list[Reply]:
    """Ask every case; with `wrong`, about another case's picture."""
    replies, scene, rng = [], None, random.Random(0)
    for done, case in enumerate(cases):
        progress(f"Scoring {exam.row.title}", done, len(cases))
        if scene is None or case.record is None or case.record is not cases[done - 1].record:
            scene = _wrong_scene(exam, case, cases, rng) if wrong else exam.scene(case)
        try:
            replies.append(exam.ask(agent, case, scene))
        except InputError as error:  # A refusal is a wrong answer, not the end of the run.
            replies.append({"error": str(error)})
    progress(f"Scoring {exam.row.title}", len(cases), len(cases))
    return replies


def _check(row: Row, sources: dict[str, Source]) -> None:
    for name in set(row.sources) - sources.keys():
        raise InputError(f"The row {row.title} names no source {name!r}. Add it to `sources`.")
    if EXAMS[row.exam].needs_sources and not row.sources:
        raise InputError(f"The row {row.title} has no `sources`. Name at least one.")


def _known(records: Sequence[Record], settings: EvalSettings) -> list[Record]:
    """The training split; for a set that has none, the validation split, unless that is scored."""
    train = [record for record in records if record.split == "train"]
    return train or [r for r in records if r.split == "val" and settings.split != "val"]


def _agents(checkpoint: Checkpoint, empty_folder: Path) -> dict[Way, Agent]:
    """None loads a model until it is asked something."""
    base = checkpoint.config.language.model_copy(update={"scenes": [], "contents": []})
    Checkpoint(empty_folder, CheckpointConfig(language=base)).save_config()
    paper = Agent(checkpoint.folder, paper=True)
    return {
        "grounded": Agent(checkpoint.folder),
        "paper": paper,
        "wrong-image": paper,
        "untuned": Agent(empty_folder, paper=True),
    }


def _sit(
    exam: Exam,
    cases: list[Case],
    agents: dict[Way, Agent],
    settings: EvalSettings,
    progress: Progress,
) -> Result:
    row = exam.row
    stem = re.sub(r"[^\w+-]+", "-", row.title)
    scores = {BASELINE: exam.score(cases, [exam.guess(case) for case in cases])}
    for way in row.ways:
        replies = replies_to(exam, cases, agents[way], progress, wrong=way == "wrong-image")
        lines = (_line(case, reply) for case, reply in zip(cases, replies, strict=True))
        write_text(settings.output / f"{stem}.{way}.jsonl", "".join(lines))
        scores[way] = exam.score(cases, replies)
        if errors := [reply["error"] for reply in replies if "error" in reply]:
            log.info("%s, %s: %d refused, as in: %s", row.title, way, len(errors), errors[0])
    result = Result(
        row=row.title,
        split=settings.split,
        images=len({case.record.image for case in cases if case.record}),
        cases=len(cases),
        baseline=exam.baseline,
        scores=scores,
    )
    write_text(settings.output / f"{stem}.json", result.model_dump_json(indent=1) + "\n")
    return result


def _wrong_scene(exam: Exam, case: Case, cases: Sequence[Case], rng: random.Random) -> Scene:
    """Another image of the row, at this one's size so that its boxes still mean something."""
    others = [c for c in cases if c.record and case.record and c.record.image != case.record.image]
    if not others:
        raise InputError(f"The row {exam.row.title} has no other image to show. Drop wrong-image.")
    pixels, _ = exam.scene(rng.choice(others)).read(size_px=exam.scene(case).size_px)
    return Scene.open(pixels, case.image.modality)


def _line(case: Case, reply: Reply) -> str:
    image: dict[str, Any] = {"image": str(case.record.image)} if case.record else {}
    line = {**image, "asked": case.asked, "truth": case.truth, "reply": reply}
    return json.dumps(line, default=lambda array: array.tolist()) + "\n"
