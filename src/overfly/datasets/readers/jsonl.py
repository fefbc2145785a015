"""JSON Lines: an image a line, with any of a label, contents, captions and questions."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from overfly.datasets.readers.entry import (
    Entry,
    Images,
    files_under,
    lines_of,
    reading,
    split_in,
)
from overfly.datasets.record import Question, Split

_EXPECTED = '{"image": ...} with "label", "caption", "captions", "qa", or "question" and "answer"'


def label_files(path: Path) -> list[Path]:
    """Every JSON Lines file."""
    return files_under(path, ".jsonl", ".ndjson")


def read(path: Path) -> Iterator[Entry]:
    """Lines that follow one another and name the same image are joined."""
    images = Images(path)
    entry = None
    for file in label_files(path):
        for where, line in lines_of(file):
            with reading(where, _EXPECTED):
                row = {key.strip().lower(): value for key, value in json.loads(line).items()}
                image = images.find(row.get("file_name") or row["image"], file, where)
                split = _split(row["split"]) if row.get("split") else split_in(file.stem)
                if entry is None or (entry.image, entry.split) != (image, split):
                    yield from [entry] if entry else []
                    entry = Entry(image, split)
                _add(row, entry)
    yield from [entry] if entry else []


def _split(name: str) -> Split:
    if not (split := split_in(name)):
        raise ValueError(f"the split {name!r} is not train, val or test")
    return split


def _add(row: dict[str, Any], entry: Entry) -> None:
    captions = row.get("captions") or row.get("caption") or row.get("text") or []
    captions = [captions] if isinstance(captions, str) else captions
    questions = row.get("qa") or ([row] if "question" in row else [])
    label = "" if row.get("label") is None else str(row["label"]).strip()
    if not (captions or questions or label or "contains" in row):
        raise ValueError("the line says nothing of its image")
    entry.captions += [caption.strip() for caption in captions if caption.strip()]
    entry.questions += [
        Question(question=qa["question"].strip(), answer=_words(qa["answer"]), type=qa.get("type"))
        for qa in questions
    ]
    entry.scene = label or entry.scene
    entry.contains = row.get("contains", entry.contains)


def _words(answer: object) -> str:
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    if not isinstance(answer, str | int | float):
        raise ValueError(f"the answer {answer!r} is not text")
    return str(answer).strip()
