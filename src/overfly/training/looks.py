"""Changes of look that keep every object in its place: what other sensors and files would do."""

import cv2
import numpy as np
from numpy.random import Generator

from overfly.core.arrays import Floats, Pixels
from overfly.core.modality import Modality

_LEVELS = (np.arange(256, dtype=np.float32) + 0.5) / 256


def vary_look(pixels: Pixels, modality: Modality, rng: Generator) -> Pixels:
    """Vary an optical (height, width, 3) crop, or a grey (height, width) one."""
    if rng.random() < 0.2:
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.4))
    elif rng.random() < 0.1:
        pixels = cv2.addWeighted(pixels, 1.8, cv2.GaussianBlur(pixels, (5, 5), 1.2), -0.8, 0)
    pixels = {"opt": _optical, "sar": _sar, "ir": _infrared}[modality](pixels, rng)
    if rng.random() < 0.1:
        haze = cv2.multiply(_blotches(pixels, rng), 1, scale=rng.uniform(0.1, 0.5))
        pixels = cv2.add(cv2.convertScaleAbs(pixels, alpha=0.8), _like(haze, pixels))
    if rng.random() < 0.15:
        noise = np.frombuffer(rng.bytes(pixels.size), np.uint8).reshape(pixels.shape)
        gain = rng.uniform(0.02, 0.13)
        pixels = cv2.addWeighted(pixels, 1, noise, gain, -128 * gain)
    if rng.random() < 0.1:
        _, data = cv2.imencode(
            ".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 80))]
        )
        pixels = cv2.imdecode(data, cv2.IMREAD_UNCHANGED)
    return pixels


def nothing_like(pixels: Pixels, rng: Generator) -> Pixels:
    """A crop of the same shape with nothing in it: blank, noise, speckle or cloud."""
    kind = rng.integers(4)
    if kind == 0:
        return np.full_like(pixels, rng.integers(256))
    if kind == 1:
        shape = pixels.shape[: rng.integers(2, 4)]
        return _like(_to_pixels(rng.normal(rng.random(), rng.uniform(0, 0.4), shape)), pixels)
    if kind == 2:
        return _like(_speckled(np.full(pixels.shape[:2], rng.integers(20, 90)), rng), pixels)
    return _like(_blotches(pixels, rng), pixels)


def _optical(pixels: Pixels, rng: Generator) -> Pixels:
    chance = rng.random()
    if chance < 0.2:
        # Any mix of the bands, as panchromatic sensors differ.
        mix = np.tile(rng.dirichlet((2, 3, 1)), (3, 1))
    elif chance < 0.27:
        mix = np.eye(3)[rng.permutation(3)]
    else:
        saturation = rng.uniform(0.5, 1.5)
        mix = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.normal(1, 0.05, (3, 1))
    pixels = cv2.transform(pixels, mix)
    return cv2.LUT(pixels, _to_pixels(_tone(pixels, rng)))


def _infrared(pixels: Pixels, rng: Generator) -> Pixels:
    tone = _tone(pixels, rng)
    black_hot = rng.random() < 0.25
    return cv2.LUT(pixels, _to_pixels(1 - tone if black_hot else tone))


def _sar(pixels: Pixels, rng: Generator) -> Pixels:
    if rng.random() < 0.15:
        pixels = _speckled(cv2.GaussianBlur(pixels, (3, 3), 1), rng)
    if rng.random() < 0.25:
        return pixels
    # Another share of land, sea and ships in the scene shifts and scales the stretch's logits.
    logits = np.log(_LEVELS / (1 - _LEVELS)) + 1.7
    logits = logits * np.exp(rng.uniform(-0.6, 0.6)) + rng.uniform(-3.2, -0.6)
    return cv2.LUT(pixels, _to_pixels(1 / (1 + np.exp(-logits))))


def _tone(pixels: Pixels, rng: Generator) -> Floats:
    levels = _LEVELS
    if rng.random() < 0.25:
        # As a 16-bit file would be stretched, but never so far that only noise is left.
        low, high = np.percentile(pixels[::6, ::6], (0.5, 99.8)) / 255
        levels = ((levels - low) / max(high - low, 0.2)).clip(0, 1)
    return levels ** np.exp(rng.normal(0, 0.22)) * np.exp(rng.normal(0, 0.18)) + rng.normal(0, 0.03)


def _speckled(grey: Pixels, rng: Generator) -> Pixels:
    looks = rng.uniform(1, 8)
    height, width = grey.shape
    grain_px = rng.uniform(1, 2.5)
    power = rng.standard_gamma(looks, (int(height / grain_px), int(width / grain_px)), np.float32)
    return _to_pixels(grey * cv2.resize(np.sqrt(power / looks), (width, height)) / 255)


def _blotches(pixels: Pixels, rng: Generator) -> Pixels:
    height, width = pixels.shape[:2]
    field = rng.random((4, 4), np.float32)
    for side in (8, 16, 32, 64)[: rng.integers(1, 5)]:
        detail = rng.normal(0, 1.6 / side, (side, side)).astype(np.float32)
        field = cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC) + detail
    return cv2.resize(_to_pixels(2 * field - 0.6), (width, height), interpolation=cv2.INTER_CUBIC)


def _like(grey: Pixels, pixels: Pixels) -> Pixels:
    return grey if grey.ndim == pixels.ndim else cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _to_pixels(levels: Floats) -> Pixels:
    return (levels * 255).clip(0, 255).astype(np.uint8)
