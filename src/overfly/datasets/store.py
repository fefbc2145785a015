"""A built dataset: `dataset.json`, and shards of gzipped JSON Lines that stream in flat memory."""

import gzip
import random
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from overfly.core.config import Strict
from overfly.core.errors import InputError
from overfly.core.files import atomic_path
from overfly.datasets.readers.entry import reading
from overfly.datasets.record import Record, Split
from overfly.datasets.sample import Sample

MANIFEST_FILE = "dataset.json"
SHARDS = "shards"
# Image paths that start so are in the dataset's own folder; the others are under its root.
RENDERED = "_rendered"
LINES_PER_PILE = 20_000
# Some systems let a process open only 256 files.
_MOST_PILES = 200

Kind = Literal["records", "samples"]


class Shard(Strict):
    """Some records of one source and split, and the samples made from them."""

    name: str
    source: str
    split: Split
    records: int
    # Samples by task.
    tasks: dict[str, int]
    # Caption rewrites: how many were written, and how many passed each check.
    rewrites: dict[str, int] = {}

    def file(self, kind: Kind) -> str:
        """The name of one of its two files."""
        return f"{self.name}.{kind}.jsonl.gz"


class Manifest(Strict):
    """The content of `dataset.json`."""

    format_version: Literal[1] = 1
    seed: int
    # The folder that holds every source, as seen from the dataset's own.
    root: str
    shards: list[Shard]


@dataclass(frozen=True)
class Dataset:
    """Records and samples, with image paths that are right wherever the folders now are."""

    folder: Path
    root: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path, root: Path | None = None) -> Self:
        """Give `root` if the dataset and its sources have not moved together."""
        path = folder / MANIFEST_FILE
        if not path.is_file():
            raise InputError(f"{folder} holds no finished dataset. Run `overfly build` first.")
        with reading(path, "what this release of `overfly build` writes; build again"):
            manifest = Manifest.model_validate_json(path.read_bytes())
        folder = folder.resolve()
        return cls(folder, (root or folder / manifest.root).resolve(), manifest)

    def count(self, split: Split | None = None) -> int:
        """The number of samples."""
        return sum(sum(shard.tasks.values()) for shard in self._shards(split))

    def records(self, split: Split | None = None) -> Iterator[Record]:
        """Every labelled image, source by source."""
        for line in self._lines(self._shards(split), "records"):
            record = Record.model_validate_json(line)
            record.image = self._locate(record.image)
            yield record

    def samples(self, split: Split | None = None, seed: int | None = None) -> Iterator[Sample]:
        """Every sample once: as stored, or with a seed, in a random order."""
        lines = self._lines(self._shards(split), "samples")
        if seed is not None:
            lines = _shuffled(lines, self.count(split), random.Random(seed))
        for line in lines:
            sample = Sample.model_validate_json(line)
            sample.views = [
                view.model_copy(update={"image": self._locate(view.image)}) for view in sample.views
            ]
            yield sample

    def _shards(self, split: Split | None) -> list[Shard]:
        return [shard for shard in self.manifest.shards if split in (None, shard.split)]

    def _locate(self, image: Path) -> Path:
        return (self.folder if image.parts[0] == RENDERED else self.root) / image

    def _lines(self, shards: list[Shard], kind: Kind) -> Iterator[bytes]:
        for shard in shards:
            path = self.folder / SHARDS / shard.file(kind)
            with reading(path, "a whole shard; copy or build it again"), gzip.open(path) as file:
                yield from file


def write_lines(path: Path, rows: Iterable[BaseModel]) -> None:
    """Write a shard's file atomically. Equal rows give equal bytes."""
    with atomic_path(path) as scratch, gzip.GzipFile(scratch, "wb", 4, mtime=0) as file:
        for row in rows:
            file.write(row.model_dump_json(exclude_defaults=True).encode() + b"\n")


def _shuffled(lines: Iterator[bytes], count: int, rng: random.Random) -> Iterator[bytes]:
    """Any order is as likely as any other: deal into piles on disk, then shuffle each pile.

    A moving buffer would not do, since sources are often sorted by class.
    """
    with ExitStack() as stack:
        size = min(count // LINES_PER_PILE + 1, _MOST_PILES)
        piles = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(size)]
        for line in lines:
            rng.choice(piles).write(line)
        for pile in piles:
            pile.seek(0)
            own = pile.readlines()
            rng.shuffle(own)
            while own:
                yield own.pop()
