"""COCO JSON: also SARDet-100k, HIT-UAV's dialect and Roboflow's exports."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from overfly.core.errors import InputError
from overfly.datasets.readers.entry import (
    Entry,
    Images,
    Mark,
    files_under,
    load_json,
    numbers,
    reading,
    split_in,
    split_of,
)


def label_files(path: Path) -> list[Path]:
    """A JSON file that is named outright, or those that list both images and categories."""
    if path.is_file():
        return files_under(path, ".json")
    texts = ((file, file.read_bytes()) for file in files_under(path, ".json"))
    return [file for file, text in texts if b'"categories"' in text and b'"images"' in text]


def read(path: Path) -> Iterator[Entry]:
    """Read one file, or each one under a folder."""
    images = Images(path)
    for file in label_files(path):
        with reading(file, "COCO's images, annotations and categories"):
            entries = _entries(file, load_json(file), images).values()
        for entry in entries:
            entry.split = split_in(file.stem) or split_of(file, path)
            yield entry


def _name(category: dict[str, Any]) -> str:
    return "" if category["name"] is None else str(category["name"])


def _entries(file: Path, coco: dict[str, Any], images: Images) -> dict[str, Entry]:
    """The images of one parsed file, by id."""
    names = {str(category["id"]): _name(category) for category in coco["categories"]}
    # Roboflow lists the project itself as a category, which no box has. If its one class has
    # only a number for a name, the project's name says more.
    parents = {
        c.get("supercategory") for c in coco["categories"] if c.get("supercategory") != c["name"]
    }
    classes = [name for name in names.values() if name not in parents]
    if len(classes) == 1 and classes[0].isdigit() and len(names) == 2:
        classes = [name for name in names.values() if name in parents]
        names = dict.fromkeys(names, classes[0])
    entries = {}
    for image in coco["images"]:
        where = f"{file}, image {image['id']}"
        if str(image["id"]) in entries:
            raise InputError(f"{where}: two images have this id. Give each its own.")
        found = images.find(image.get("filename") or image["file_name"], file, where)
        size = (int(image["width"]), int(image["height"])) if image.get("width") else None
        entries[str(image["id"])] = Entry(found, size_px=size, classes=classes)
    for number, box in enumerate(coco.get("annotation") or coco.get("annotations") or [], 1):
        where = f"{file}, annotation {box.get('id', number)}"
        with reading(where, "a listed image_id and category_id, and bbox as x, y, width, height"):
            x, y, width, height = numbers(box["bbox"])
            label, crowd = names[str(box["category_id"])], bool(int(box.get("iscrowd") or 0))
            mark = Mark(label, (x, y, x + width, y + height), where, crowd)
            entries[str(box["image_id"])].marks.append(mark)
    return entries
