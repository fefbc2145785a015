"""A recipe's entry for one labelled set, and the records that it yields."""

import re
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, NonNegativeFloat, PositiveFloat

from overfly.core.arrays import Box
from overfly.core.config import Strict
from overfly.core.errors import InputError
from overfly.core.modality import Modality
from overfly.datasets.readers import Layout, reader_for
from overfly.datasets.readers.entry import Entry, Mark, image_size_px
from overfly.datasets.record import Record, Split

_ALWAYS_IGNORED = ("dont care", "ignore", "ignored regions")


class Source(Strict):
    """Names in any of these lists match whatever their case, spaces, hyphens and underscores."""

    name: str
    path: Path
    modality: Annotated[Modality, BeforeValidator(lambda text: str(text).lower())]
    layout: Layout | None = None
    # One value, or the finest and the coarsest.
    resolution_m: PositiveFloat | tuple[PositiveFloat, PositiveFloat] | None = None
    # Class, scene and content names: theirs to ours.
    rename: dict[str, str] = {}
    # Classes whose boxes become regions that count neither for nor against.
    ignore: list[str] = []
    # Classes that do not occur, but in images whose scene or contents name them.
    absent: list[str] = []
    # The same, with the further scenes and contents in which each may occur.
    absent_unless: dict[str, list[str]] = {}
    # Classes that have boxes in some images only; in the others they are unknown.
    partial: list[str] = []
    # The scene of every image to which the labels give none.
    scene: str | None = None
    # Answers to its questions that give an image's scene, and those scenes.
    scene_by_answer: dict[str, str] = {}
    # The split of every image to which the labels give none. By default 80:10:10, by name.
    split: Split | None = None
    optional: bool = False
    # How often each sample maker runs on each record; 0.25 is every fourth, by chance.
    samples: dict[str, NonNegativeFloat] = {}

    @property
    def resolution_range_m(self) -> tuple[float, float] | None:
        """The finest and coarsest resolution, where known."""
        if isinstance(self.resolution_m, float):
            return self.resolution_m, self.resolution_m
        return self.resolution_m


def read_source(source: Source) -> Iterator[Record]:
    """Every labelled image of a source, in all splits."""
    if source.optional and not source.path.exists():
        return
    for entry in reader_for(source.path, source.layout).read(source.path):
        yield to_record(entry, source)


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Lower-case words: `OtherVehicle` and `other_vehicle` are both `other vehicle`."""
    return " ".join(re.sub(r"[_-]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower().split())


def name_key(name: str) -> str:
    """What two spellings of a name have in common."""
    return plain_name(name).replace(" ", "").replace("'", "")


def to_record(entry: Entry, source: Source) -> Record:
    """Apply a source's settings to what its layout says of an image, and check the boxes."""
    renames = {name_key(theirs): ours for theirs, ours in source.rename.items()}
    ignored = {name_key(name) for name in (*source.ignore, *_ALWAYS_IGNORED)}

    def ours(names: Iterable[str]) -> list[str]:
        return [renames.get(name_key(name)) or plain_name(name) for name in names]

    size_px = entry.size_px or image_size_px(entry.image)
    boxes = [_inside(mark, size_px) for mark in entry.marks]
    skip = [mark.ignore or name_key(mark.label) in ignored for mark in entry.marks]
    kept = [index for index, box in enumerate(boxes) if box and not skip[index]]
    rows = {index: row for row, index in enumerate(kept)}
    labels = ours(entry.marks[index].label for index in kept)
    by_answer = {name_key(answer): scene for answer, scene in source.scene_by_answer.items()}
    answered = filter(None, (by_answer.get(name_key(q.answer)) for q in entry.questions))
    scene = next(answered, source.scene) if entry.scene is None else ours([entry.scene])[0]
    contains = None if entry.contains is None else list(dict.fromkeys(ours(entry.contains)))
    boxed = ours(name for name in entry.classes if name_key(name) not in ignored)
    complete = set(boxed) - (set(ours(source.partial)) - set(labels))
    seen = {scene, *(contains or [])}
    for name, signs in (dict.fromkeys(source.absent, ()) | source.absent_unless).items():
        if seen.isdisjoint(ours([name, *signs])):
            complete.update(ours([name]))
    fixed_m = source.resolution_m if isinstance(source.resolution_m, float) else None
    return Record(
        image=entry.image,
        source=source.name,
        split=entry.split or source.split or _split_by_name(entry.image),
        modality=source.modality,
        width_px=size_px[0],
        height_px=size_px[1],
        resolution_m=entry.resolution_m or fixed_m,
        xyxy_px=[box for index, box in enumerate(boxes) if box and index in rows],
        labels=labels,
        complete=sorted(complete),
        ignore_xyxy_px=[box for box, left in zip(boxes, skip, strict=True) if box and left],
        relations=[
            (rows[a], how, rows[b]) for a, how, b in entry.relations if {a, b} <= rows.keys()
        ],
        scene=scene,
        contains=contains,
        captions=entry.captions,
        questions=entry.questions,
        episodes=entry.episodes,
    )


def _inside(mark: Mark, size_px: tuple[int, int]) -> Box | None:
    """The part of a box that is in the image; None for a stray click, which has no area."""
    (x1, y1, x2, y2), (width, height) = mark.xyxy_px, size_px
    if not mark.label.strip():
        raise InputError(f"{mark.where}: the box has no class. Give it one, or remove it.")
    if x2 < x1 or y2 < y1:
        raise InputError(f"{mark.where}: the box ends before it starts. Correct or remove it.")
    if x1 > width or y1 > height or x2 < 0 or y2 < 0:
        raise InputError(
            f"{mark.where}: the box lies outside its {width} x {height} px image. "
            "Check that the labels were drawn on this image, at this size."
        )
    box = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
    return box if box[2] > box[0] and box[3] > box[1] else None


def origin_name(image: Path) -> str:
    """The name of the picture that a file was cut or copied from."""
    # Roboflow's augmented copies, and the crops that DOTA's tools write.
    return re.split(r"\.rf\.|__", image.stem.lower())[0]


def _split_by_name(image: Path) -> Split:
    tenth = zlib.crc32(origin_name(image).encode()) % 10
    return "test" if tenth == 0 else "val" if tenth == 1 else "train"
