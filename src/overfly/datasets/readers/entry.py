"""What every reader yields, and the file handling that they share."""

import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from overfly.core.arrays import Box
from overfly.core.errors import InputError
from overfly.core.words import counted
from overfly.datasets.episode import Episode
from overfly.datasets.record import Question, Split
from overfly.imagery.scene import Scene
from overfly.imagery.sources import SUFFIXES

log = logging.getLogger(__name__)

LABEL_FOLDERS = {"annfiles", "annotations", "ground truth", "labels", "labeltxt", "reltxt"}
SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "restval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
_FAULTS = (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError, SyntaxError)


class Mark(NamedTuple):
    """One labelled object, and the file and line that it came from."""

    label: str
    xyxy_px: Box
    where: str
    ignore: bool = False


@dataclass
class Entry:
    """One image as its layout describes it, with names as the source spells them."""

    image: Path
    split: Split | None = None
    size_px: tuple[int, int] | None = None
    resolution_m: float | None = None
    marks: list[Mark] = field(default_factory=list)
    # Classes that the layout boxes everywhere, whether or not this image has one.
    classes: Sequence[str] = ()
    relations: list[tuple[int, str, int]] = field(default_factory=list)
    scene: str | None = None
    contains: list[str] | None = None
    captions: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    episodes: list[Episode] = field(default_factory=list)


class Images:
    """Finds the image that a label file names, among those that lie with the labels."""

    def __init__(self, labels: Path) -> None:
        self.folder = folder_of(labels)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        while not (paths := files_under(self.folder, *SUFFIXES)):
            name = self.folder.resolve().name.lower()
            if name not in LABEL_FOLDERS and name not in SPLIT_WORDS:
                break
            self.folder = self.folder.resolve().parent
        found: dict[str, list[Path]] = {}
        for path in paths:
            found.setdefault(path.stem.lower(), []).append(path)
        return found

    def has(self, label_file: Path) -> bool:
        """Whether an image is named like a label file."""
        return label_file.stem.lower() in self._by_stem

    def note_unlabelled(self, labelled: int) -> None:
        """An image with no label file may never have been looked at, so it is no negative."""
        if (left := sum(map(len, self._by_stem.values())) - labelled) > 0:
            log.info(
                "Left out %s under %s with no label file. An empty file means no objects.",
                counted(left, "image"),
                self.folder,
            )

    def find(self, name: str, label_file: Path, where: str) -> Path:
        """Names may hold another machine's folders, or the suffix of an earlier format."""
        parts = PureWindowsPath(name).parts
        direct = label_file.parent / name.replace("\\", "/")
        if direct.suffix.lower() in SUFFIXES and direct.is_file():
            return direct
        base = Path(parts[-1].lower() if parts else "")
        stem = base.stem if base.suffix in SUFFIXES else base.name
        hints = {part.lower() for part in (*label_file.parts, label_file.stem, *parts)}
        ranked = sorted(
            (len(hints.intersection(map(str.lower, path.parts))), path)
            for path in self._by_stem.get(stem, [])
        )
        if not ranked:
            raise InputError(
                f"{where}: the image {name!r} is not under {self.folder}. "
                "Put it there, or remove its labels."
            )
        if len(ranked) > 1 and ranked[-1][0] == ranked[-2][0]:
            raise InputError(
                f"{where}: {name!r} could be {ranked[-1][1]} or {ranked[-2][1]}. Rename one."
            )
        return ranked[-1][1]


def files_under(path: Path, *suffixes: str) -> list[Path]:
    """A file itself, or a folder's files of these kinds at any depth, less the hidden ones."""
    if path.is_file():
        return [path] if path.suffix.lower() in suffixes else []
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def split_in(*names: str) -> Split | None:
    """The split that the first telling file or folder name stands for."""
    for name in names:
        for word in re.findall("[a-z]+", name.lower()):
            if word in SPLIT_WORDS:
                return SPLIT_WORDS[word]
    return None


def split_of(file: Path, labels: Path) -> Split | None:
    """The split named by a folder between the labels' own and a file."""
    folders = file.parent.relative_to(folder_of(labels)).parts
    # `train2017` is a split; `train_station` is a class.
    splits = (SPLIT_WORDS.get(name.lower().rstrip("0123456789")) for name in reversed(folders))
    return next(filter(None, splits), None)


def holding(files: Iterable[Path], pattern: bytes) -> list[Path]:
    """The files near whose start a pattern occurs."""
    found = []
    for path in files:
        with reading(path, "a readable file"), path.open("rb") as file:
            found += [path] if re.search(pattern, file.read(65536), re.I | re.M) else []
    return found


def with_classes(entries: Iterable[Entry]) -> list[Entry]:
    """For layouts with no list of classes: a class boxed anywhere is boxed everywhere."""
    entries = list(entries)
    classes = sorted({mark.label for entry in entries for mark in entry.marks})
    for entry in entries:
        entry.classes = classes
    return entries


def folder_of(path: Path) -> Path:
    """A folder itself, or the one that holds a file."""
    return path if path.is_dir() else path.parent


def enclosing(corners: Sequence[float]) -> Box:
    """The upright box round x1, y1, x2, y2, and so on."""
    xs, ys = corners[0::2], corners[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def numbers(values: Sequence[Any]) -> list[float]:
    """Finite numbers, or a ValueError."""
    parsed = [float(value) for value in values]
    if not all(map(math.isfinite, parsed)):
        raise ValueError("a coordinate is not a finite number")
    return parsed


@contextmanager
def reading(where: object, expected: str) -> Iterator[None]:
    """Turn a fault in a label file into a message that says where it is."""
    try:
        yield
    except InputError:
        raise
    except _FAULTS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        cause = cause.partition("\n")[0]
        raise InputError(f"{where}: {cause}. Expected {expected}.") from error


def lines_of(path: Path) -> Iterator[tuple[str, str]]:
    """Where each line that is not blank stands, and its text."""
    with reading(path, "UTF-8 text"), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield f"{path}, line {number}", line.strip()


def load_json(path: Path) -> Any:
    """Parse a JSON file."""
    with reading(path, "JSON"):
        return json.loads(path.read_bytes())


def image_size_px(path: Path) -> tuple[int, int]:
    """Width and height as Overfly sees the image: from its header alone, for a plain photo."""
    if path.suffix.lower() in (".jpeg", ".jpg", ".webp"):
        with reading(path, "an image"), Image.open(path) as image:
            on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            return (image.height, image.width) if on_its_side else image.size
    with Scene.open(path, "opt") as scene:
        return scene.size_px
