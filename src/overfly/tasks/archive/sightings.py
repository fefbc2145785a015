"""Photos ranked by their best sighting, and one point for an object that several of them show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.geojson import DECIMALS
from overfly.exports.layer import Feature, Layer, Row

_EARTH_RADIUS_M = 6_371_000
# However vague a position, two sightings further apart stay two: merging them could hide a person.
_FURTHEST_M = 25.0


@dataclass
class Sighting:
    """One object, as rows of the photos that show it."""

    rows: list[Row]
    images: list[str]

    @property
    def best(self) -> Row:
        """The row with the highest score."""
        return max(self.rows, key=lambda row: row["score"])

    @property
    def best_image(self) -> str:
        """The photo of that row."""
        return self.images[self.rows.index(self.best)]

    @property
    def uncertainty_m(self) -> float:
        """That of its best-placed photo: their errors are shared, and do not average out."""
        return min(row["uncertainty_m"] for row in self.rows)

    @property
    def lonlat(self) -> list[float]:
        """The mean position, weighted towards the photos that place it best."""
        weights = np.array([_weight(row) for row in self.rows])
        x, y, z = weights @ _to_xyz_m([row["lonlat"] for row in self.rows])
        return (
            np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).round(DECIMALS).tolist()
        )

    def feature(self) -> Feature:
        """A point with its attributes."""
        row = {name: self.best[name] for name in ("sighting", "label", "score")}
        row |= {"lonlat": self.lonlat, "uncertainty_m": self.uncertainty_m}
        row |= {"photos": len(self.images), "images": ", ".join(self.images)}
        return {"type": "Point", "coordinates": row["lonlat"]}, row


def rank(layers: Sequence[Layer]) -> list[Layer]:
    """The layers that hold something, the one with the best score first."""
    held = [layer for layer in layers if layer.rows]
    return sorted(held, key=lambda layer: -max(row["score"] for row in layer.rows))


def survey(layers: Sequence[Layer]) -> tuple[list[Layer], list[Sighting]]:
    """Give each row its `image_rank` and, if a drone took it, its `sighting`. Both start at 1."""
    ranks = {layer.image: number for number, layer in enumerate(rank(layers), 1)}
    layers = [
        replace(layer, rows=[row | {"image_rank": ranks[layer.image]} for row in layer.rows])
        for layer in layers
    ]
    placed = [
        (layer.image, row) for layer in layers for row in layer.rows if "uncertainty_m" in row
    ]
    placed.sort(key=lambda entry: entry[1]["label"])
    sightings = [
        sighting
        for _, entries in groupby(placed, lambda entry: entry[1]["label"])
        for sighting in _group(list(entries))
    ]
    sightings.sort(key=lambda sighting: -sighting.best["score"])
    for number, sighting in enumerate(sightings, 1):
        for row in sighting.rows:
            row["sighting"] = number
    return layers, sightings


def _group(entries: list[tuple[str, Row]]) -> list[Sighting]:
    """Match each photo's objects one to one with those so far, so that neighbours stay apart."""
    sightings: list[Sighting] = []
    xyz_m, weights = np.zeros((len(entries), 3)), np.zeros(len(entries))
    for image, group in groupby(entries, lambda entry: entry[0]):
        rows = [row for _, row in group]
        seen_m = _to_xyz_m([row["lonlat"] for row in rows])
        # Allow for the error of both photos, taken to be alike.
        reach_m = np.minimum([np.sqrt(2) * row["uncertainty_m"] for row in rows], _FURTHEST_M)
        matches = dict(_match(seen_m, reach_m, xyz_m[: len(sightings)]))
        for index, row in enumerate(rows):
            known = matches.get(index, len(sightings))
            if known == len(sightings):
                sightings.append(Sighting([], []))
            sightings[known].rows.append(row)
            sightings[known].images.append(image)
            weights[known] += _weight(row)
            xyz_m[known] += (seen_m[index] - xyz_m[known]) * _weight(row) / weights[known]
    return sightings


def _match(seen_m: Floats, reach_m: Floats, known_m: Floats) -> Iterator[tuple[int, int]]:
    """Pairs of a new and a known object, nearest first, each used once."""
    low, high = seen_m.min(axis=0) - _FURTHEST_M, seen_m.max(axis=0) + _FURTHEST_M
    near = np.flatnonzero(((known_m > low) & (known_m < high)).all(axis=1))
    gaps_m = np.linalg.norm(seen_m[:, None] - known_m[near], axis=-1)
    close = gaps_m <= reach_m[:, None]
    used_new, used_old = set(), set()
    for new, old in np.argwhere(close)[np.argsort(gaps_m[close])].tolist():
        if new not in used_new and old not in used_old:
            used_new.add(new)
            used_old.add(old)
            yield new, int(near[old])


def _weight(row: Row) -> float:
    return 1 / max(row["uncertainty_m"], 0.1) ** 2


def _to_xyz_m(lonlat: Sequence[Sequence[float]]) -> Floats:
    """Points on a sphere, which has no seam at the antimeridian."""
    lon, lat = np.radians(lonlat).T
    across = np.cos(lat)
    return _EARTH_RADIUS_M * np.column_stack(
        [across * np.cos(lon), across * np.sin(lon), np.sin(lat)]
    )
