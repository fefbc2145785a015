"""CityNav: `citynav/citynav_{split}.json`, the maps in `rgbd/` and the names in `cityrefer/`."""

import math
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.errors import InputError
from overfly.core.pose import Pose
from overfly.datasets.episode import Episode, Point
from overfly.datasets.flights import reference_flight
from overfly.datasets.readers.entry import (
    Entry,
    files_under,
    load_json,
    numbers,
    reading,
    split_in,
)
from overfly.dialect.flights import STEPS
from overfly.flight import track

# The authors' baselines leave out episodes whose pilot marked a place farther from the goal.
_MOST_MISS_M = 30
_GROUND_PERCENTILE = 10
_SHORT_FORMS = {"rd": "road", "st": "street", "ave": "avenue", "the": "", "building": ""}


class _Block(NamedTuple):
    """A map's top left corner and ground level, in the city's metres, and its grid."""

    origin_m: Floats
    resolution_m: float
    size_px: tuple[int, int]


def label_files(path: Path) -> list[Path]:
    """One file per split. The easy, medium and hard files repeat their episodes."""
    name = re.compile(r"citynav_(train|val|test)_(un)?seen")
    return [file for file in files_under(path, ".json") if name.fullmatch(file.stem)]


def read(path: Path) -> Iterator[Entry]:
    """One entry per map and split file, with its episodes."""
    for file in label_files(path):
        root = file.parent.parent
        objects, parsed = _refer(root, "objects"), _refer(root, "processed_descriptions")
        with reading(file, "a list of CityNav episodes"):
            by_map: dict[str, list[Any]] = {}
            for raw in load_json(file):
                if raw["dist_marker_to_target"] <= _MOST_MISS_M or "train" not in file.stem:
                    by_map.setdefault(f"{raw['area']}_block_{raw['block']}", []).append(raw)
            for name, raws in by_map.items():
                image = root / "rgbd" / f"{name}.png"
                block, places = _read_block(image), _places(objects.get(name, {}))
                episodes = [_episode(raw, block, places, parsed.get(name, {})) for raw in raws]
                split = split_in(file.stem)
                yield Entry(image, split, block.size_px, block.resolution_m, episodes=episodes)


def _refer(root: Path, name: str) -> Any:
    """Without these files, episodes have no landmarks."""
    path = root / "cityrefer" / f"{name}.json"
    return load_json(path) if path.is_file() else {}


def _read_block(image: Path) -> _Block:
    import rasterio

    heights = image.with_suffix(".tif")
    if not (image.is_file() and heights.is_file()):
        raise InputError(
            f"{image} or {heights.name} is missing. Rasterise both from SensatUrban, "
            "as CityNav's authors describe."
        )
    with rasterio.open(heights, driver="GTiff") as dataset:
        sample_m = np.ma.masked_invalid(dataset.read(1, out_shape=(256, 256), masked=True))
        ground_m = np.percentile(sample_m.compressed(), _GROUND_PERCENTILE)
        origin_m = np.array([dataset.transform.c, dataset.transform.f, ground_m])
        return _Block(origin_m, dataset.transform.a, (dataset.width, dataset.height))


def _places(objects: dict[str, Any]) -> dict[str, list[float]]:
    """Each landmark's position. Of those that share a name, the largest is kept."""
    named = [entry for entry in objects.values() if entry["name"]]
    named.sort(key=lambda entry: entry["dimension"][0] * entry["dimension"][1])
    return {_key(entry["name"]): entry["position"] for entry in named}


def _key(name: str) -> str:
    words = (_SHORT_FORMS.get(word, word) for word in re.findall(r"\w+", name.lower()))
    return " ".join(filter(None, words))


def _episode(
    raw: dict[str, Any], block: _Block, places: dict[str, list[float]], parsed: dict[str, Any]
) -> Episode:
    def point(xyz: list[float]) -> Point:
        x, y, z = (np.array(numbers(xyz)) - block.origin_m).tolist()
        return x, y, z

    versions = parsed.get(str(raw["object_ids"][0]))
    slots = versions[raw["ann_ids"][0]] if versions else {}
    flown = np.array([[*point(pose[:3]), *_angles_deg(pose[3:])] for pose in raw["trajectory"]])
    goal_m = point(raw["target_positions"][-1])
    return Episode(
        resolution_m=block.resolution_m,
        description=raw["descriptions"][0],
        target=slots.get("target", "target"),
        goal_m=goal_m,
        landmarks_m=[
            (name, point(places[match]))
            for name in slots.get("landmarks", [])
            for match in get_close_matches(_key(name), places, 1, 0.75)
        ],
        surroundings=slots.get("surroundings", []),
        start=Pose(*flown[0]),
        poses=_thinned(flown, goal_m).tolist(),
    )


def _angles_deg(stored: list[float]) -> tuple[float, float, float]:
    """Roll, pitch and heading, from yaw (anticlockwise from east) and pitch, or from a vector."""
    if len(stored) == 3:
        east, north, up = numbers(stored)
        stored = [math.atan2(north, east), math.atan2(up, math.hypot(east, north))]
    yaw, pitch = numbers(stored)
    return 0, math.degrees(pitch), (90 - math.degrees(yaw)) % 360


def _thinned(flown: Floats, goal_m: Point) -> Floats:
    """STEPS of the flown poses, evenly spaced. An episode with only a start gets a level flight."""
    if len(flown) == 1:
        return reference_flight(np.array([flown[0, :2], goal_m[:2]]), flown[0, 2], flown[0, 2])
    along_m = track.distances_m(flown[:, :3])
    rows = np.searchsorted(along_m, np.linspace(0, along_m[-1], STEPS + 1)[1:])
    return flown[rows.clip(max=len(flown) - 1)]
