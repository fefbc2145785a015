"""Pascal VOC XML: also DIOR, SSDD and LabelImg's files."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from overfly.core.errors import InputError
from overfly.datasets.readers.entry import (
    Entry,
    Images,
    Mark,
    files_under,
    folder_of,
    holding,
    lines_of,
    numbers,
    reading,
    split_of,
    with_classes,
)
from overfly.datasets.record import Split

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SPLIT_FILES: dict[str, Split] = {"train": "train", "val": "val", "test": "test"}


def label_files(path: Path) -> list[Path]:
    """Every XML file but the sidecars that GIS programs leave beside images."""
    files = [file for file in files_under(path, ".xml") if ".aux" not in file.suffixes]
    return files if holding(files, rb"<annotation") else []


def read(path: Path) -> Iterator[Entry]:
    """Splits come from the lists in `ImageSets`, or from folder names."""
    images, splits = Images(path), _listed_splits(folder_of(path))
    entries = []
    for file in label_files(path):
        entry = _entry(file, images)
        entry.split = splits.get(file.stem) or split_of(file, path)
        entries.append(entry)
    yield from with_classes(entries)


def _entry(file: Path, images: Images) -> Entry:
    with reading(file, "VOC's XML"):
        root = ElementTree.parse(file).getroot()
        for element in root.iter():
            element.tag = element.tag.lower()
        width, height = (int(float(root.findtext(f"size/{k}") or 0)) for k in ("width", "height"))
    # Files are often renamed in pairs after labelling, which leaves <filename> stale.
    name = file.stem if images.has(file) else (root.findtext("filename") or file.stem).strip()
    entry = Entry(images.find(name, file, str(file)), size_px=(width, height) if width else None)
    for number, element in enumerate(root.findall("object"), 1):
        where = f"{file}, object {number}"
        with reading(where, "<name>, and <bndbox> with xmin, ymin, xmax and ymax"):
            fields = {child.tag: (child.text or "").strip() for child in element}
            box = {child.tag: child.text for child in element.findall("bndbox/*")}
            x1, y1, x2, y2 = numbers([box[corner] for corner in _CORNERS])
            difficult = fields.get("difficult", "").lower() in ("1", "true")
            entry.marks.append(Mark(fields["name"], (x1, y1, x2, y2), where, difficult))
    return entry


def _listed_splits(folder: Path) -> dict[str, Split]:
    splits: dict[str, Split] = {}
    for file in files_under(folder, ".txt"):
        split = _SPLIT_FILES.get(file.stem.lower())
        if split and file.parent.name.lower() in ("imagesets", "main"):
            for where, name in lines_of(file):
                if splits.setdefault(name, split) != split:
                    raise InputError(f"{where}: {name} is also in {splits[name]}. Keep it in one.")
    return splits
