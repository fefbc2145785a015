"""UCM-Captions, Sydney-Captions and RSICD: one JSON file with the sentences of every image."""

from collections.abc import Iterator
from pathlib import Path

from overfly.datasets.readers.entry import (
    Entry,
    Images,
    files_under,
    holding,
    load_json,
    reading,
    split_in,
)


def label_files(path: Path) -> list[Path]:
    """JSON files whose images have sentences."""
    return holding(files_under(path, ".json"), rb'"sentences"\s*:')


def read(path: Path) -> Iterator[Entry]:
    """Takes each sentence's `raw` text, since its `tokens` have typos."""
    images = Images(path)
    for file in label_files(path):
        with reading(file, "images, each with filename, split and sentences"):
            for number, row in enumerate(load_json(file)["images"], 1):
                yield Entry(
                    images.find(row["filename"], file, f"{file}, image {number}"),
                    split_in(row.get("split", "")),
                    captions=[sentence["raw"].strip() for sentence in row["sentences"]],
                )
