"""What Overfly sees in a file, before any model looks at it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from overfly.core.modality import MODALITY_NAMES, Modality
from overfly.core.words import with_article
from overfly.imagery.scene import Scene

LonLat = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Info:
    """One line of `overfly info --json`. What the file does not give is None."""

    image: str
    format: str
    dtype: str
    width_px: int
    height_px: int
    band_count: int
    bands: list[int]
    bands_used: str
    modality: Modality | None
    modality_reason: str | None
    resolution_m: float | None
    place: str | None
    crs: str | None
    centre_lonlat: LonLat | None
    # Clockwise from the top left; None for a corner in the sky or off the Earth.
    corners_lonlat: list[LonLat | None] | None
    nodata: str
    stretch: str
    declined: str | None

    @property
    def summary(self) -> str:
        """The main facts, as a reply in a conversation."""
        kind = with_article(f"{MODALITY_NAMES[self.modality]} image" if self.modality else "image")
        scale = f" at {_metres(self.resolution_m)} per pixel" if self.resolution_m else ""
        where = "It has no place on the map." if self.place is None else ""
        if self.centre_lonlat:
            where = f"Its centre is at {_degrees(self.centre_lonlat)}."
        return f"{self.image} is {kind} of {self._size}{scale}. {where}".strip()

    def to_json(self) -> dict[str, Any]:
        """The fields, with `declined` only if there is a reason."""
        return {key: value for key, value in asdict(self).items() if value or key != "declined"}

    def __str__(self) -> str:
        named = self.modality and MODALITY_NAMES[self.modality]
        no_place = "none (no CRS, control points, RPCs or camera pose); results are in pixels"
        rows = {
            "Image": self.image,
            "Size": f"{self._size}, {self.dtype}, {self.format}",
            "Bands": self.bands_used,
            "Modality": f"{self.modality} ({named}), {self.modality_reason}"
            if named
            else "unknown",
            "Resolution": f"{_metres(self.resolution_m)} per pixel"
            if self.resolution_m
            else "unknown",
            "Place": f"{self.place}, in {self.crs}" if self.place else no_place,
            "Centre": self.centre_lonlat and _degrees(self.centre_lonlat),
            "Nodata": self.nodata,
            "Stretch": self.stretch,
            "Declined": self.declined,
        }
        return "\n".join(f"{title:<11} {text}" for title, text in rows.items() if text)

    @property
    def _size(self) -> str:
        return f"{self.width_px} x {self.height_px} px"


def info(scene: Scene) -> Info:
    """Describe a scene."""
    place, sure = scene.place, scene.recognition.sure
    points: list[LonLat | None] = []
    if place:
        fractions = np.array([(0.5, 0.5), (0, 0), (1, 0), (1, 1), (0, 1)])
        lonlat = place.to_lonlat(fractions * scene.size_px).round(8).tolist()
        points = [None if np.isnan(lon) else (lon, lat) for lon, lat in lonlat]
    return Info(
        image=scene.name,
        format=scene.header.format,
        dtype=scene.header.dtype.name,
        width_px=scene.width_px,
        height_px=scene.height_px,
        band_count=len(scene.header.colours),
        bands=list(scene.bands.indexes),
        bands_used=scene.bands.describe(scene.header),
        modality=scene.modality if sure else None,
        modality_reason=scene.recognition.reason if sure else None,
        resolution_m=scene.resolution_m and float(f"{scene.resolution_m:.5g}"),
        place=place.kind if place else None,
        crs=place.crs_name if place else None,
        centre_lonlat=points[0] if place else None,
        corners_lonlat=points[1:] or None,
        nodata=str(scene.nodata),
        stretch=str(scene.rendering),
        declined=scene.declined,
    )


def _metres(length_m: float) -> str:
    return f"{length_m:.3g} m" if length_m < 100 else f"{length_m:,.0f} m"


def _degrees(lonlat: LonLat) -> str:
    lon, lat = lonlat
    return f"{abs(lat):.5f} {'NS'[lat < 0]}, {abs(lon):.5f} {'EW'[lon < 0]}"
