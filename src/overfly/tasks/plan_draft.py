"""The model's own flight, before any check."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.dialect import flights
from overfly.dialect.boxes import SCALE
from overfly.dialect.flights import Frame, Named
from overfly.dialect.tokens import TRAJECTORY
from overfly.flight.airspace import Stop
from overfly.flight.chart import Chart
from overfly.flight.limits import REACH_M, Refusal
from overfly.inference.operations import Operations
from overfly.inference.see import Sight

_MAX_TOKENS = 700
# A draft has turned aside for a landmark if it comes within this share of its frame.
_PASSING = 0.1


class PaperDraft(NamedTuple):
    """The model's response with its poses written out, the stops that it chose, and its poses."""

    text: str
    stops: list[Stop]
    poses_m: Floats
    truncated: bool


def obstacle_of(stops_m: Floats, zones: shapely.Geometry) -> Floats | None:
    """Centre and radius of the largest zone across the straight way, as the decoder hears of it."""
    parts = shapely.get_parts(zones)
    parts = parts[shapely.intersects(parts, shapely.LineString(stops_m))]
    if not len(parts):
        return None
    largest = parts[shapely.area(parts).argmax()]
    centre = shapely.minimum_bounding_circle(largest).centroid
    return np.array([centre.x, centre.y, shapely.minimum_bounding_radius(largest)])


def grounded_draft(
    operations: Operations,
    sight: Sight,
    stops_m: Floats,
    heights_m: tuple[float, float],
    obstacle_m: Floats | None,
    as_text: bool = False,
) -> Floats:
    """(n, 6) poses at a cruise and a hover height, by way of the first landmark."""
    (cruise_m, hover_m), via_m = heights_m, stops_m[1] if len(stops_m) > 2 else None
    frame = Frame.between(stops_m[0], stops_m[-1], stops_m[:2])
    prompt = flights.grounded_prompt(frame, stops_m[-1], cruise_m, via_m, obstacle_m)
    if as_text or not operations.can_fly:
        reply = operations.write(prompt + flights.AS_TEXT, [sight], max_tokens=_MAX_TOKENS // 2)
        return frame.decode(flights.read_units(reply.text))
    ends = frame.ends(0, stops_m[-1], hover_m)
    return frame.decode(operations.fly(sight, prompt, flights.DECODED, *ends))


def paper_draft(
    operations: Operations,
    sight: Sight,
    chart: Chart,
    description: str,
    landmarks_px: Sequence[Named],
    hover_m: float,
    start_z_m: float = 0.0,
    as_text: bool = False,
) -> PaperDraft:
    """The paper's way: the model writes the target's position, and then flies there."""
    scale = flights.scale_of(chart.size_px)
    start = [*(chart.to_px(np.zeros((1, 2)))[0] * scale), start_z_m, 0, 0, 0]
    scaled = [(name, [*(scale * at[:2]), *(at[2:] or [0])]) for name, at in landmarks_px]
    if not np.isfinite([*start, *(number for _, at in scaled for number in at)]).all():
        raise Refusal("the start or a landmark is behind the camera. Leave out --paper.")
    prompt = flights.paper_prompt(description, scaled, start)
    prompt += flights.AS_TEXT if as_text or not operations.can_fly else ""
    reply = operations.write(prompt, [sight], max_tokens=_MAX_TOKENS)
    text, target = reply.text, flights.read_target(reply.text)
    if target is None or not all(0 <= number <= SCALE for number in target[1][:2]):
        raise Refusal("the model wrote no target in the image. Leave out --paper.")
    goal_m = chart.to_m(target[1][:2] / scale)[0]
    landmarks = [(name, chart.to_m(at[:2])[0]) for name, at in landmarks_px]
    if not np.isfinite([goal_m, *(at for _, at in landmarks)]).all():
        raise Refusal("the target or a landmark is too near the horizon to be placed.")
    frame = Frame.between((0, 0), goal_m, [at for _, at in landmarks])
    if TRAJECTORY in text and operations.can_fly:
        ends = frame.ends(start_z_m, goal_m, hover_m)
        poses_m = frame.decode(operations.fly(sight, prompt, text, *ends))
        written = np.column_stack([chart.to_px(poses_m[:, :2]) * scale, poses_m[:, 2:]])
        text = text.replace(TRAJECTORY, flights.write_poses(np.nan_to_num(written)))
    else:
        poses_m = flights.read_poses(text.partition("Step 4")[2])
        poses_m[:, :2] = chart.to_m(poses_m[:, :2] / scale)
    passed = _passed(landmarks, poses_m, goal_m, max(REACH_M, _PASSING * frame.length_m))
    stops = [("the start", np.zeros(2)), *passed, (f"the {target[0]}", goal_m)]
    return PaperDraft(text, stops, poses_m, reply.truncated)


def _passed(landmarks: list[Stop], poses_m: Floats, goal_m: Floats, near_m: float) -> list[Stop]:
    """The landmarks that the poses leave the straight line for, in the order flown."""
    if not len(poses_m):
        return []
    line, order = shapely.LineString([(0, 0), goal_m]), {}
    for index, (_, at_m) in enumerate(landmarks):
        gaps_m = np.hypot(*(poses_m[:, :2] - at_m).T)
        if gaps_m.min() <= near_m < line.distance(shapely.Point(at_m)):
            order[index] = int(gaps_m.argmin())
    return [landmarks[index] for index in sorted(order, key=order.__getitem__)]
