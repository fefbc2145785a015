"""A tiny convolutional network that tells modalities apart by the texture of grey tiles.

It runs in NumPy, so that `overfly info` starts no engine. training/modality.py trains it.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from overfly.core.arrays import Floats, Pixels

TILE_PX = 128
# Tiles are judged together, so that one with a ship in it outweighs three of empty sea.
GROUP = 4
# Kernel side, stride and channels of each convolution.
LAYERS = ((6, 4, 48), (3, 2, 48), (3, 2, 64), (3, 1, 64), (3, 2, 96))
WEIGHTS_FILE = Path(__file__).parent / "data" / "modality.safetensors"

# Detail on a log scale, so that the grain of calm sea weighs as much as a city's edges.
_DETAIL = np.arcsinh(np.arange(-1020, 1021, dtype=np.float32) / 2) / 3


def tile_slices(shape: tuple[int, ...]) -> list[tuple[slice, slice]]:
    """The fewest tiles that cover an image."""
    ys, xs = (np.linspace(0, max(n - TILE_PX, 0), -(-n // TILE_PX), dtype=int) for n in shape[:2])
    return [np.s_[y : y + TILE_PX, x : x + TILE_PX] for y in ys for x in xs]


def fill_tile(grey: Pixels) -> Pixels:
    """Mirror a small image out to a whole tile."""
    return np.pad(grey, [(0, TILE_PX - side) for side in grey.shape], "symmetric")


def features(tiles: Pixels) -> Floats:
    """(n, height, width) grey levels to (n, height - 2, width - 2, 2): brightness and detail."""
    t = tiles.astype(np.int16)
    centre = t[:, 1:-1, 1:-1]
    laplacian = 4 * centre - t[:, :-2, 1:-1] - t[:, 2:, 1:-1] - t[:, 1:-1, :-2] - t[:, 1:-1, 2:]
    return np.stack([(centre - 96) / np.float32(64), _DETAIL.take(laplacian + 1020)], axis=-1)


def logits(tiles: Pixels) -> Floats:
    """The verdict on one group of tiles, in the order of `MODALITIES`."""
    weights, maps = _weights(), features(tiles)
    for index, (side, stride, _) in enumerate(LAYERS):
        padded = np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
        windows = sliding_window_view(padded, (side, side), axis=(1, 2))[:, ::stride, ::stride]
        kernel = weights[f"{index}.kernel"]
        columns = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, len(kernel))
        maps = np.maximum(columns @ kernel + weights[f"{index}.bias"], 0)
        maps = maps.reshape(*windows.shape[:3], -1)
    pooled = np.concatenate([maps.mean((0, 1, 2)), maps.max((0, 1, 2))])
    hidden = np.maximum(pooled @ weights["hidden.kernel"] + weights["hidden.bias"], 0)
    return hidden @ weights["head.kernel"] + weights["head.bias"]


@cache
def _weights() -> dict[str, Floats]:
    return {name: array.astype(np.float32) for name, array in load_file(WEIGHTS_FILE).items()}
