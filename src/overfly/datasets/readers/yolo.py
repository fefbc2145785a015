"""YOLO text: boxes, polygons and turned boxes, as fractions of the image."""

from collections.abc import Iterator
from pathlib import Path

from overfly.core.arrays import Box
from overfly.core.errors import InputError
from overfly.datasets.readers.entry import (
    LABEL_FOLDERS,
    Entry,
    Images,
    Mark,
    enclosing,
    files_under,
    folder_of,
    holding,
    image_size_px,
    lines_of,
    numbers,
    reading,
    split_of,
)

_NAME_FILES = ("classes.txt", "classes.names", "obj.names", "_darknet.labels", "labels.txt")
_ROW = rb"^\W*\d+(\.0*)?([ \t,;]+[-+.\de]+){4}"
_EXPECTED = "a class number, then x, y, width and height, or a polygon's corners, from 0 to 1"
# Labelling programs let boxes hang over the edge, but not by this much.
_MOST_FRACTION = 1.5


def label_files(path: Path) -> list[Path]:
    """Text files that have rows of numbers or an image of the same name, if any has rows."""
    path = _labels(path)
    files = [file for file in files_under(path, ".txt") if file.name.lower() not in _NAME_FILES]
    with_rows, images = set(holding(files, _ROW)), Images(path)
    return [file for file in files if with_rows and (file in with_rows or images.has(file))]


def read(path: Path) -> Iterator[Entry]:
    """Read a folder, or the folder of a `data.yaml`."""
    names, files = _class_names(path), label_files(path)
    images = Images(_labels(path))
    for file in files:
        image = images.find(file.stem, file, str(file))
        width, height = size_px = image_size_px(image)
        entry = Entry(image, split_of(file, path), size_px, classes=list(names.values()))
        for where, line in lines_of(file):
            with reading(where, _EXPECTED):
                index, *values = numbers(line.split())
                x1, y1, x2, y2 = _box(values)
                if index not in names:
                    raise InputError(f"{where}: class {index:g} has no name. Add it to the list.")
            box = x1 * width, y1 * height, x2 * width, y2 * height
            entry.marks.append(Mark(names[int(index)], box, where))
        yield entry
    if path.is_dir():
        images.note_unlabelled(len(files))


def _labels(path: Path) -> Path:
    lists_names = path.suffix.lower() in (".yaml", ".yml") or path.name.lower() in _NAME_FILES
    return path.parent if lists_names else path


def _box(values: list[float]) -> Box:
    if values and max(values) > _MOST_FRACTION:
        raise ValueError(f"{max(values):g} is not a fraction of the image")
    # A fifth number is a score, as in saved predictions.
    if len(values) in (4, 5):
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"the row has {len(values)} numbers after its class")
    return enclosing(values)


def _class_names(path: Path) -> dict[int, str]:
    import yaml

    folder = folder_of(path).absolute()
    above = [folder.parent] if folder.name.lower() in LABEL_FOLDERS else []
    beside = [file for place in (folder, *above) for file in sorted(place.iterdir())]
    for file in (path, *beside, *files_under(folder, ".txt", ".names", ".labels")):
        if file.name.lower() in _NAME_FILES:
            return dict(enumerate(name for _, name in lines_of(file)))
        if file.suffix.lower() in (".yaml", ".yml") and holding([file], rb"^\W*names\s*:"):
            try:
                names = yaml.safe_load(file.read_bytes())["names"]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(index): str(name) for index, name in pairs}
            except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
                raise InputError(f"{file}: cannot read `names` ({error}). Correct it.") from error
    raise InputError(f"{folder} has no class names. Add classes.txt, with one name on each line.")
