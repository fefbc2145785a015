"""Learning captions and answers: the adapters go on training, with old skills rehearsed."""

import logging
import random
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from overfly.core.words import sentence
from overfly.datasets.record import Question, Record
from overfly.datasets.sample import Sample
from overfly.datasets.samples import MAKERS, make_routes
from overfly.datasets.samples.framing import frame
from overfly.datasets.samples.hints import contents_hint, scene_hint
from overfly.dialect.tokens import plain
from overfly.evaluation.settings import Row
from overfly.evaluation.words import Caption, Vqa
from overfly.tasks.claims import claims
from overfly.tasks.names import SYNONYMS
from overfly.tasks.prompts import closed_prompt
from overfly.tasks.routing import normalise, route_prompt
from overfly.training.finetune.job import Job, Outcome, StoppedError
from overfly.training.finetune.scoring import Scorer
from overfly.training.language import LanguageStage, train_language
from overfly.training.stages import load_model

log = logging.getLogger(__name__)

# Encoding so many takes about a quarter of the time on two cores.
_IMAGES_PER_MINUTE = 25
_ENCODING_S = 0.6
_TURNS_PER_SAMPLE = 4
_ROUNDS = 4
# Past these, a small set is only learnt by heart.
_EPOCHS, _LEAST_STEPS = 3, 100
_BATCH = 8
# For each sample of the user's.
_ROUTES, _FLIGHTS = 1.5, 0.15


def learn_words(records: list[Record], job: Job) -> list[Outcome]:
    """Train on cached views, so that each image is encoded once."""
    rng = random.Random(job.options.seed)
    train = [r for r in records if r.split == "train" and (r.captions or r.questions)]
    if len(train) > (most := max(round(_IMAGES_PER_MINUTE * job.options.minutes), 2)):
        log.info(
            "Learning words from %d of %d images. More --minutes would use more.", most, len(train)
        )
        train = rng.sample(train, most)
    papers = [
        (Caption, Row(exam="caption"), "BLEU-4"),
        (Vqa, Row(exam="vqa", per_image=3), "accuracy, all"),
    ]
    scorer = Scorer(papers, records, job)
    before = scorer.score(job.start)
    run = job.run("Learning words")
    model = load_model(job.checkpoint, run)
    pool = [sample for _ in range(_ROUNDS) for record in train for sample in _own(record, rng)]

    def samples(seed: int | None) -> Iterator[Sample]:
        """Each pass rehearses new samples, since a few would only be learnt by heart."""
        fresh = random.Random(seed or 0)
        mixed = pool + _rehearsed(train, len(pool), fresh)
        return iter(fresh.sample(mixed, len(mixed)))

    reserve_s = scorer.took_s + _ENCODING_S * len(train) + 5
    budget = job.budget(
        reserve_s, max(round(_EPOCHS * len(pool) * (1 + _ROUTES + _FLIGHTS) / _BATCH), _LEAST_STEPS)
    )
    stage = LanguageStage(
        batch=_BATCH,
        lr=5e-4,
        warmup=0.1,
        balance=0.5,
        trajectory_rate=0.1,
        embeddings=False,
        cache=True,
        **budget,
    )
    with suppress(StoppedError):
        train_language(stage, samples, model, run)
    model.save(job.checkpoint.folder, ["adapters", "trajectory"])
    if any(record.captions for record in train):
        # These captions were taught with their pictures.
        job.checkpoint.config.language.captioned_scenes = []
        job.checkpoint.save_config()
    return scorer.outcomes(before, scorer.score(job.checkpoint))


def _own(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Samples on the unturned image, with the prompts that `caption` and `ask` use."""
    framed = frame(record)
    for sample in MAKERS["caption"](record, rng) if record.captions else ():
        yield sample.model_copy(update={"views": [framed.view]})
    asked = rng.sample(record.questions, min(len(record.questions), 5 * _TURNS_PER_SAMPLE))
    for start in range(0, len(asked), _TURNS_PER_SAMPLE):
        turns = [_turn(item, record, rng) for item in asked[start : start + _TURNS_PER_SAMPLE]]
        yield framed.sample("vqa", "grounded", turns, "people")
    # The user's own questions must reach the model, unless boxes can answer them.
    free = [
        q.question for q in asked if not _is_closed(q) and not any(claims(q.question, SYNONYMS))
    ]
    for question in free[:2]:
        sample = framed.sample(
            "vqa", "grounded", [(route_prompt(normalise(question)[0]), "ask")], "rule"
        )
        yield sample.model_copy(update={"task": "route", "views": []})


def _is_closed(item: Question) -> bool:
    return bool(re.fullmatch(r"(yes|no|\d+)\.?", item.answer, re.I))


def _turn(item: Question, record: Record, rng: random.Random) -> tuple[str, str]:
    """A closed question is mostly put with the heads' guesses, but may be routed as an open one."""
    if _is_closed(item) and rng.random() < 0.8:
        hints = scene_hint(record, rng, missing=0.3, wrong=0.05), contents_hint(record, rng)
        return closed_prompt(plain(item.question), *hints), item.answer.lower().rstrip(".")
    return plain(item.question), sentence(plain(item.answer))


def _rehearsed(train: list[Record], own: int, rng: random.Random) -> list[Sample]:
    """Routing needs no image, and a flight needs only a goal, so a box is made up for it."""
    samples = list(islice(make_routes("train", rng), round(_ROUTES * own)))
    for record in rng.choices(train, k=round(_FLIGHTS * own)):
        x, y = rng.uniform(0, 0.9) * record.width_px, rng.uniform(0, 0.9) * record.height_px
        box = x, y, x + 0.1 * record.width_px, y + 0.1 * record.height_px
        samples += MAKERS["plan"](
            record.model_copy(update={"xyxy_px": [box], "labels": ["ship"]}), rng
        )
    return samples
