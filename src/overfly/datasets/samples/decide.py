"""Action decision, as in the paper: views cut along a route, two poses, and steps made by rule."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from itertools import compress

import numpy as np

from overfly.core import boxes
from overfly.core.arrays import Box
from overfly.core.pose import Pose
from overfly.core.words import listed, plural
from overfly.datasets.record import Record
from overfly.datasets.sample import Sample, View
from overfly.dialect.flights import decision_prompt, write_steps
from overfly.flight.steps import steps_between

_TURNS = 3
_CROP_SHARE = 0.55


def make(record: Record, rng: random.Random) -> Iterator[Sample]:
    """Several pairs of poses over one route, so that the views are paid for once."""
    if not (record.labels or record.scene):
        return
    crops = invent_route(record, rng)
    seen = [seen_in(record, crop) for crop in crops]
    pairs = [invent_poses(rng) for _ in range(_TURNS)]
    yield Sample(
        task="decide",
        source=record.source,
        split=record.split,
        labelled_by="rule",
        mode="paper",
        views=[
            View(image=record.image, modality=record.modality, crop_xyxy_px=crop) for crop in crops
        ],
        turns=[
            (decision_prompt(*pair), write_steps(steps_between(*pair, seen, figures=False)))
            for pair in pairs
        ],
    )


def invent_route(record: Record, rng: random.Random) -> list[Box | None]:
    """Crops in the order flown; None is the whole image, which is all that a scene label fits."""
    if not record.labels:
        return [None]
    # An image always has the same three crops, along one diagonal: each view is encoded once.
    side_px = round(_CROP_SHARE * min(record.width_px, record.height_px))
    shares = np.array([[0, 0], [0.5, 0.5], [1, 1]])
    if len(record.labels) % 2:
        shares[:, 1] = 1 - shares[:, 1]
    corners = (shares * (record.width_px - side_px, record.height_px - side_px)).round().tolist()
    crops: list[Box | None] = [(x, y, x + side_px, y + side_px) for x, y in corners]
    routes: list[list[Box | None]] = [
        crops,
        crops,
        crops[:2],
        crops[1:],
        crops[::2],
        [None],
        [None, crops[1]],
    ]
    return rng.choice(routes)[:: rng.choice([1, -1])]


def seen_in(record: Record, crop: Box | None) -> str:
    """The two commonest classes in a crop, or else the scene."""
    if not record.labels:
        return f"the {record.scene}"
    counts = Counter(labels_in(record, crop)).most_common(2)
    return listed(f"the {label if count == 1 else plural(label)}" for label, count in counts)


def labels_in(record: Record, crop: Box | None) -> list[str]:
    """The label of each box of which at least half is in a crop."""
    xyxy_px = np.reshape(record.xyxy_px, (-1, 4))
    window = np.array(crop or (0, 0, record.width_px, record.height_px))
    inside = boxes.intersections(xyxy_px, window) >= 0.5 * boxes.areas(xyxy_px)
    return list(compress(record.labels, inside))


def invent_poses(rng: random.Random) -> tuple[Pose, Pose]:
    """Two level poses. Some need no turn at the start, no turn at the end, or no climb."""
    x_m, y_m = rng.randint(-300, 300), rng.randint(-300, 300)
    start = Pose(x_m, y_m, rng.randint(10, 110), yaw_deg=rng.randrange(360))
    course_deg = start.yaw_deg + _invent_turn_deg(rng, 0.15)
    distance_m = 10 ** rng.uniform(1.2, 3)
    return start, Pose(
        start.x_m + distance_m * math.sin(math.radians(course_deg)),
        start.y_m + distance_m * math.cos(math.radians(course_deg)),
        start.z_m if rng.random() < 0.3 else rng.randint(10, 110),
        yaw_deg=(start.yaw_deg if rng.random() < 0.15 else course_deg + _invent_turn_deg(rng, 0.5))
        % 360,
    )


def _invent_turn_deg(rng: random.Random, none_share: float) -> float:
    if rng.random() < none_share:
        return 0
    return rng.choice([-1, 1]) * (
        rng.choice([45, 90]) if rng.random() < 0.2 else rng.uniform(8, 172)
    )
