"""Keeps one image from being both learnt and scored."""

import hashlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from overfly.core.errors import InputError
from overfly.datasets.readers.entry import reading
from overfly.datasets.record import Record


def fingerprint(image: Path) -> str:
    """Equal for files of equal content, whatever their names."""
    with reading(image, "a readable image"), image.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def leaked_images(records: Iterable[Record], drop: bool) -> set[Path]:
    """Refuse an image that is in two splits, or with `drop`, list the copies to leave out.

    The copy that stays is the test split's, or failing that the validation split's.
    """
    # A temporary database spills to disk, so memory stays flat.
    database = sqlite3.connect("")
    database.execute("CREATE TABLE seen (content, split, image)")
    # CityNav's `val_seen` flies new episodes over the training maps, by design.
    own = (record for record in records if not (record.episodes and record.split == "val"))
    rows = ((fingerprint(record.image), record.split, str(record.image)) for record in own)
    database.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)
    database.execute("CREATE INDEX by_content ON seen (content)")
    pairs = database.execute(
        "SELECT DISTINCT a.image, a.split, b.image, b.split FROM seen a JOIN seen b USING (content)"
        " WHERE a.split != b.split AND (a.split = 'train' OR b.split = 'test') ORDER BY 1, 3"
    ).fetchall()
    database.close()
    for image, split, other, other_split in pairs:
        if image == other:
            raise InputError(f"{image} is in both {split} and {other_split}. Keep it in one.")
        if not drop:
            raise InputError(
                f"{image} ({split}) and {other} ({other_split}) are the same image, one of "
                f"{len(pairs)} such pairs. Remove one of each, or set build.drop_leaks: true."
            )
    return {Path(pair[0]) for pair in pairs}
