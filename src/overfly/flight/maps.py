"""A flight as GeoJSON and KML, to be looked at and not flown."""

import json
from pathlib import Path

from overfly.core.geojson import Geometry, feature
from overfly.core.pose import Waypoint
from overfly.exports.kml import write_document, xml_text
from overfly.flight.plan import FlightPlan


def write_geojson(path: Path, plan: FlightPlan) -> None:
    """The route, then each waypoint. Altitudes are attributes, as they are above take-off."""
    route = {"name": f"Flight to {plan.stops[-1][0]}", **plan.to_json()}
    features = [feature(_line([_lonlat(point) for point in plan.waypoints]), route)]
    for number, (way, point) in enumerate(_both_ways(plan), 1):
        row = {"waypoint": number, "way": way, "altitude_m": point.altitude_m}
        shape = {"type": "Point", "coordinates": _lonlat(point)}
        features.append(feature(shape, row | {"yaw_deg": point.yaw_deg}))
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def write_kml(path: Path, plan: FlightPlan) -> None:
    """The route in three dimensions. With no surface model, the ground is taken to be flat."""
    mode = "absolute" if plan.airspace.surface else "relativeToGround"

    def placemark(name: str, kind: str, points: list[Waypoint]) -> str:
        triples = (
            "{:.8f},{:.8f},{:.1f}".format(*_lonlat(p), p.altitude_m + plan.airspace.take_off_m[0])
            for p in points
        )
        return (
            f"<Placemark><name>{xml_text(name)}</name><{kind}><extrude>1</extrude><altitudeMode>"
            f"{mode}</altitudeMode><coordinates>{' '.join(triples)}</coordinates></{kind}>"
            "</Placemark>\n"
        )

    route = [*plan.waypoints, *plan.way_home] if plan.way_home else plan.waypoints * 2
    marks = [placemark(f"Flight to {plan.stops[-1][0]}", "LineString", route)]
    for number, point in enumerate(plan.waypoints, 1):
        marks.append(placemark(f"{number}: {point.altitude_m:g} m", "Point", [point]))
    write_document(path, marks)


def _both_ways(plan: FlightPlan) -> list[tuple[str, Waypoint]]:
    return [("out", point) for point in plan.waypoints] + [("home", p) for p in plan.way_home]


def _lonlat(point: Waypoint) -> list[float]:
    return list(point.lonlat or ())


def _line(points: list[list[float]]) -> Geometry:
    """A line, cut where it crosses the antimeridian."""
    parts = [[points[0]]]
    for lon, lat in points[1:] or points:
        last_lon, last_lat = parts[-1][-1]
        if abs(lon - last_lon) > 180:
            seam = 180.0 if last_lon > 0 else -180.0
            share = (seam - last_lon) / ((lon + 2 * seam - last_lon) or 1)
            seam_lat = last_lat + share * (lat - last_lat)
            parts[-1].append([seam, seam_lat])
            parts.append([[-seam, seam_lat]])
        parts[-1].append([lon, lat])
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": parts[0]}
    return {"type": "MultiLineString", "coordinates": parts}
