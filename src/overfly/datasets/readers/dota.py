"""DOTA text: four corners, a class and a flag on each line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from overfly.datasets.readers.entry import (
    Entry,
    Images,
    Mark,
    enclosing,
    files_under,
    holding,
    lines_of,
    numbers,
    reading,
    split_of,
    with_classes,
)

_ROW = rb"^\W*([-+.\d]+[ \t]+){8}[^-+.\d\s]"


def label_files(path: Path) -> list[Path]:
    """Text files that have such rows or an image of the same name, if any has rows."""
    files, images = files_under(path, ".txt"), Images(path)
    with_rows = set(holding(files, _ROW))
    return [file for file in files if with_rows and (file in with_rows or images.has(file))]


def read(path: Path) -> Iterator[Entry]:
    """Turned boxes become the upright boxes round them; difficult ones are ignored."""
    images = Images(path)
    yield from with_classes(read_file(file, images, path) for file in label_files(path))


def read_file(file: Path, images: Images, labels: Path) -> Entry:
    """One image's objects, in the order of their lines."""
    entry = Entry(images.find(file.stem, file, str(file)), split_of(file, labels))
    for where, line in lines_of(file):
        key, _, value = line.lower().partition(":")
        if key == "gsd":
            with suppress(ValueError):  # Often "null".
                entry.resolution_m = max(numbers([value])[0], 0) or None
        elif key not in ("imagesource", "acquisition dates"):
            with reading(where, "x1 y1 x2 y2 x3 y3 x4 y4 class difficult"):
                words = line.split()
                flag = words.pop() if len(words) > 9 and words[-1].isdigit() else "0"
                if len(words) < 9:
                    raise ValueError(f"the line has only {len(words)} fields")
                box = enclosing(numbers(words[:8]))
                entry.marks.append(Mark(" ".join(words[8:]), box, where, flag != "0"))
    return entry
