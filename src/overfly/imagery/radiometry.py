"""One stretch per scene, from sensor values to the 8 bits that the models were trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from overfly.core.arrays import Floats, Pixels
from overfly.core.modality import Modality
from overfly.imagery.raster import Values

Curve = Literal["linear", "logistic", "logistic-db"]

# Where a SAR scene's median and 99.5th percentile land, as logits of brightness.
_SAR_LOGITS = (-1.7, 1.0)
# Optical values are lifted until their median is this bright, as in a picture made for the eye.
_OPTICAL_MEDIAN, _LEAST_GAMMA = 0.35, 0.5
# What 8-bit levels are multiplied by when a picture is saved in a wider type.
_WIDENINGS = (1, 16, 256, 257, 1 / 255)


@dataclass(frozen=True)
class Stretch:
    """A monotone map from a scene's values to 0..255.

    SAR goes through a logistic curve over log values, pinned at two percentiles. Amplitude,
    power and dB differ there only by a gain and an offset, so all three give one picture.
    """

    curve: Curve
    low: float
    high: float
    floor: float = -np.inf
    gamma: float = 1.0

    @classmethod
    def fit(cls, sample: Values, modality: Modality, in_db: bool = False) -> Self:
        """Fit to a sample of a scene's valid, real values. `in_db` is for a file that says so."""
        if not sample.size or (sample.dtype == np.uint8 and modality != "sar"):
            return cls("linear", 0, 255)
        # Sorting is vectorised, and makes every percentile a look-up.
        values = np.sort(sample.astype(np.float32), axis=None)
        if modality == "sar":
            return cls._fit_sar(values, sample.dtype != np.uint8 and (in_db or _is_db(values)))
        values = values[np.isfinite(values)]
        if step := _widening(values):
            return cls("linear", 0, 255 * step)
        # Zeros at the foot of the range are fill or clipping, even where they form no collar.
        values = values[values > 0] if values[0] == 0 else values
        return cls._fit_thermal(values) if modality == "ir" else cls._fit_optical(values)

    @classmethod
    def _fit_sar(cls, values: Floats, in_db: bool) -> Self:
        # The least value stands for "no return", whatever floor the file gave to log(0).
        least = values[0] if in_db else max(values[0], np.float32(0))
        values = values[np.searchsorted(values, least, "right") :]
        if not values.size:
            return cls("linear", 0, 255)
        floor, low, high = _percentiles(values if in_db else np.log(values), 0.5, 50, 99.5)
        if high == floor:  # Two levels, as in a drawing or a mask: there is no clutter to pin.
            return cls("linear", float(max(least, values[0] - 1e6)), float(values[-1]))
        return cls("logistic-db" if in_db else "logistic", low, max(high, low + 1e-3), floor)

    @classmethod
    def _fit_thermal(cls, values: Floats) -> Self:
        """Targets are small and hot, so little is clipped."""
        low, high = _percentiles(values, 0.1, 99.99)
        return cls("linear", low, high) if high > low else cls._fit_flat(values)

    @classmethod
    def _fit_flat(cls, values: Floats) -> Self:
        """For a scene that is all but one value."""
        low, high = float(values[0]), float(values[-1])
        return cls("linear", low, high) if high > low else cls("linear", low - 1, low + 1)

    @classmethod
    def _fit_optical(cls, values: Floats) -> Self:
        dark, median, bright, brightest = _percentiles(values, 0.5, 50, 99.5, 99.99)
        # On open sea the brightest few pixels are the ships, and all the rest is ripple.
        high = max(bright, min((dark + brightest) / 2, dark + 8 * (bright - dark)))
        if high <= dark:
            return cls._fit_flat(values)
        low = max(dark - 0.03 * (high - dark), min(dark, 0))
        gamma = np.log(_OPTICAL_MEDIAN) / np.log(np.clip((median - low) / (high - low), 0.01, 0.9))
        return cls("linear", low, high, gamma=float(np.clip(gamma, _LEAST_GAMMA, 1)))

    @np.errstate(over="ignore", invalid="ignore")
    def __call__(self, values: Values) -> Pixels:
        """Stretch an array of any shape. NaN becomes black."""
        if values.dtype == np.uint8:
            return values if self._plain else self._bytes.take(values)
        if values.dtype == np.uint16:
            return self._words.take(values)
        return self._apply(values.astype(np.float32, copy=False))

    def __str__(self) -> str:
        if self.curve == "linear":
            gamma = "" if self.gamma == 1 else f", gamma {self.gamma:.2f}"
            return "none" if self._plain else f"{self.low:.6g} to {self.high:.6g}{gamma}"
        in_db = self.curve == "logistic-db"
        low, high = (self.low, self.high) if in_db else np.exp([self.low, self.high])
        scale = "decibels" if in_db else "the log of amplitude or power"
        return f"logistic over {scale}; median {low:.4g}, 99.5th percentile {high:.4g}"

    @property
    def _plain(self) -> bool:
        return self == Stretch("linear", 0, 255)

    @cached_property
    def _bytes(self) -> Pixels:
        return self._apply(np.arange(256, dtype=np.float32))

    @cached_property
    def _words(self) -> Pixels:
        return self._apply(np.arange(65536, dtype=np.float32))

    def _apply(self, values: Floats) -> Pixels:
        if self.curve == "logistic":
            values = np.log(np.maximum(values, np.float32(1e-30)))
        level = (np.maximum(values, self.floor) - self.low) / (self.high - self.low)
        if self.curve != "linear":
            dark, bright = _SAR_LOGITS
            level = 0.5 + 0.5 * np.tanh((dark + level * (bright - dark)) / 2)
        level = np.fmin(np.fmax(level, 0, out=level), 1, out=level)
        if self.gamma != 1:
            level **= self.gamma
        return (level * 255 + 0.5).astype(np.uint8)


def _percentiles(ordered: Floats, *percents: float) -> list[float]:
    """What `np.percentile` gives, for values that are already sorted."""
    positions = np.divide(percents, 100) * (len(ordered) - 1)
    below = positions.astype(int)
    lower, upper = ordered[below], ordered[np.minimum(below + 1, len(ordered) - 1)]
    return list(map(float, lower + (upper - lower) * (positions - below)))


def _is_db(ordered: Floats) -> bool:
    """Decibels go well below zero, or else lie in a range that no linear product has.

    Power with the noise subtracted is negative too, but only slightly.
    """
    if ordered[0] <= -3:
        return bool(ordered[-1] < 150 or ordered[len(ordered) // 4] < 0)
    above = ordered[np.searchsorted(ordered, ordered[0], "right") :]
    if not above.size or ordered[-1] >= 100 or above[len(above) // 2] <= 2:
        return False
    return not _whole(above)


def _widening(ordered: Floats) -> float | None:
    """The factor, if these are 8-bit levels in a wider type."""
    if not ordered.size or not ordered.any():
        return 1
    if ordered[0] >= 0:
        for step in _WIDENINGS:
            if 32 <= ordered[-1] / step < 255.5 and _whole(
                ordered[:: 1 + len(ordered) // 4096] / step
            ):
                return step
    return None


def _whole(values: Floats) -> bool:
    return bool(np.abs(values - values.round()).max() < 1e-3)
