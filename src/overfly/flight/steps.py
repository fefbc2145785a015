"""The steps that lead from one pose to another, past what the views on the way show."""

import math
import re
from collections.abc import Sequence

from overfly.core.pose import Pose, bearing_deg, turn_deg
from overfly.core.words import counted

# Less than these is no step. A turn in words alone must be one that can be seen.
_LEAST_MOVE_M = 0.5
_LEAST_TURN_DEG, _LEAST_SEEN_TURN_DEG = 0.51, 5.0
_SLIGHT_DEG, _SHARP_DEG = 35.0, 135.0


def _turns_deg(start: Pose, end: Pose) -> tuple[float, float]:
    """The turn onto the course, and the turn at its end. Positive is to the right."""
    offset_m = end.x_m - start.x_m, end.y_m - start.y_m
    course_deg = bearing_deg(offset_m) if math.hypot(*offset_m) >= _LEAST_MOVE_M else start.yaw_deg
    return float(turn_deg(start.yaw_deg, course_deg)), float(turn_deg(course_deg, end.yaw_deg))


def steps_between(start: Pose, end: Pose, seen: Sequence[str], figures: bool = True) -> list[str]:
    """Climb first and descend last. `seen` has a phrase for each view, empty if it shows nothing.

    Without `figures` there are no metres or degrees, as in the paper's responses.
    """
    rise_m, distance_m = end.z_m - start.z_m, math.dist(start[:2], end[:2])
    first_deg, last_deg = _turns_deg(start, end)
    height = f" {_metres(abs(rise_m))}" if figures else ""
    steps = [f"Climb{height}."] if rise_m >= _LEAST_MOVE_M else []
    steps += _turn(first_deg, figures)
    if distance_m >= _LEAST_MOVE_M:
        length = f" for {_metres(distance_m)} in all" if figures else ""
        behind = f", starting over {seen[0]}" if len(seen) > 1 and seen[0] else ""
        steps.append(f"Go straight{length}{behind}.")
        steps += [f"Keep straight on, past {phrase}." for phrase in seen[1:-1] if phrase]
    steps += _turn(last_deg, figures)
    steps += [f"Descend{height}."] if rise_m <= -_LEAST_MOVE_M else []
    return [*steps, f"Hover at the destination{f', with {seen[-1]} in view' if seen[-1] else ''}."]


def moves_in(steps: Sequence[str]) -> list[str]:
    """`climb`, `descend`, `left`, `right` and `straight`, as steps say them."""
    pattern = r"\b(climb|descend|left|right|(?<=go )straight)\b"
    return re.findall(pattern, " ".join(steps).lower())


def _turn(angle_deg: float, figures: bool) -> list[str]:
    size_deg, side = abs(angle_deg), "right" if angle_deg > 0 else "left"
    if size_deg < (_LEAST_TURN_DEG if figures else _LEAST_SEEN_TURN_DEG):
        return []
    manner = "slightly " if size_deg < _SLIGHT_DEG else "sharply " if size_deg > _SHARP_DEG else ""
    amount = f" by {counted(round(size_deg), 'degree')}" if figures else ""
    return [f"Turn {manner}{side}{amount}."]


def _metres(length_m: float) -> str:
    return f"{round(length_m, 1 if length_m < 10 else 0):.10g} m"
