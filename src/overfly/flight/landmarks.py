"""Named places and zones to avoid, as pilots bring them."""

import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import shapely

from overfly.core.errors import InputError
from overfly.imagery.vectors import Shape, read_shapes

_NAME_FIELDS = ("name", "title", "label", "landmark")
_NUMBER = r"\s*([-+]?\d+(?:\.\d*)?)\s*"
_TYPED = re.compile(rf"(.*\S)\s*[=:]{_NUMBER},{_NUMBER}")

Pair = tuple[float, float]
# Names with their latitude and longitude; or files, and texts such as `pier 7=51.95,4.14`.
Landmarks = Mapping[str, Pair] | Iterable[str | Path] | str | Path
Zones = Iterable[str | Path | shapely.Geometry] | str | Path


def lonlat_of(latlon: Pair, what: str) -> Pair:
    """Check a position as people write it, latitude first."""
    lat, lon = latlon
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise InputError(f"{what} is not on Earth: {lat:g},{lon:g}. Give latitude, then longitude.")
    return (lon + 180) % 360 - 180 if abs(lon) > 180 else lon, lat


def read_landmarks(sources: Landmarks) -> list[tuple[str, Pair]]:
    """Each landmark's name, and its longitude and latitude."""
    if isinstance(sources, Mapping):
        return [(name, lonlat_of(at, f"The landmark {name!r}")) for name, at in sources.items()]
    found = []
    for source in [sources] if isinstance(sources, str | Path) else sources:
        if not Path(source).exists() and (typed := _TYPED.fullmatch(str(source))):
            found += read_landmarks({typed[1].strip(): (float(typed[2]), float(typed[3]))})
        elif not Path(source).exists():
            raise InputError(f"The landmark {str(source)!r} is neither a file nor NAME=LAT,LON.")
        else:
            found += _read_named(Path(source))
    return found


def read_zones(sources: Zones) -> list[shapely.Geometry]:
    """Every shape in longitude and latitude: a mast may be a point, and a cable a line."""
    shapes = []
    for source in [sources] if isinstance(sources, str | Path) else sources:
        shapes += [source] if isinstance(source, shapely.Geometry) else _read_whole(source)
    parts = shapely.get_parts(shapely.get_parts(np.array(shapes, object)))
    return [zone for part in parts for zone in _filled(part)]


def _read_whole(path: str | Path) -> list[shapely.Geometry]:
    """GDAL passes over a shape that it cannot read, and a flight would then cross that zone."""
    import pyogrio

    shapes = [shape.geometry for shape in read_shapes(path)]
    with warnings.catch_warnings(action="ignore"):
        layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
        count = sum(
            pyogrio.read_info(path, layer, force_feature_count=True)["features"] for layer in layers
        )
    if not shapes or len(shapes) < count:
        raise InputError(
            f"Only {len(shapes):,} of the {count:,} features in {path} have a readable shape. "
            "Draw each zone to avoid, and delete the features that have none."
        )
    return shapes


def _filled(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """A ring drawn round an area means the area. So do both loops of one that crosses itself."""
    if shape.geom_type == "Polygon" and not shape.is_valid:
        return [shapely.make_valid(shape, method="structure"), shape.boundary]
    if shape.geom_type in ("LineString", "LinearRing") and shape.is_closed:
        return [shape, *shapely.polygonize([shapely.node(shape)]).geoms]
    return [shape]


def _read_named(path: Path) -> list[tuple[str, Pair]]:
    named = [(name, shape.geometry) for shape in read_shapes(path) if (name := _name_of(shape))]
    if not named:
        raise InputError(f"No shape in {path} has a name. Give each a `name` attribute.")
    return [(name, _middle(geometry)) for name, geometry in named]


def _name_of(shape: Shape) -> str:
    fields = {key.strip().lower(): value for key, value in shape.attributes.items()}
    names = (str(fields[key]) for key in _NAME_FIELDS if fields.get(key) is not None)
    printable = ("".join(c if c.isprintable() else " " for c in name).strip() for name in names)
    return next(filter(None, printable), "")


def _middle(geometry: shapely.Geometry) -> Pair:
    """The centre, or for a bent shape a point that is on it."""
    centre = geometry.centroid
    point = centre if geometry.intersects(centre) else geometry.representative_point()
    return point.x, point.y
