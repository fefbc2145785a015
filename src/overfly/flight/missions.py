"""Mission files for ground stations, and the same flight for maps. The extension chooses."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from overfly.core.errors import InputError
from overfly.core.files import atomic_path, format_suffix
from overfly.core.pose import Waypoint
from overfly.flight import maps
from overfly.flight.plan import FlightPlan

# MAVLink's commands and frames.
_WAYPOINT, _RETURN_TO_LAUNCH, _TAKE_OFF = 16, 20, 22
_ABOVE_SEA, _NO_POSITION, _ABOVE_HOME = 0, 2, 3
_GENERIC_AUTOPILOT, _QUADROTOR = 0, 2
# An autopilot that need not stop at a waypoint cuts the corner, and so leaves the checked legs.
_PAUSE_S, _HOVER_S = 1, 20


class Item(NamedTuple):
    """One MAVLink mission item."""

    command: int
    frame: int
    params: list[float]


def check_format(path: Path) -> str:
    """The extension that chooses a flight file's format."""
    choices = ".plan (QGroundControl), .waypoints (QGC WPL 110), .geojson or .kml"
    return format_suffix(path, _FORMATS, choices)


def write(path: str | Path, plan: FlightPlan) -> None:
    """Write a flight atomically."""
    suffix = check_format(Path(path))
    if plan.airspace.frame is None:
        raise InputError(
            f"{plan.scene.name} has no place on Earth, so there is no mission file to write. "
            "Give a georeferenced image, or a drone photo with its GPS and gimbal tags."
        )
    with atomic_path(Path(path)) as scratch:
        _FORMATS[suffix](scratch, plan)


def items(plan: FlightPlan) -> list[Item]:
    """Take off, fly out, hover, fly home, and only then return to launch."""
    pauses_s = [_PAUSE_S] * (len(plan.waypoints) - 1) + [_HOVER_S] + [_PAUSE_S] * len(plan.way_home)
    points = zip([*plan.waypoints, *plan.way_home], pauses_s, strict=True)
    return [
        _positioned(_TAKE_OFF, plan.waypoints[0], 0),
        *(_positioned(_WAYPOINT, point, pause_s) for point, pause_s in points),
        Item(_RETURN_TO_LAUNCH, _NO_POSITION, [0] * 7),
    ]


def _positioned(command: int, point: Waypoint, pause_s: float) -> Item:
    assert point.lonlat is not None
    # ArduPilot reads an altitude of exactly 0 as "stay at the present one".
    altitude_m = point.altitude_m or 0.01
    return Item(
        command, _ABOVE_HOME, [pause_s, 0, 0, point.yaw_deg, *point.lonlat[::-1], altitude_m]
    )


def _home(plan: FlightPlan) -> list[float]:
    """The aircraft replaces this when it arms. With no surface model the elevation is 0."""
    return [*items(plan)[0].params[4:6], round(plan.airspace.take_off_m[0], 1)]


def _write_qgc(path: Path, plan: FlightPlan) -> None:
    mission = {
        "version": 2,
        "firmwareType": _GENERIC_AUTOPILOT,
        "vehicleType": _QUADROTOR,
        "cruiseSpeed": 15,
        "hoverSpeed": 5,
        "globalPlanAltitudeMode": 1,
        "plannedHomePosition": _home(plan),
        "items": [_qgc_item(number, item) for number, item in enumerate(items(plan), 1)],
    }
    document = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "Overfly",
        "mission": mission,
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
    }
    path.write_text(json.dumps(document, indent=2, allow_nan=False) + "\n")


def _qgc_item(number: int, item: Item) -> dict[str, Any]:
    entry = {"type": "SimpleItem", "doJumpId": number, "autoContinue": True, **item._asdict()}
    if item.frame == _ABOVE_HOME:
        entry |= {"Altitude": item.params[6], "AltitudeMode": 1, "AMSLAltAboveTerrain": None}
    return entry


def _write_wpl(path: Path, plan: FlightPlan) -> None:
    """Row 0 is the home position, and is not flown."""
    home = Item(_WAYPOINT, _ABOVE_SEA, [0, 0, 0, 0, *_home(plan)])
    rows = (
        [index, int(index == 0), item.frame, item.command, *(f"{p:.8f}" for p in item.params), 1]
        for index, item in enumerate([home, *items(plan)])
    )
    path.write_text("QGC WPL 110\n" + "".join("\t".join(map(str, row)) + "\n" for row in rows))


_FORMATS: dict[str, Callable[[Path, FlightPlan], None]] = {
    ".plan": _write_qgc,
    ".waypoints": _write_wpl,
    ".wpl": _write_wpl,
    ".txt": _write_wpl,
    ".geojson": maps.write_geojson,
    ".kml": maps.write_kml,
}
