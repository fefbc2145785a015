"""NWPU VHR-10: `(x1,y1),(x2,y2),class` lines, and a folder of images with no objects."""

import re
from collections.abc import Iterator
from pathlib import Path

from overfly.datasets.readers.entry import (
    Entry,
    Images,
    Mark,
    files_under,
    holding,
    lines_of,
    numbers,
    reading,
)
from overfly.imagery.sources import SUFFIXES

CLASSES = (
    "airplane",
    "ship",
    "storage tank",
    "baseball diamond",
    "tennis court",
    "basketball court",
    "ground track field",
    "harbor",
    "bridge",
    "vehicle",
)


def label_files(path: Path) -> list[Path]:
    """Text files with such lines."""
    return holding(files_under(path, ".txt"), rb"\(\s*\d+\s*,\s*\d+\s*\)\s*,\s*\(")


def read(path: Path) -> Iterator[Entry]:
    """The two folders of images share their file names."""
    images, names = Images(path), dict(enumerate(CLASSES, 1))
    for file in label_files(path):
        image = images.find(f"positive image set/{file.stem}", file, str(file))
        entry = Entry(image, classes=CLASSES)
        for where, line in lines_of(file):
            with reading(where, "(x1,y1),(x2,y2),class with a class from 1 to 10"):
                x1, y1, x2, y2, index = numbers(re.sub("[(),]", " ", line).split())
                entry.marks.append(Mark(names[int(index)], (x1, y1, x2, y2), where))
        yield entry
    for image in files_under(path, *SUFFIXES):
        if image.parent.name.lower().startswith("negative"):
            yield Entry(image, classes=CLASSES)
