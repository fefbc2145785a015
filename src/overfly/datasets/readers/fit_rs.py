"""FIT-RS: the relation-reasoning turns of its conversations and of its test file."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path

from overfly.core.arrays import Box
from overfly.datasets.readers.entry import (
    Entry,
    Images,
    Mark,
    files_under,
    holding,
    image_size_px,
    lines_of,
    load_json,
    numbers,
    reading,
    split_in,
)

_BOX = re.compile(r"\{\s*" + r"<([-.\d]+)>\s*" * 4 + r"\|\s*<([-.\d]+)>\s*\}")
_CLASSES = re.compile(r"subject:\s*([^,]+),\s*object:\s*([^,.]+)", re.I)


def label_files(path: Path) -> list[Path]:
    """JSON and JSON Lines files with its name or its boxes."""
    files = files_under(path, ".json", ".jsonl")
    with_boxes = holding(files, rb"<rbox>")
    return [file for file in files if file in with_boxes or re.search("fit-?rs", file.name, re.I)]


def read(path: Path) -> Iterator[Entry]:
    """Only the two objects of each question have boxes, so no class is complete."""
    images = Images(path)
    for file in label_files(path):
        entries: dict[str, Entry] = {}
        for where, name, question, answer in _turns(file):
            boxes = _BOX.findall(question)
            classes = _CLASSES.search(re.sub("</?ref>", "", answer))
            relations = re.findall("<rel>(.*?)</rel>", answer)
            if len(boxes) != 2 or not classes or not relations:
                continue
            if name not in entries:
                image = images.find(name, file, where)
                entries[name] = Entry(image, split_in(file.stem), image_size_px(image))
            entry = entries[name]
            with reading(where, "boxes as {<cx><cy><w><h>|<angle>}"):
                subject, target = (
                    _index(entry, Mark(label.strip(), _upright(numbers(box), entry), where))
                    for label, box in zip(classes.groups(), boxes, strict=True)
                )
            entry.relations += [(subject, relation.strip(), target) for relation in relations]
        yield from entries.values()


def _turns(file: Path) -> Iterator[tuple[str, str, str, str]]:
    """Where, image, question and answer."""
    if file.suffix.lower() == ".jsonl":
        for where, line in lines_of(file):
            with reading(where, "image, question and ground_truth"):
                row = json.loads(line)
                yield where, row["image"], row["question"], str(row["ground_truth"])
        return
    for number, row in enumerate(load_json(file), 1):
        where = f"{file}, record {number}"
        with reading(where, "image and conversations"):
            texts = [turn["value"] for turn in row["conversations"]]
            for question, answer in zip(texts[::2], texts[1::2], strict=True):
                yield where, row["image"], question, answer


def _upright(box: list[float], entry: Entry) -> Box:
    """From centre, size and angle on a scale of 0 to 100."""
    x, y, width, height, angle_deg = box
    cos, sin = abs(math.cos(math.radians(angle_deg))), abs(math.sin(math.radians(angle_deg)))
    dx, dy = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    x_scale, y_scale = (side / 100 for side in entry.size_px or ())
    return (x - dx) * x_scale, (y - dy) * y_scale, (x + dx) * x_scale, (y + dy) * y_scale


def _index(entry: Entry, mark: Mark) -> int:
    """The row of an object, which several questions may name."""
    for index, known in enumerate(entry.marks):
        if known[:2] == mark[:2]:
            return index
    entry.marks.append(mark)
    return len(entry.marks) - 1
