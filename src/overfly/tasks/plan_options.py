"""What a pilot gives beside the image and the instruction."""

import math
from dataclasses import dataclass
from pathlib import Path

from overfly.core.errors import InputError
from overfly.flight.landmarks import Landmarks, Pair, Zones, lonlat_of
from overfly.flight.limits import Limits, check_metres


@dataclass(frozen=True, kw_only=True)
class FlightOptions:
    """The keyword arguments of `plan`. Heights are metres above take-off."""

    # Latitude and longitude, or else a pixel. Either may lie outside the image.
    start: Pair | None = None
    start_px: Pair | None = None
    landmarks: Landmarks = ()
    avoid: Zones = ()
    dsm: str | Path | None = None
    altitude_m: float | None = None
    ceiling_m: float = Limits.ceiling_m
    hover_m: float = Limits.hover_m
    range_m: float = Limits.range_m

    def __post_init__(self) -> None:
        if self.start is not None and self.start_px is not None:
            raise InputError("Give the start once: as --start LAT,LON or as --start-px X,Y.")
        for given in (self.start, self.start_px):
            if given is not None and (len(given) != 2 or not all(map(math.isfinite, given))):
                raise InputError(f"The start must be two numbers, not {given}.")
        if self.altitude_m is not None:
            check_metres("altitude", self.altitude_m)

    @property
    def limits(self) -> Limits:
        """The ceiling, hover and range."""
        return Limits(self.ceiling_m, self.hover_m, self.range_m)

    @property
    def start_lonlat(self) -> Pair | None:
        """The start, longitude first, if it was given in degrees."""
        return None if self.start is None else lonlat_of(self.start, "The start")

    def check_no_place_needed(self, image: str) -> None:
        """Refuse what an image with no place cannot use: ignoring a zone would be unsafe."""
        given = {
            "--start": self.start is not None,
            "--landmark": self.landmarks,
            "--avoid": self.avoid,
            "--dsm": self.dsm,
        }
        for option in filter(given.get, given):
            remedy = "Give --start-px X,Y" if option == "--start" else "Leave it out"
            raise InputError(
                f"{image} has no place on Earth, so {option} cannot be used. "
                f"{remedy}, or use a georeferenced image."
            )
