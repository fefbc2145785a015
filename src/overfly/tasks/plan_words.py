"""A plan in the paper's four steps, then what was and was not checked."""

from collections.abc import Sequence

import numpy as np

from overfly.core.detections import Detections
from overfly.core.pose import Waypoint
from overfly.core.words import listed, tally
from overfly.flight.limits import CLEARANCE_M, CORRIDOR_M
from overfly.flight.plan import FlightPlan
from overfly.tasks.plan_targets import Spot, position
from overfly.tasks.selection import Inventory

_AROUND, _AROUND_LENGTHS = 30, 3
_MOST_WAYPOINTS = 24


def four_steps(
    plan: FlightPlan, target: Spot, landmarks: Sequence[Spot], inventory: Inventory
) -> list[str]:
    """One line each, and then the waypoints."""
    place, box = inventory.ground.place, plan.target
    places = [f"{spot.name} at {position(spot.row.centres_px[0], place)}" for spot in landmarks]
    found = ""
    if len(box):
        found = f", in {plan.scene.name}, with a score of {box.scores[0]:.2f}"
        error_m = box.uncertainty_m[0]
        found += f"; it may be {error_m:.0f} m off" if np.isfinite(error_m) else ""
    return [
        f"Step 1: Target: {target.name}. Landmarks: "
        f"{listed(spot.name for spot in landmarks) or 'none'}. "
        f"Surroundings: {_surroundings(target.row, inventory) or 'nothing found'}.",
        f"Step 2: Landmark positions: {'; '.join(places) or 'none'}.",
        f"Step 3: Target position: {position(target.row.centres_px[0], place)}{found}.",
        f"Step 4: Trajectory: {trajectory(plan)}",
    ]


def trajectory(plan: FlightPlan) -> str:
    """The way out in a sentence, then its waypoints."""
    points, unit = plan.waypoints, "m" if plan.airspace.frame else "px"
    lines = [
        f"climb to {points[0].altitude_m:g} m, fly {plan.length_m:,.0f} {unit}, hover at "
        f"{points[-1].altitude_m:g} m, and come home the same way. Heights are above take-off."
    ]
    lines += [_waypoint(number, point) for number, point in enumerate(points, 1)]
    if len(points) > _MOST_WAYPOINTS:
        lines[_MOST_WAYPOINTS - 1 : -1] = ["    ..."]
    return "\n".join(lines)


def checks(plan: FlightPlan) -> list[str]:
    """What a pilot must know before flying."""
    airspace, lines = plan.airspace, []
    if plan.path.mends:
        lines.append(f"Mended: {'; '.join(plan.path.mends)}.")
    if airspace.surface:
        lines.append(
            f"Every leg clears {airspace.surface.name} by {CLEARANCE_M:g} m, {CORRIDOR_M:g} m to "
            f"each side, and stays within {airspace.limits.ceiling_m:g} m of it."
        )
    else:
        lines.append(
            f"Obstacles were not checked: it cruises at {plan.waypoints[0].altitude_m:g} m, "
            "whatever stands there." + (" Give --dsm to check them." if airspace.frame else "")
        )
    if airspace.avoid_lonlat:
        near = "No zone to avoid is within range: check the file's coordinates."
        kept = f"Every leg keeps {CORRIDOR_M:g} m from the zones to avoid."
        lines.append(near if airspace.avoid_m.is_empty else kept)
    if airspace.surface or airspace.avoid_lonlat:
        lines.append("A failsafe return flies straight home, which was not checked.")
    if legs := plan.unseen_legs:
        runs = np.split(legs, np.flatnonzero(np.diff(legs) > 1) + 1)
        numbers = listed(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        names = f"leg {numbers} is" if len(legs) == 1 else f"legs {numbers} are"
        unit = "m" if airspace.frame else "px"
        length = f"{np.ceil(plan.unseen_m):,.0f} {unit}"
        lines.append(f"Unseen: {names} outside the imagery for {length}.")
    if airspace.frame is None:
        lines.append(
            "The image has no place on Earth, so the waypoints are pixels, north is taken as up, "
            "the range was not checked, and there is no mission file."
        )
    return lines


def _waypoint(number: int, point: Waypoint) -> str:
    if point.lonlat:
        where = f"{point.lonlat[1]:.6f},{point.lonlat[0]:.6f}"
    else:
        where = "pixel {:.0f},{:.0f}".format(*point.xy_px or ())
    return f"{number:5}  {where}  {point.altitude_m:5g} m  heading {round(point.yaw_deg) % 360:03}"


def _surroundings(target: Detections, inventory: Inventory) -> str:
    ground, objects = inventory.ground, inventory.objects
    reach = max(_AROUND, _AROUND_LENGTHS * ground.sides(target.xyxy_px)[0, 0])
    gaps = np.hypot(
        *(ground.east_north(objects.centres_px) - ground.east_north(target.centres_px)).T
    )
    near = tally(objects[(gaps > 0) & (gaps <= reach)].counts)
    return near and f"{near} within {ground.say(reach)}"
