"""Which bands make the picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overfly.core.errors import InputError
from overfly.imagery.raster import Header
from overfly.imagery.sentinel1 import POLARISATIONS

BandChoice = str | int | Sequence[int | str]

_RGB = ("red", "green", "blue")
# Red, green and blue in untagged stacks, by number of bands: WorldView has eight, Landsat 8
# and Sentinel-2 start with a coastal band, and most others start with blue.
_USUAL_ORDER = {3: (1, 2, 3), 8: (5, 3, 2)} | dict.fromkeys((7, 9, 11, 12, 13), (4, 3, 2))


@dataclass(frozen=True)
class Bands:
    """One band, or three as red, green and blue, counted from 1."""

    indexes: tuple[int, ...]
    reason: str

    def describe(self, header: Header) -> str:
        """The bands with their names, and why they were chosen."""
        names = [_names(header)[index - 1] for index in self.indexes]
        shown = [f"{i} ({n})" if n else str(i) for i, n in zip(self.indexes, names, strict=True)]
        return f"{', '.join(shown)} of {len(header.colours)}, {self.reason}"


def choose_bands(header: Header, choice: BandChoice | None = None) -> Bands:
    """The user's bands, else those that the file names, else the usual order for their number."""
    if choice is not None:
        return Bands(_parse(header, choice), "as asked")
    usable = [i for i, colour in enumerate(header.colours, 1) if colour != "alpha"] or [1]
    if len(usable) == 1:
        return Bands((usable[0],), "the only one")
    if named := _by_name(_names(header)):
        return Bands(named, "by their names")
    if all(colour in header.colours for colour in _RGB):
        return Bands(tuple(header.colours.index(c) + 1 for c in _RGB), "by their colour tags")
    if len(usable) == 2:
        return Bands((usable[0],), "the first of two")
    if header.dtype == np.uint8 and len(usable) in (4, 7):
        # Aerial surveys are red, green, blue and near infrared; Landsat TM has no coastal band.
        order = (1, 2, 3) if len(usable) == 4 else (3, 2, 1)
    else:
        order = _USUAL_ORDER.get(len(usable), (3, 2, 1))
    return Bands(tuple(usable[i - 1] for i in order), "by the usual order; see --bands")


def split_choice(choice: BandChoice) -> list[str]:
    """The numbers or names in a choice of bands."""
    if isinstance(choice, str | int):
        return [part.strip() for part in re.split(r"[,;]|(?<=\d)\s+(?=\d)", str(choice))]
    return [str(part).strip() for part in choice]


def _names(header: Header) -> tuple[str, ...]:
    if len(header.colours) == 1 and "POLARISATION" in header.tags:
        return (header.tags["POLARISATION"],)
    return header.band_names or ("",) * len(header.colours)


def _words(name: str) -> list[str]:
    return re.findall(
        r"[a-z0-9]+", re.sub(r"\bb(?:and)?[ _]?0*(?=\d)", "b", name.lower().replace("_", " "))
    )


def _find(names: Sequence[str], word: str) -> int | None:
    """The first band whose name has the word. "Red edge" and "coastal blue" are not colours."""
    for index, words in enumerate(map(_words, names), 1):
        if word in words and not (word in _RGB and {"edge", "coastal", "i", "infra"} & set(words)):
            return index
    return None


def _by_name(names: Sequence[str]) -> tuple[int, ...] | None:
    # "Band 1, Band 2, ..." only counts the bands; it says nothing of the sensor.
    counted = all(name.lower().startswith("band") for name in names)
    # Landsat TM and ETM+ have no coastal band, and their sixth is thermal, so is left out or ST.
    thematic_mapper = (
        _find(names, "b7") and _find(names, "b1") and (not _find(names, "b6") or "ST_B6" in names)
    )
    numbered = ("b3", "b2", "b1") if thematic_mapper else ("b4", "b3", "b2")
    wanted = [_RGB, ("r", "g", "b"), *([] if counted else [numbered])]
    for words in [*wanted, *((polarisation.lower(),) for polarisation in POLARISATIONS)]:
        found = tuple(index for word in words if (index := _find(names, word)))
        if len(found) == len(words):
            return found
    return None


def _parse(header: Header, choice: BandChoice) -> tuple[int, ...]:
    parts, names, count = split_choice(choice), _names(header), len(header.colours)
    if len(parts) not in (1, 3):
        raise InputError(
            f"--bands has {len(parts)} entries. Give one band, or three as red,green,blue."
        )
    indexes = []
    for part in parts:
        index = int(part) if re.fullmatch(r"\d{1,9}", part) else _named(header, part)
        if index is None or not 1 <= index <= count:
            known = f", or one of {', '.join(filter(None, names))}" if any(names) else ""
            raise InputError(
                f"{header.name} has no band {part!r}. Give a number from 1 to {count}{known}."
            )
        indexes.append(index)
    return tuple(indexes)


def _named(header: Header, name: str) -> int | None:
    names, words = _names(header), _words(name)
    exact = [index for index, own in enumerate(names, 1) if words and _words(own) == words]
    if exact or len(words) != 1:
        return exact[0] if exact else None
    return _find(names, words[0]) or _find(header.colours, words[0])
