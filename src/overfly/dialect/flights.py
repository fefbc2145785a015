"""The trajectory decoder's units, and the prompts and responses of the two flight tasks."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from overfly.core.arrays import Floats
from overfly.core.pose import Pose, bearing_deg, turn_deg
from overfly.dialect.boxes import SCALE, Size
from overfly.dialect.tokens import (
    DECISION,
    NAVIGATION,
    TRAJECTORY,
    plain,
    span_pattern,
    spans,
    wrap,
)

# Poses after the start: one of climb, eight of cruise, one of descent.
STEPS = 10
STOP_OFFSET = 1e-3
TRAJECTORY_STEP = "Step 4: Trajectory: "
DECODED = TRAJECTORY_STEP + TRAJECTORY
# Ends the prompt of the ablation, so that one set of weights can write flights both ways.
AS_TEXT = " Write every pose."

# A frame is this many units long. Tenths give errors that weigh about as much as the text's.
_FRAME_UNITS = 10.0
_HEIGHT_UNIT_M = 25.0
_SHORTEST_FRAME_M = 20.0
# From the decoder's units to whole numbers: hundredths of the frame, metres and degrees.
_WRITTEN = np.array([*[100 / _FRAME_UNITS] * 2, _HEIGHT_UNIT_M, *[math.degrees(1)] * 3])
_NUMBER = r"-?\d{1,7}(?:\.\d+)?"

Named = tuple[str, Sequence[float]]


@dataclass(frozen=True)
class Frame:
    """Ahead and to the right of the line from start to goal, so that all ranges look alike."""

    origin_m: tuple[float, float]
    heading_deg: float
    length_m: float

    @classmethod
    def between(cls, start_m: ArrayLike, goal_m: ArrayLike, landmarks_m: ArrayLike = ()) -> Self:
        """A frame that reaches the farthest of the goal and the (n, 2) landmarks."""
        origin, goal = np.asarray(start_m, float)[:2], np.asarray(goal_m, float)[:2]
        offsets = np.vstack([goal, np.reshape(landmarks_m, (-1, 2))]) - origin
        length_m = max(float(np.hypot(*offsets.T).max()), _SHORTEST_FRAME_M)
        return cls((origin[0], origin[1]), float(bearing_deg(offsets[0])), length_m)

    def encode(self, poses: ArrayLike) -> Floats:
        """Turn (..., 6) poses, or their first two or three numbers, into the decoder's units."""
        given = np.asarray(poses, float)
        full = np.zeros((*given.shape[:-1], 6))
        full[..., : given.shape[-1]] = given
        full[..., :2] = (full[..., :2] - self.origin_m) @ self._axes / self._unit_m
        full[..., 2] /= _HEIGHT_UNIT_M
        full[..., 5] = turn_deg(self.heading_deg, full[..., 5])
        full[..., 3:] = np.radians(full[..., 3:])
        return full[..., : given.shape[-1]]

    def decode(self, units: ArrayLike) -> Floats:
        """Turn (n, 6) of the decoder's units into poses."""
        poses = np.array(units, float)
        poses[:, :2] = poses[:, :2] @ self._axes.T * self._unit_m + self.origin_m
        poses[:, 2] *= _HEIGHT_UNIT_M
        poses[:, 3:] = np.degrees(poses[:, 3:])
        poses[:, 5] = (poses[:, 5] + self.heading_deg) % 360
        return poses

    def ends(self, start_z_m: float, goal_m: ArrayLike, hover_m: float) -> tuple[Floats, Floats]:
        """The decoder's start, which faces the goal, and its goal."""
        start = self.encode([*self.origin_m, start_z_m, 0, 0, self.heading_deg])
        return start, self.encode([*np.asarray(goal_m)[:2], hover_m])

    @property
    def _unit_m(self) -> float:
        return self.length_m / _FRAME_UNITS

    @property
    def _axes(self) -> Floats:
        angle = math.radians(self.heading_deg)
        return np.array([[math.sin(angle), math.cos(angle)], [math.cos(angle), -math.sin(angle)]])


def roll_out(step: Callable[[Floats], Floats], start: ArrayLike) -> Floats:
    """The loop of algorithm 1: up to STEPS poses after `start`, fewer if they stop moving."""
    poses = [np.asarray(start, np.float32)]
    for _ in range(STEPS):
        poses.append(np.asarray(step(poses[-1]), np.float32))
        if np.linalg.norm(poses[-1][:3] - poses[-2][:3]) < STOP_OFFSET:
            break
    return np.array(poses[1:])


def write_poses(poses: ArrayLike) -> str:
    """Whole numbers, as `<|pose|>[[x,y,z,roll,pitch,yaw],...]<|/pose|>`."""
    return wrap("pose", _whole(np.reshape(poses, (-1, 6))))


def read_poses(text: str) -> Floats:
    """Every whole pose in a text, even one that was cut short."""
    rows = re.findall(r"\[" + ",".join([rf"\s*({_NUMBER})\s*"] * 6) + r"\]", text)
    return np.array(rows, float).reshape(-1, 6)


def write_positions(places: Sequence[Named]) -> str:
    """Each name with its x, y and z, or `none`."""
    written = (wrap("ref", plain(name)) + wrap("pos", _whole(xyz)) for name, xyz in places)
    return ", ".join(written) or "none"


def read_positions(text: str) -> list[Named]:
    """Each name that is followed by a whole position."""
    pairs = re.findall(span_pattern("ref") + r"\s*" + span_pattern("pos"), text)
    numbers = ((name.strip(), re.findall(_NUMBER, position)) for name, position in pairs)
    return [(name, [float(number) for number in xyz]) for name, xyz in numbers if len(xyz) == 3]


def scale_of(size_px: Size) -> Floats:
    """Steps of the 0..999 scale per pixel. A start outside the image lies beyond its ends."""
    return SCALE / np.asarray(size_px, float)


def grounded_prompt(
    frame: Frame,
    goal_m: ArrayLike,
    cruise_m: float,
    via_m: ArrayLike | None = None,
    obstacle_m: ArrayLike | None = None,
) -> str:
    """What the hidden state must carry, in hundredths of the frame. An obstacle is x, y, radius."""

    def where(xy_m: ArrayLike) -> str:
        ahead, right = np.rint(frame.encode(np.asarray(xy_m)[:2]) * _WRITTEN[:2]).clip(-99, 99)
        along, across = "back" if ahead < 0 else "ahead", "left" if right < 0 else "right"
        return f"{along} {abs(ahead):02.0f} {across} {abs(right):02.0f}"

    avoid = "none"
    if obstacle_m is not None:
        radius = min(np.asarray(obstacle_m)[2] / frame.length_m * 100, 99)
        avoid = f"{where(obstacle_m)} radius {radius:02.0f}"
    return (
        f"{NAVIGATION}Goal: {where(goal_m)}. Cruise: {cruise_m:03.0f}. Avoid: {avoid}. "
        f"Pass: {'none' if via_m is None else where(via_m)}."
    )


def write_units(units: ArrayLike) -> str:
    """A grounded flight as text, on the scale of its prompt."""
    return TRAJECTORY_STEP + write_poses(np.asarray(units) * _WRITTEN)


def read_units(text: str) -> Floats:
    """The decoder's units, from a grounded flight written as text."""
    return read_poses(text) / _WRITTEN


def paper_prompt(description: str, landmarks: Sequence[Named], start: ArrayLike) -> str:
    """The paper's template. Positions are x and y on the 0..999 scale, and height in metres."""
    return (
        f"{NAVIGATION}You need to formulate a flight plan for a quadcopter based on this map, "
        "enabling it to fly over all the buildings and reach the destination. The target location "
        f"is described as follows: {plain(description).rstrip('.')}. The 3D coordinates of the "
        f"landmark are as follows: {write_positions(landmarks)}. Your starting 3D coordinates and "
        f"orientation angles are {write_poses(start)}. You need to provide a series of 3D "
        "waypoints and attitude angles for the quadcopter to reach the target location."
    )


class PaperPrompt(NamedTuple):
    """The arguments of `paper_prompt`."""

    description: str
    landmarks: list[Named]
    start: Floats


def read_paper_prompt(text: str) -> PaperPrompt | None:
    """The parts of the paper's template as a user typed it; None for any other text."""
    described = re.search(r"described as follows:(.*?)(?:The 3D coord|Your start)", text, re.DOTALL)
    poses = read_poses(" ".join(spans("pose", text)))
    if not described or not len(poses):
        return None
    return PaperPrompt(described[1].strip(" ."), read_positions(text), poses[0])


def first_steps(target: Named, landmarks: Sequence[Named], surroundings: Sequence[str]) -> str:
    """Steps 1 to 3 of the paper's response."""
    names = ", ".join(plain(name) for name, _ in landmarks) or "none"
    return (
        f"Step 1: Extract basic information as follows: Target: {plain(target[0])}. "
        f"Landmarks: {names}. Surroundings: {plain(', '.join(surroundings)) or 'none'}.\n"
        f"Step 2: Get landmarks position: {write_positions(landmarks)}.\n"
        f"Step 3: Get target position: {write_positions([target])}.\n"
    )


def read_target(response: str) -> Named | None:
    """The name and position in step 3."""
    return next(iter(read_positions(response.partition("Step 3")[2])), None)


def decision_prompt(start: Pose, end: Pose) -> str:
    """The paper's template, in the axes of the first pose: x to its right, y ahead, z above it."""
    frame = Frame((start.x_m, start.y_m), start.yaw_deg, _FRAME_UNITS)
    first, last = (
        write_poses([right, ahead, pose.z_m - start.z_m, *pose[3:5], math.degrees(yaw)])
        for pose in (start, end)
        for ahead, right, *_, yaw in [frame.encode(pose)]
    )
    return (
        f"{DECISION}How to fly from position {first} to position {last}, "
        "and provide a detailed plan."
    )


def write_steps(steps: Sequence[str]) -> str:
    """Sentences as `Step1: ...`, one to a line."""
    return "\n".join(f"Step{number}: {step}" for number, step in enumerate(steps, 1))


def read_steps(text: str) -> list[str]:
    """The sentences of numbered steps."""
    return [step.strip() for step in re.split(r"Step\s*\d+\s*:", text) if step.strip()]


def _whole(numbers: ArrayLike) -> str:
    return str(np.rint(np.asarray(numbers, float)).astype(int).tolist()).replace(" ", "")
