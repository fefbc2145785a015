"""KML, with outlines that leave the imagery under them in view."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.sax.saxutils import escape

from overfly.core.geojson import Geometry
from overfly.exports.colours import colour_of
from overfly.exports.layer import Feature, Row, flatten


def write_kml(path: Path, features: Iterable[Feature]) -> None:
    """One placemark per feature."""
    write_document(path, (_placemark(shape, row) for shape, row in features))


def write_document(path: Path, placemarks: Iterable[str]) -> None:
    """A document named after its file."""
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<kml xmlns="http://www.opengis.net/kml/2.2"><Document>')
        file.write(f"<name>{xml_text(path.stem)}</name>\n")
        file.writelines(placemarks)
        file.write("</Document></kml>\n")


def _placemark(shape: Geometry | None, row: Row) -> str:
    red, green, blue = re.findall(r"\w\w", colour_of(row["label"], row.get("inland", False)))
    style = (
        f"<LineStyle><color>ff{blue}{green}{red}</color><width>2</width></LineStyle>"
        "<PolyStyle><fill>0</fill></PolyStyle>"
    )
    data = "".join(
        f'<Data name="{name}"><value>{xml_text(value)}</value></Data>'
        for name, value in flatten(row).items()
    )
    return (
        f"<Placemark><name>{xml_text(row['label'])} {row['score']:.2f}</name><Style>{style}</Style>"
        f"<ExtendedData>{data}</ExtendedData>{_geometry(shape) if shape else ''}</Placemark>\n"
    )


def _geometry(shape: Geometry) -> str:
    if shape["type"] == "Point":
        return f"<Point>{_coordinates([shape['coordinates']])}</Point>"
    if shape["type"] == "Polygon":
        return _polygon(shape["coordinates"])
    return f"<MultiGeometry>{''.join(map(_polygon, shape['coordinates']))}</MultiGeometry>"


def _polygon(rings: list[list[list[float]]]) -> str:
    ring = f"<LinearRing>{_coordinates(rings[0])}</LinearRing>"
    return f"<Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon>"


def _coordinates(lonlat: list[list[float]]) -> str:
    return f"<coordinates>{' '.join(f'{lon:.8f},{lat:.8f}' for lon, lat in lonlat)}</coordinates>"


def xml_text(value: object) -> str:
    """XML has no way to write a control character."""
    return escape(re.sub(r"[\x00-\x1f]", " ", str(value)))
