"""Scores in words on the held-out records, by the same exams as `overfly eval`."""

import random
import time
from collections.abc import Sequence

from overfly.agent import Agent
from overfly.core.checkpoint import Checkpoint
from overfly.core.words import counted
from overfly.datasets.record import Record
from overfly.evaluation.exam import Exam
from overfly.evaluation.run import replies_to
from overfly.evaluation.settings import Row
from overfly.training.finetune.job import Job, Outcome

# Each costs a pass of the encoder, before and after.
_IMAGES_PER_MINUTE = 4


class Scorer:
    """Takes (exam, row, the start of the name of its measure) for each thing to score."""

    def __init__(
        self, papers: Sequence[tuple[type[Exam], Row, str]], records: list[Record], job: Job
    ) -> None:
        self._job, self.took_s, self._exams = job, 0.0, []
        train, val = ([r for r in records if r.split == split] for split in ("train", "val"))
        for kind, row, measure in papers:
            row.name = "held-out images"
            row.max_images = max(round(_IMAGES_PER_MINUTE * job.options.minutes / len(papers)), 2)
            exam = kind(row, train, "val")
            if cases := exam.cases(val, random.Random(job.options.seed)):
                self._exams.append((exam, cases, measure))

    def score(self, checkpoint: Checkpoint) -> list[float]:
        """One figure for each exam."""
        began_s, agent, figures = time.monotonic(), Agent(checkpoint.folder), []
        for exam, cases, measure in self._exams:
            scores = exam.score(cases, replies_to(exam, cases, agent, self._job.progress))
            figures.append(next(float(v) for name, v in scores.items() if name.startswith(measure)))
        self.took_s = time.monotonic() - began_s
        return figures

    def outcomes(self, before: list[float], after: list[float]) -> list[Outcome]:
        """The table's rows."""
        return [
            Outcome(f"{exam.row.exam}: {measure}", old, new, counted(len(cases), "case"))
            for (exam, cases, measure), old, new in zip(self._exams, before, after, strict=True)
        ]
