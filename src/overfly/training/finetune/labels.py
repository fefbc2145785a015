"""From LABELS to checked records, with the checkpoint's names for the classes that it knows."""

import logging
import random
import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from overfly.core.config import CheckpointConfig
from overfly.core.errors import InputError
from overfly.core.modality import MODALITY_NAMES, Modality
from overfly.core.progress import Progress
from overfly.core.words import plural
from overfly.datasets.pixels import open_scene
from overfly.datasets.readers import reader_for, vectors
from overfly.datasets.readers.entry import Entry
from overfly.datasets.record import Record
from overfly.datasets.sources import Source, name_key, plain_name, to_record
from overfly.imagery.scene import Scene
from overfly.tasks.names import SYNONYMS, resolve_name
from overfly.training.finetune.job import Options

log = logging.getLogger(__name__)

SOURCE = "own"
# More than a CPU looks at in that time, and few enough to hold decoded.
_IMAGES_PER_MINUTE = 150
_LEAST_IMAGES = 500
_RECOGNISED_IMAGES = 15


class Labels(NamedTuple):
    """Records that are in `train` unless their layout says otherwise."""

    records: list[Record]
    # Whether they were drawn on a map, and so may cover only part of their image.
    partial: bool


def read_labels(options: Options, config: CheckpointConfig, progress: Progress) -> Labels:
    """Read every label, and open every image that will be used."""
    entries, partial = _entries(options)
    if not entries:
        raise InputError(f"{options.labels} lists no image. Give a file or folder with labels.")
    if all(entry.split in ("val", "test") for entry in entries):
        # With nothing else to learn from, `field-test.json` was not meant as a split.
        for entry in entries:
            entry.split = None
    source = Source(
        name=SOURCE,
        path=options.labels,
        modality=options.modality or _modality(entries),
        rename=_names(entries, config, options.rename or {}),
        split="train",
    )
    records = [to_record(entry, source) for entry in entries]
    records = _affordable([record for record in records if record.split != "test"], options)
    for done, record in enumerate(records, 1):
        _check_image(record)
        progress("Checking images", done, len(records))
    return Labels(records, partial)


def _entries(options: Options) -> tuple[list[Entry], bool]:
    """A folder that fits no layout may hold one map layer, with its raster."""
    path = options.labels
    if not vectors.is_vector_file(path):
        try:
            reader = reader_for(path)
        except InputError:
            layers = list(filter(vectors.is_vector_file, path.glob("*")))
            if len(layers) != 1:
                raise
            (path,) = layers
        else:
            if options.image or options.field:
                raise InputError("--image and --field go with polygons on a map. Drop them.")
            return list(reader.read(path)), False
    return vectors.read_over(path, options.image, options.field), True


def _modality(entries: list[Entry]) -> Modality:
    votes = Counter[Modality]()
    sample = entries[:: max(len(entries) // _RECOGNISED_IMAGES, 1)]
    for entry in sample:
        with Scene.open(entry.image) as scene:
            votes[scene.modality] += scene.recognition.sure
    ((modality, count),) = votes.most_common(1)
    if not count or count < 0.75 * votes.total():
        raise InputError(
            "Cannot tell whether these images are optical, SAR or infrared. Give --modality opt, "
            "sar or ir; if they are of several kinds, fine-tune on one kind at a time."
        )
    log.info("The images are %s. If not, give --modality.", MODALITY_NAMES[modality])
    return modality


def _names(entries: list[Entry], config: CheckpointConfig, given: dict[str, str]) -> dict[str, str]:
    """Our name for each of theirs. Spellings that differ only in case or spacing are one class."""
    boxed = {mark.label for entry in entries for mark in entry.marks}
    scenes = {entry.scene for entry in entries if entry.scene}
    keys = {name_key(name) for name in boxed | scenes}
    for name in (name for name in given if name_key(name) not in keys):
        have = ", ".join(sorted(boxed | scenes))
        raise InputError(f"--rename names {name!r}, but the labels have only: {have}.")
    asked = {name_key(theirs): plain_name(ours) for theirs, ours in given.items()}
    classes = config.detector.classes if config.detector else []
    nouns = {name_key(name): _singular(plain_name(name)) for name in sorted(boxed)}
    names = {name_key(name): plain_name(name) for name in sorted(scenes)}
    names |= {key: name for _, name in config.language.scenes if (key := name_key(name)) in names}
    for key in nouns.keys() - asked.keys():
        names[key] = _known_as(nouns[key], set(nouns.values()), classes)
    return names | asked


def _singular(name: str) -> str:
    guesses = [
        re.sub("people$", "person", name),
        re.sub("(?<=[^aeiou])ies$", "y", name),
        re.sub(r"(ss|x|ch|sh|\bbus)es$", r"\1", name),
        re.sub("(?<![siu])s$", "", name),
    ]
    fits = (guess for guess in guesses if guess != name and name in (plural(guess), f"{guess}s"))
    return next(fits, name)


def _known_as(noun: str, nouns: Collection[str], classes: list[str]) -> str:
    """`car` is `vehicle`, unless the user tells cars from other vehicles."""
    for label in classes:
        if name_key(noun) == name_key(label):
            return label
    for label in classes:
        alone = [other for other in nouns if resolve_name(other, classes).label == label] == [noun]
        if alone and name_key(noun) in map(name_key, SYNONYMS.get(label, "").split(", ")):
            log.info(
                'Reading %s as %s. To keep it apart: --rename "%s=%s"', noun, label, noun, noun
            )
            return label
    return noun


def _affordable(records: list[Record], options: Options) -> list[Record]:
    most = max(round(_IMAGES_PER_MINUTE * options.minutes), _LEAST_IMAGES)
    if len(records) <= most:
        return records
    log.info("Using %d of the %d images. More --minutes would use more.", most, len(records))
    return random.Random(options.seed).sample(records, most)


def _check_image(record: Record) -> None:
    with open_scene(record.image, record.modality) as scene:
        if scene.size_px != (record.width_px, record.height_px):
            raise InputError(
                f"{record.image} is {scene.width_px} x {scene.height_px} px when upright, but its "
                f"labels are for {record.width_px} x {record.height_px} px. "
                "Give the image as it was labelled, or export the labels again."
            )
        record.resolution_m = scene.resolution_m or record.resolution_m
