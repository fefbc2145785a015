"""Tracks over the ground: (n, 2) metres, joined by straight legs."""

import heapq
from itertools import pairwise

import numpy as np
import shapely

from overfly.core.arrays import Floats
from overfly.core.pose import bearing_deg

# Turning points stand this far outside a zone, so that legs between them miss it.
_STAND_OFF_M = 2.0


def distances_m(track_m: Floats) -> Floats:
    """How far along a track each of its points lies. Points may have a height too."""
    return np.concatenate([[0], np.linalg.norm(np.diff(track_m, axis=0), axis=1).cumsum()])


def points_at(track_m: Floats, along_m: Floats) -> Floats:
    """The points at given distances along a track."""
    known_m = distances_m(track_m)
    return np.column_stack([np.interp(along_m, known_m, column) for column in track_m.T])


def resample(track_m: Floats, count: int) -> Floats:
    """Evenly spaced points after the first, ending on the last."""
    return points_at(track_m, np.linspace(0, distances_m(track_m)[-1], count + 1)[1:])


def headings_deg(track_m: Floats) -> Floats:
    """The heading on leaving each point. It is kept through climbs, descents and the end."""
    legs = np.diff(track_m[:, :2], axis=0)
    moving = np.flatnonzero(np.hypot(*legs.T) > 1e-6)
    if not len(moving):
        return np.zeros(len(track_m))
    latest = np.searchsorted(moving, np.arange(len(track_m)), side="right") - 1
    return bearing_deg(legs[moving[latest.clip(0)]])


def crosses(track_m: Floats, zones: shapely.Geometry) -> bool:
    """Whether a track touches any zone."""
    return bool(zones.intersects(shapely.LineString(track_m)))


def detour(start_m: Floats, goal_m: Floats, zones: shapely.Geometry) -> Floats | None:
    """The shortest track that touches no zone, or None where there is none."""
    parts = shapely.get_parts(zones)
    in_the_way = np.zeros(len(parts), bool)
    track_m: Floats | None = np.array([start_m, goal_m], float)
    # Most zones of a large file never matter: take in only those that a track has met.
    while track_m is not None:
        met = shapely.intersects(parts, shapely.LineString(track_m))
        if not (met & ~in_the_way).any():
            break
        in_the_way |= met
        track_m = _search(start_m, goal_m, shapely.MultiPolygon(list(parts[in_the_way])))
    return track_m


def _search(start_m: Floats, goal_m: Floats, zones: shapely.Geometry) -> Floats | None:
    """A* over the zones' corners, any two of which are joined if they see each other."""
    shapely.prepare(zones)
    corners, sides = _corners(zones)
    nodes = np.vstack([start_m, goal_m, corners])
    sides = np.concatenate([np.zeros((2, 2, 2)), sides])
    to_goal_m = np.hypot(*(nodes - goal_m).T)
    best_m, before = np.full(len(nodes), np.inf), np.zeros(len(nodes), int)
    best_m[0], queue = 0, [(to_goal_m[0], 0)]
    while queue:
        estimate_m, node = heapq.heappop(queue)
        if node == 1:
            path = [1]
            while path[-1]:
                path.append(before[path[-1]])
            return nodes[path[::-1]]
        if estimate_m > best_m[node] + to_goal_m[node]:
            continue
        offsets = nodes - nodes[node]
        through_m = best_m[node] + np.hypot(*offsets.T)
        # A shortest track only grazes corners. The start is let off: it may be inside an outline.
        grazes = _cross(offsets[:, None], sides).prod(axis=1) >= (-1e-6 if node else -np.inf)
        better = np.flatnonzero(grazes & (through_m < best_m - 1e-6))
        legs = np.stack(np.broadcast_arrays(nodes[node], nodes[better]), axis=1)
        for seen in better[~shapely.intersects(zones, shapely.linestrings(legs))]:
            best_m[seen], before[seen] = through_m[seen], node
            heapq.heappush(queue, (best_m[seen] + to_goal_m[seen], seen))
    return None


def _corners(zones: shapely.Geometry) -> tuple[Floats, Floats]:
    """The (n, 2) corners that jut out from the zones, and the (n, 2, 2) sides that leave each."""
    outline = zones.buffer(_STAND_OFF_M, join_style="mitre").simplify(_STAND_OFF_M / 2)
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(outline)))
    points = [shapely.get_coordinates(ring)[:-1] for ring in rings]
    sides = np.vstack([np.stack([np.roll(p, 1, 0) - p, np.roll(p, -1, 0) - p], 1) for p in points])
    jutting = _cross(sides[:, 1], sides[:, 0]) > 0
    return np.vstack(points)[jutting], sides[jutting]


def _cross(a: Floats, b: Floats) -> Floats:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def sections(stops_m: Floats, zones: shapely.Geometry) -> list[Floats] | None:
    """The detour from each stop to the next, or None if one is cut off."""
    found = [detour(start, goal, zones) for start, goal in pairwise(stops_m)]
    reached = [track for track in found if track is not None]
    return reached if len(reached) == len(found) else None


def joined(tracks_m: list[Floats]) -> Floats:
    """One track from several, each of which starts where the last ended."""
    return np.vstack([tracks_m[0], *(track[1:] for track in tracks_m[1:])])
