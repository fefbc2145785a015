"""ReCon1M, raw or cropped: DOTA lines, and triples that count those lines from 0."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from overfly.datasets.readers.dota import read_file
from overfly.datasets.readers.entry import (
    Entry,
    Images,
    files_under,
    lines_of,
    load_json,
    reading,
    split_in,
    with_classes,
)

# Numbered from 1, in this order.
_RELATIONS = """
    parked-at park-next-to close-to provide-access-to inside drive-on moor-at serve is-parallel-to
    adjacent-to belong-to sail-on pile-up-at cross supplement slow-down taxi-on supply
    cooperate-with contain power link-to prepared-for support hoist above
    drive-at-the-different-lane dock-at connect drive-at-the-same-lane border equipped-with
    separate ventilate transport support-the-construction-of manage placed-on sail-by lie-under
    park-alone-at cultivate converge tow provide-shuttle-service-to around move-away-from exit-from
    enter adjoint-with dock-alone-at load command is-symmetric-with block emit pass-under dig pull
"""
_EXPECTED = "a subject's index, an object's index and a relation's id"


def label_files(path: Path) -> list[Path]:
    """The files of relations."""
    files = files_under(path, ".txt", ".json")
    return [file for file in files if file.parent.name == "relTxt" or file.name == "rel_r.json"]


def read(path: Path) -> Iterator[Entry]:
    """Boxes come from the DOTA lines in both layouts."""
    files = label_files(path)
    cropped = [entry for file in files if file.suffix == ".json" for entry in _cropped(file, path)]
    yield from with_classes(cropped or _raw(files[0].parent.parent))


def _raw(folder: Path) -> Iterator[Entry]:
    images, names = Images(folder), dict(enumerate(_RELATIONS.split(), 1))
    listing = folder / "dataset_split.json"
    with reading(listing, "train, val and test, each a list of image names"):
        listed = load_json(listing).items() if listing.exists() else ()
        splits = {Path(str(name)).stem: split_in(split) for split, own in listed for name in own}
    for file in files_under(folder / "labelTxt", ".txt"):
        entry = read_file(file, images, folder)
        entry.split = splits.get(file.stem)
        relations = folder / "relTxt" / file.name
        for where, line in lines_of(relations) if relations.exists() else ():
            _relate(entry, [line.replace(",", " ").split()], names, where)
        yield entry


def _cropped(file: Path, labels: Path) -> Iterator[Entry]:
    folder = file.parent
    images = Images(folder)
    with reading(file, f"rel_categories and {folder.name}, beside {folder.name}_r.json"):
        content = load_json(file)
        listed = content.get("rel_categories") or _RELATIONS.split()
        # The list may or may not begin with the background, whose id is 0.
        names = dict(enumerate(listed, 0 if listed[0].startswith(("_", "background")) else 1))
        for row in load_json(folder / f"{folder.name}_r.json")["images"]:
            lines = folder / "annfiles" / f"{Path(row['file_name']).stem}.txt"
            entry = read_file(lines, images, labels)
            entry.split = split_in(folder.name)
            triples = content[folder.name].get(str(row["id"]), [])
            _relate(entry, triples, names, f"{file}, image {row['id']}")
            yield entry


def _relate(
    entry: Entry, triples: Iterable[Sequence[str | int]], names: dict[int, str], where: str
) -> None:
    with reading(where, _EXPECTED):
        for triple in triples:
            subject, target, relation = map(int, triple)
            if min(subject, target) < 0 or max(subject, target) >= len(entry.marks):
                raise ValueError(f"{entry.image.name} has only {len(entry.marks)} objects")
            entry.relations.append((subject, names[relation].replace("-", " "), target))
