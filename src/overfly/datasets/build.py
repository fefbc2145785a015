"""Sources in, one dataset out: seeded, resumable, and in flat memory."""

import hashlib
import os
import random
import shutil
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from overfly.core.config import Strict
from overfly.core.errors import InputError
from overfly.core.files import write_text
from overfly.core.progress import Progress, silent
from overfly.datasets import samples
from overfly.datasets.leaks import fingerprint, leaked_images
from overfly.datasets.pixels import is_plain, read_pixels, write_stretched
from overfly.datasets.readers.entry import folder_of
from overfly.datasets.record import Record, Split
from overfly.datasets.rewrites import Rewriter, RewriteSettings, suits
from overfly.datasets.sample import Sample
from overfly.datasets.sources import Source, read_source
from overfly.datasets.store import (
    MANIFEST_FILE,
    RENDERED,
    SHARDS,
    Dataset,
    Manifest,
    Shard,
    write_lines,
)
from overfly.datasets.typical import Captions

RECORDS_PER_SHARD = 128
ROUTES_PER_SHARD = 10_000
_UNFINISHED = ".unfinished"


class BuildSettings(Strict):
    """The `build` section of a recipe."""

    output: Path
    seed: int = 0
    # The splits that get samples. Every split gets records.
    splits: list[Split] = ["train", "val", "test"]
    # Routing samples to train on; `val` gets a fiftieth as many.
    routes: NonNegativeInt = 0
    # Leave out the training copy of an image that is also held out, instead of refusing.
    drop_leaks: bool = False
    workers: PositiveInt = 1
    rewrites: RewriteSettings | None = None


@dataclass
class _Job:
    """All that decides the content of one shard."""

    source: str
    split: Split
    seed: str
    records: list[Record] = field(default_factory=list)
    makers: dict[str, float] = field(default_factory=dict)
    routes: int = 0
    # By row in `records`, with the paths of their original images.
    to_rewrite: dict[int, Record] = field(default_factory=dict)
    rewrite_settings: RewriteSettings | None = None
    rewrites: Counter[str] = field(default_factory=Counter)

    @cached_property
    def name(self) -> str:
        """From the content before any rewrite: a resumed build reuses only what still holds."""
        return f"{self.split}-{hashlib.sha256(repr(self).encode()).hexdigest()[:16]}"

    def receipt(self, folder: Path) -> Path:
        """The file that is written once the shard is finished."""
        return folder / _UNFINISHED / f"{self.name}.json"


def build(sources: list[Source], settings: BuildSettings, progress: Progress = silent) -> Dataset:
    """Write the dataset, going on from an unfinished one. A finished one is replaced last."""
    sources = [source for source in sources if source.path.exists() or not source.optional]
    _check(sources, settings.output)
    folder = settings.output.resolve()
    root = Path(os.path.commonpath([folder_of(s.path.absolute()) for s in sources] or [folder]))
    total, captions = Counter[str](), Captions()

    def every_record() -> Iterator[Record]:
        for done, source in enumerate(sources):
            progress("Checking sources", done, len(sources))
            for record in read_source(source):
                total["records"] += 1
                captions.add(record)
                yield record

    leaked = leaked_images(every_record(), settings.drop_leaks)
    write_text(folder / _UNFINISHED / "README", "`overfly build` goes on from these shards.\n")
    rewriter = Rewriter(settings.rewrites, sources) if settings.rewrites else None
    jobs = _jobs(sources, settings, root, leaked, captions)
    jobs = (_rewritten(job, rewriter, folder, progress) for job in jobs)
    shards, done = [], 0
    for shard in _run(jobs, folder, settings.workers):
        shards.append(shard)
        done += shard.records
        progress("Making samples", done, total["records"])
    relative_root = Path(os.path.relpath(root.resolve(), folder)).as_posix()
    _publish(folder, Manifest(seed=settings.seed, root=relative_root, shards=shards))
    return Dataset.open(folder)


def _check(sources: list[Source], output: Path) -> None:
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            raise InputError(f"Two sources are named {name!r}. Give each its own name.")
    for source in sources:
        for maker in source.samples.keys() - samples.MAKERS.keys():
            raise InputError(
                f"The source {source.name!r} asks for {maker!r} samples. "
                f"Choose among {', '.join(samples.MAKERS)}."
            )
    ours = (output / _UNFINISHED).exists() or (
        (output / MANIFEST_FILE).exists() and (output / SHARDS).exists()
    )
    if output.exists() and not ours and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} is in use and holds no dataset. Choose another build.output.")


def _jobs(
    sources: list[Source],
    settings: BuildSettings,
    root: Path,
    leaked: set[Path],
    captions: Captions,
) -> Iterator[_Job]:
    for source in sources:
        records = (record for record in read_source(source) if record.image not in leaked)
        rewrites_left = (settings.rewrites.max_images or sys.maxsize) if settings.rewrites else 0
        for number, chunk in enumerate(_chunks(records)):
            split = chunk[0].split
            job = _Job(source.name, split, f"{settings.seed}/{source.name}/{number}")
            job.records = [_stored(record, root, settings.output) for record in chunk]
            for record in job.records:
                record.typical_caption = captions.typical(record)
            job.makers = source.samples if split in settings.splits else {}
            if rewrites_left and split == "train":
                rows = [row for row, record in enumerate(chunk) if suits(record)]
                job.to_rewrite = {row: chunk[row] for row in rows[:rewrites_left]}
                job.rewrite_settings = settings.rewrites
                rewrites_left -= len(job.to_rewrite)
            yield job
    for split in settings.splits:
        count = settings.routes if split == "train" else settings.routes // 50
        for start in range(0, count, ROUTES_PER_SHARD) if split != "test" else ():
            seed = f"{settings.seed}/{split}/{start}"
            yield _Job("routes", split, seed, routes=min(ROUTES_PER_SHARD, count - start))


def _rewritten(job: _Job, rewriter: Rewriter | None, folder: Path, progress: Progress) -> _Job:
    """Give a job its captions here, where the models are loaded, unless its shard is finished."""
    if rewriter and not job.receipt(folder).exists():
        for done, (row, record) in enumerate(job.to_rewrite.items()):
            progress(f"Rewriting captions of {job.source}", done, len(job.to_rewrite))
            captions, left = rewriter.rewrite(record, random.Random(f"{job.seed}/{row}"))
            job.records[row].captions, job.records[row].typical_caption = captions, None
            job.rewrites.update(left)
    return job


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Groups of one split each."""
    waiting: dict[Split, list[Record]] = {}
    for record in records:
        waiting.setdefault(record.split, []).append(record)
        if len(waiting[record.split]) == RECORDS_PER_SHARD:
            yield waiting.pop(record.split)
    yield from waiting.values()


def _stored(record: Record, root: Path, folder: Path) -> Record:
    """The record with a relative path to an image that Pillow alone can read."""
    if is_plain(record.image):
        return record.model_copy(update={"image": Path(os.path.relpath(record.image, root))})
    image = Path(RENDERED, f"{fingerprint(record.image)[:24]}-{record.modality}.png")
    if not (folder / image).exists():
        write_stretched(read_pixels(record.image, record.modality), folder / image)
    return record.model_copy(update={"image": image})


def _run(jobs: Iterator[_Job], folder: Path, workers: int) -> Iterator[Shard]:
    """Results in order, with only a few jobs in memory at a time."""
    if workers == 1:
        yield from (_write_shard(job, folder) for job in jobs)
        return
    with ProcessPoolExecutor(workers) as pool:
        running: deque[Future[Shard]] = deque()
        for job in jobs:
            running.append(pool.submit(_write_shard, job, folder))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        yield from (future.result() for future in running)


def _write_shard(job: _Job, folder: Path) -> Shard:
    receipt = job.receipt(folder)
    if receipt.exists():
        return Shard.model_validate_json(receipt.read_bytes())
    shard = Shard(
        name=job.name,
        source=job.source,
        split=job.split,
        records=len(job.records),
        tasks={},
        rewrites=job.rewrites,
    )

    def counted() -> Iterator[Sample]:
        for sample in _samples(job):
            shard.tasks[sample.task] = shard.tasks.get(sample.task, 0) + 1
            yield sample

    write_lines(receipt.with_name(shard.file("records")), job.records)
    write_lines(receipt.with_name(shard.file("samples")), counted())
    write_text(receipt, shard.model_dump_json())
    return shard


def _samples(job: _Job) -> Iterator[Sample]:
    if job.routes:
        yield from islice(samples.make_routes(job.split, random.Random(job.seed)), job.routes)
    # A generator for each maker, so that asking for more of one leaves the others as they were.
    rngs = {maker: random.Random(f"{job.seed}/{maker}") for maker in job.makers}
    for row, record in enumerate(job.records):
        rewrites = set(record.captions) if row in job.to_rewrite else set()
        for maker, times in job.makers.items():
            for _ in range(int(times + rngs[maker].random())):
                for sample in samples.MAKERS[maker](record, rngs[maker]):
                    if rewrites and sample.task in ("caption", "dialogue"):
                        by_model = any(response in rewrites for _, response in sample.turns)
                        sample.labelled_by = "model" if by_model else "rule"
                    yield sample


def _publish(folder: Path, manifest: Manifest) -> None:
    """Move the new shards in, switch the manifest, and only then remove the old ones."""
    (folder / SHARDS).mkdir(exist_ok=True)
    names = {shard.file(kind) for shard in manifest.shards for kind in ("records", "samples")}
    for receipt in (folder / _UNFINISHED).glob("*.json"):
        receipt.unlink()
    for name in names:
        (folder / _UNFINISHED / name).replace(folder / SHARDS / name)
    write_text(folder / MANIFEST_FILE, manifest.model_dump_json(indent=1) + "\n")
    for path in (folder / SHARDS).glob("*.jsonl.gz"):
        if path.name not in names:
            path.unlink()
    shutil.rmtree(folder / _UNFINISHED)
