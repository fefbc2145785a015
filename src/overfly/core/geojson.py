"""RFC 7946 geometry: longitude first, rings anticlockwise, cut at the antimeridian."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

# About a millimetre, which drone imagery needs.
DECIMALS = 8

Geometry = dict[str, Any]


def feature(geometry: Geometry | None, properties: dict[str, Any]) -> dict[str, Any]:
    """A feature. One with no place has no geometry."""
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def polygon(corners_lonlat: Sequence[Sequence[float]]) -> Geometry | None:
    """The shape through a box's corners, or None if one of them has no place."""
    if not all(math.isfinite(lon + lat) for lon, lat in corners_lonlat):
        return None
    ring = [[(lon + 180) % 360 - 180, lat] for lon, lat in corners_lonlat]
    longitudes = [lon for lon, _ in ring]
    if max(longitudes) - min(longitudes) <= 180:
        return {"type": "Polygon", "coordinates": [_close(ring)]}
    ring = [[lon % 360, lat] for lon, lat in ring]
    halves = [_clip(ring, -1), [[lon - 360, lat] for lon, lat in _clip(ring, 1)]]
    return {"type": "MultiPolygon", "coordinates": [[_close(h)] for h in halves if len(h) > 2]}


def _close(ring: list[list[float]]) -> list[list[float]]:
    x, y = ring[0]
    pairs = pairwise(ring)
    area = sum((x1 - x) * (y2 - y) - (x2 - x) * (y1 - y) for (x1, y1), (x2, y2) in pairs)
    ring = [*ring, ring[0]] if area >= 0 else [ring[0], *ring[::-1]]
    return [[round(lon, DECIMALS), round(lat, DECIMALS)] for lon, lat in ring]


def _clip(ring: list[list[float]], side: int) -> list[list[float]]:
    """The part of a convex ring west (-1) or east (1) of longitude 180."""
    part = []
    for (x1, y1), (x2, y2) in zip(ring, [*ring[1:], ring[0]], strict=True):
        if (x1 - 180) * side >= 0:
            part.append([x1, y1])
        if (x1 - 180) * (x2 - 180) < 0:
            part.append([180.0, y1 + (y2 - y1) * (180 - x1) / (x2 - x1)])
    return part
