"""A folder for each class: AID, RESISC45, WHU-RS19, UC Merced, or a user's own."""

from collections.abc import Iterator
from pathlib import Path

from overfly.datasets.readers.entry import (
    SPLIT_WORDS,
    Entry,
    files_under,
    split_of,
)
from overfly.imagery.sources import SUFFIXES

_NOT_CLASSES = {"images", "imgs", "jpegimages", "masks", "labels", *SPLIT_WORDS}


def label_files(path: Path) -> list[Path]:
    """The images that lie in a class's folder, if there are two classes or more."""
    images = [
        image
        for image in files_under(path, *SUFFIXES)
        if path not in (image, image.parent) and image.parent.name.lower() not in _NOT_CLASSES
    ]
    return images if len({image.parent.name for image in images}) > 1 else []


def read(path: Path) -> Iterator[Entry]:
    """The classes' folders may lie in `train`, `val` and `test`."""
    for image in label_files(path):
        yield Entry(image, split_of(image, path), scene=image.parent.name)
