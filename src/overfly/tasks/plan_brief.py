"""What a pilot asks for, read and checked before any model runs."""

import re
from functools import cached_property

import numpy as np

from overfly.core.arrays import Floats
from overfly.core.errors import InputError
from overfly.core.place import Place
from overfly.dialect.flights import read_paper_prompt, scale_of
from overfly.dialect.tokens import NAVIGATION
from overfly.flight.airspace import Airspace
from overfly.flight.chart import Chart
from overfly.flight.landmarks import read_landmarks, read_zones
from overfly.flight.limits import CRUISE_M, Refusal
from overfly.flight.local import LocalFrame
from overfly.imagery.scene import Scene
from overfly.tasks.plan_options import FlightOptions
from overfly.tasks.plan_targets import mentioned
from overfly.tasks.query import Length
from overfly.tasks.routing import normalise

# Nearer to a pole, east and north turn too fast along a flight.
_MOST_LATITUDE_DEG = 85
_SAME_PLACE_DEG = 2e-6
_KEEP_OUT = re.compile(
    r"(,\s*|\b(and|but|while)\s+)*\b(avoid\w*|(keep|stay|steer)\w* (well )?(out|clear|away)|"
    r"(not|don't|never|without) (fly|overfl|cross|pass|go|enter|over|via|through)\w*)\b[^,;.]*",
    re.IGNORECASE,
)


class Brief:
    """`scene` is the one image, or None for a sortie. Close it to let go of the surface model."""

    def __init__(self, instruction: str, options: FlightOptions, scene: Scene | None) -> None:
        if scene and scene.place is None:
            options.check_no_place_needed(scene.name)
        if scene is None and options.start_px is not None:
            raise InputError("A pixel is no start for several images. Give --start LAT,LON.")
        if not any(map(str.isalnum, normalise(instruction)[0])):
            raise InputError(
                "The instruction has no words. Say where to fly, such as: to the ship."
            )
        self.options, self.limits = options, options.limits
        self.instruction = instruction.replace(NAVIGATION, " ")
        self._start_lonlat, self._start_px = options.start_lonlat, options.start_px
        self._typed_px: list[tuple[str, Floats]] = []
        if scene and (typed := read_paper_prompt(instruction)):
            scale = scale_of(scene.size_px)
            self.instruction = typed.description
            self._typed_px = [(name, at[:2] / scale) for name, at in typed.landmarks]
            self._start_px = self._start_px or tuple(typed.start[:2] / scale)
        self.known = read_landmarks(options.landmarks)
        self._named = [entry for entry in self.known if mentioned(entry[0], self.instruction)]
        self._zones = read_zones(options.avoid)
        self._surface = None
        if options.dsm is not None:
            from overfly.flight.surface import Surface

            self._surface = Surface(options.dsm)

    def without_keep_outs(self) -> tuple[str, list[str]]:
        """The instruction less any clause about where not to fly, and a note on each such clause.

        This does not rest on the model: a place to avoid must never be taken for one to pass.
        """
        clauses = [match[0].strip(" ,") for match in _KEEP_OUT.finditer(self.instruction)]
        for clause in clauses:
            if not self._zones or any(mentioned(name, clause) for name in self.landmark_names):
                raise Refusal(
                    f"I cannot apply {clause!r}. Draw what to keep out of, give it with --avoid, "
                    "and leave out those words."
                )
        notes = [f"I took {clause!r} to mean the zones in --avoid." for clause in clauses]
        return _KEEP_OUT.sub("", self.instruction), notes

    @property
    def landmark_names(self) -> list[str]:
        """Those that the instruction mentions."""
        return [name for name, _ in (*self._named, *self._typed_px)]

    def landmarks_px(self, place: Place | None) -> Floats:
        """Where they lie in an image."""
        named_px = place.to_px(self._named_lonlat) if place and self._named else np.empty((0, 2))
        return np.reshape([*named_px, *(at for _, at in self._typed_px)], (-1, 2))

    def start_px(self, place: Place | None) -> Floats | None:
        """The start, unless it is left to the instruction."""
        if place and self._start_lonlat:
            return place.to_px(np.array([self._start_lonlat]))[0]
        return None if self._start_px is None else np.array(self._start_px, float)

    def fits(self, place: Place) -> bool:
        """Whether the start and landmarks have pixels: behind an oblique camera they have none."""
        lonlat = np.vstack([self._named_lonlat, np.reshape(self._start_lonlat or [], (-1, 2))])
        if self._start_px is not None or not len(lonlat):
            return True
        return bool((abs(place.to_lonlat(place.to_px(lonlat)) - lonlat) < _SAME_PLACE_DEG).all())

    def cruise_m(self, asked: Length | None = None) -> float:
        """The option, else the height in the instruction, else the default within the limits."""
        if self.options.altitude_m is not None:
            return self.options.altitude_m
        if asked is None:
            return min(max(CRUISE_M, self.limits.hover_m), self.limits.ceiling_m)
        if asked.metres is None:
            raise Refusal(f"{asked} is no height. Give it in metres or feet.")
        return round(asked.metres, 1)

    def chart(self, size_px: tuple[float, float], place: Place | None, start_px: Floats) -> Chart:
        """An image in metres from take-off."""
        if place is None:
            return Chart(size_px, start_px=(start_px[0], start_px[1]))
        lon, lat = self._start_lonlat or place.to_lonlat(start_px[None])[0].tolist()
        if not np.isfinite(lat):
            raise Refusal("the start has no place on the ground. Give it as --start LAT,LON.")
        if abs(lat) > _MOST_LATITUDE_DEG:
            raise Refusal(
                f"flights are planned only up to {_MOST_LATITUDE_DEG} degrees of latitude."
            )
        return Chart(size_px, place, LocalFrame((lon, lat)))

    def airspace(self, chart: Chart) -> Airspace:
        """The checks, around a chart's start."""
        return Airspace(self.limits, chart.frame, self._zones, self._surface)

    def close(self) -> None:
        """Let go of the surface model."""
        if self._surface:
            self._surface.close()

    @cached_property
    def _named_lonlat(self) -> Floats:
        return np.reshape([lonlat for _, lonlat in self._named], (-1, 2))
