"""One stretch per scene, from sensor values to the 8 bits that the models were trained on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from overfly.core.arrays import Floats, Pixels
from overfly.core.modality import Modality

Curve = Literal["linear", "logistic", "logistic-db"]

# Where a SAR scene's median and 99.5th percentile land, as logits of brightness.
_SAR_LOGITS = (-1.7, 1.0)
# Thermal targets are small and hot, so less is clipped there.
_PERCENTILES = {"opt": (0.5, 99.5), "ir": (0.1, 99.99)}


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

    @classmethod
    def fit(cls, sample: NDArray[np.number], modality: Modality) -> Self:
        """Fit to a sample of a scene's valid, real values."""
        if modality == "sar":
            return cls._fit_sar(sample)
        if sample.dtype == np.uint8 or not sample.size:
            return cls("linear", 0, 255)
        low, high = np.percentile(sample, _PERCENTILES[modality])
        return cls("linear", float(low), float(high if high > low else low + 1))

    @classmethod
    def _fit_sar(cls, sample: NDArray[np.number]) -> Self:
        in_db = _is_db(sample)
        # The least value stands for "no return", whatever floor the file gave to log(0).
        values = sample[sample > (sample.min() if sample.size else 0)].astype(np.float32)
        values = values if in_db else np.log(values[values > 0])
        if not values.size:
            return cls("linear", 0, 255)
        floor, low, high = map(float, np.percentile(values, (0.5, 50, 99.5)))
        return cls("logistic-db" if in_db else "logistic", low, max(high, low + 1e-3), floor)

    def __call__(self, values: NDArray[np.number]) -> Pixels:
        """Stretch an array of any shape. NaN becomes black."""
        if values.dtype in (np.uint8, np.uint16):
            return self._table.take(values)
        return self._apply(values.astype(np.float32))

    @cached_property
    def _table(self) -> Pixels:
        return self._apply(np.arange(65536, dtype=np.float32))

    def _apply(self, values: Floats) -> Pixels:
        if self.curve == "logistic":
            values = np.log(np.maximum(values, np.float32(1e-30)))
        level = (np.maximum(values, self.floor) - self.low) / (self.high - self.low)
        if self.curve != "linear":
            dark, bright = _SAR_LOGITS
            level = 0.5 + 0.5 * np.tanh((dark + level * (bright - dark)) / 2)
        return (np.nan_to_num(level).clip(0, 1) * 255 + 0.5).astype(np.uint8)


def _is_db(sample: NDArray[np.number]) -> bool:
    """Decibels are often negative, and otherwise lie in a range that no linear product has."""
    if not sample.size or sample.dtype.kind == "u":
        return False
    if np.mean(sample < 0) > 0.25:
        return True
    return bool(sample.dtype.kind == "f" and np.median(sample) > 2 and sample.max() < 100)
