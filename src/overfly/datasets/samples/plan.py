"""Task scheduling: flights through the decoder or as text, grounded or as in the paper."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.pose import Pose
from overfly.core.words import plural
from overfly.datasets.episode import Episode
from overfly.datasets.flights import Errand, invent_errand
from overfly.datasets.record import Record
from overfly.datasets.sample import Flight, Sample, View
from overfly.dialect import flights
from overfly.dialect.flights import Frame

# Model-written. The wordings that the evaluation uses are apart from these.
_TARGETS = {
    "only": ("the {label}", "the only {label}", "that {label}", "the {label} in the image"),
    "west": ("the westernmost {label}", "the leftmost {label}", "the {label} farthest west"),
    "east": ("the easternmost {label}", "the rightmost {label}", "the {label} farthest east"),
    "north": ("the northernmost {label}", "the topmost {label}", "the {label} farthest north"),
    "south": ("the southernmost {label}", "the lowest {label}", "the {label} farthest south"),
    "largest": ("the largest {label}", "the biggest {label}"),
    "smallest": ("the smallest {label}", "the tiniest {label}"),
    "nearest": (
        "the {label} nearest the {anchor}",
        "the {label} closest to {anchor}",
        "the {label} next to the {anchor}",
        "the {label} by the {anchor}",
    ),
}
_OPENINGS = ("", "", "", "fly to ", "Fly to ", "go to ", "Plan a flight to ", "take me to ")
_VIAS = (" via the {}", " via {}", ", passing the {}", " by way of the {}", ", over {} first")


def _grounded(record: Record, rng: random.Random, as_text: bool) -> Iterator[Sample]:
    if errand := invent_errand(record, rng):
        frame = Frame.between(errand.start_m, errand.goal_m, errand.stops_m)
        via_m = errand.via[1] if errand.via else None
        prompt = flights.grounded_prompt(
            frame, errand.goal_m, errand.cruise_m, via_m, errand.obstacle_m
        )
        poses = errand.reference()
        if as_text:
            turn = prompt + flights.AS_TEXT, flights.write_units(frame.encode(poses))
            yield _sample(record, "grounded", turn, None)
        else:
            flight = _flight(frame, 0, errand.goal_m, poses)
            yield _sample(record, "grounded", (prompt, flights.DECODED), flight)


def _paper(record: Record, rng: random.Random, as_text: bool) -> Iterator[Sample]:
    episodes = record.episodes
    if not episodes and (errand := invent_errand(record, rng, plain=True)):
        episodes = [_episode(errand, record, rng)]
    for episode in episodes:
        scale = np.ones(6)
        scale[:2] = flights.scale_of((record.width_px, record.height_px))
        scale[:2] /= episode.resolution_m, -episode.resolution_m
        landmarks = [(name, (scale[:3] * at).tolist()) for name, at in episode.landmarks_m]
        target = episode.target, (scale[:3] * episode.goal_m).tolist()
        prompt = flights.paper_prompt(episode.description, landmarks, scale * episode.start)
        response = flights.first_steps(target, landmarks, episode.surroundings)
        if as_text:
            response += flights.TRAJECTORY_STEP + flights.write_poses(scale * episode.poses)
            yield _sample(record, "paper", (prompt + flights.AS_TEXT, response), None)
        else:
            places_m = [at[:2] for _, at in episode.landmarks_m]
            frame = Frame.between(episode.start, episode.goal_m, places_m)
            goal_m, poses = np.array(episode.goal_m[:2]), np.array(episode.poses)
            flight = _flight(frame, episode.start.z_m, goal_m, poses)
            yield _sample(record, "paper", (prompt, response + flights.DECODED), flight)


def _episode(errand: Errand, record: Record, rng: random.Random) -> Episode:
    label, anchor = errand.target.label, errand.anchor[0] if errand.anchor else ""
    description = rng.choice(_TARGETS[errand.target.by]).format(label=label, anchor=anchor)
    via = rng.choice(_VIAS).format(errand.via[0]) if errand.via else ""
    others = Counter(record.labels) - Counter([label])
    return Episode(
        resolution_m=errand.resolution_m,
        description=rng.choice(_OPENINGS) + description + via,
        target=label,
        goal_m=(errand.goal_m[0], errand.goal_m[1], 0),
        landmarks_m=[(name, (at[0], at[1], 0)) for name, at in errand.landmarks],
        surroundings=[plural(other) for other, _ in others.most_common(3)],
        start=Pose(errand.start_m[0], errand.start_m[1], 0),
        poses=errand.reference().tolist(),
    )


def _flight(frame: Frame, start_z_m: float, goal_m: Floats, poses: Floats) -> Flight:
    start, goal = frame.ends(start_z_m, goal_m, poses[-1, 2])
    return Flight.model_validate(
        {"start": start.tolist(), "goal": goal.tolist(), "poses": frame.encode(poses).tolist()}
    )


def _sample(
    record: Record, mode: Literal["paper", "grounded"], turn: tuple[str, str], flight: Flight | None
) -> Sample:
    return Sample(
        task="plan",
        source=record.source,
        split=record.split,
        labelled_by="people" if record.episodes else "rule",
        mode=mode,
        views=[View(image=record.image, modality=record.modality)],
        turns=[turn],
        flight=flight,
    )


make = partial(_grounded, as_text=False)
make_text = partial(_grounded, as_text=True)
make_paper = partial(_paper, as_text=False)
make_paper_text = partial(_paper, as_text=True)
