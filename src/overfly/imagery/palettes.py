"""False-colour thermal pictures: which palette painted one, and the way back to grey."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from overfly.core.arrays import Floats, Pixels

# Evenly spaced colours from cold to hot. Makers' versions differ a little; these lie between.
_STOPS = {
    "ironbow": "00000a 20008c 7c009d b6018f d82f52 eb6008 f79200 fec80a ffec6c fffff6",
    "iron": "000000 1c0c5a 64108c a81c82 d8404a f4781a fcb010 fee45a ffffff",
    "inferno": "000004 210c4a 57106e 8a226a bc3754 e45a31 f98e09 f9cb35 fcffa4",
    "magma": "000004 1d1147 51127c 832681 b73779 e75263 fc8961 fec488 fcfdbf",
    "plasma": "0d0887 4c02a1 7e03a8 aa2395 cc4778 e66c5c f89540 fdc527 f0f921",
    "viridis": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "hot": "000000 550000 aa0000 ff0000 ff5500 ffaa00 ffff00 ffff80 ffffff",
    "glow": "000000 400000 800000 c04000 ff8000 ffc040 ffff80 ffffc0 ffffff",
    "lava": "000000 14388c 047c8c 2c6c84 8c2470 d01c3c fc4c0c fca408 ffe870 ffffff",
    "arctic": "0c0c84 0410e8 1c7cfc 40ecfc 58a4a4 606060 b86424 fc8c04 fcd004 fcf8c8",
    "jet": "000080 0000ff 0080ff 00ffff 80ff80 ffff00 ff8000 ff0000 800000",
    "turbo": "30123b 466be3 28bceb 32f298 a4fc3c eecf3a fb7e21 d02f05 7a0403",
    "rainbow": "000030 003c98 0078dc 20a878 98c810 ecd010 fc8c1c f82848 fc8c88 fff4e4",
    "soft rainbow": "8000ff 4062fa 00b4ec 40ecd4 80ffb4 c0ec8e ffb462 ff6232 ff0000",
    "dark rainbow": "aa00ff 0000ff 008080 00ff00 c0ff00 ffa000 ff0000",
    "spectrum": "c80050 ff00ff 0000ff 00ffff 00ff00 ffff00 ff0000",
    "high-contrast rainbow": "000000 d400d4 0c0ca0 00dcdc 046c1c e0e000 c41414 ffffff",
}
_LEVELS = 128
# JPEG keeps brightness at every pixel but smears colour, so colour counts for less.
_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], "f4").T
_WEIGHTS = np.array([1, 0.6, 0.6], np.float32)
_BITS = 6


@dataclass(frozen=True)
class Palette:
    """A named path through colour space."""

    name: str

    @cached_property
    def colours(self) -> Floats:
        """RGB from cold to hot."""
        stops = np.frombuffer(bytes.fromhex(_STOPS[self.name]), np.uint8).reshape(-1, 3)
        at = np.linspace(0, len(stops) - 1, _LEVELS)
        return np.column_stack([np.interp(at, range(len(stops)), band) for band in stops.T])

    def to_grey(self, pixels: Pixels) -> Pixels:
        """(height, width, 3) colours to (height, width, 1) white-hot levels."""
        red, green, blue = (pixels[..., band] >> (8 - _BITS) for band in range(3))
        keys = red.astype(np.int32) << 2 * _BITS | green.astype(np.int32) << _BITS | blue
        return self._table.take(keys)[..., None]

    def nearest(self, colours: Floats) -> tuple[Floats, Floats]:
        """For (n, 3) colours: how far along the palette the nearest is, 0..1, and how far off."""
        points, path = _perceived(colours), _perceived(self.colours)
        gaps = points @ (-2 * path.T) + (path**2).sum(1)
        steps = gaps.argmin(1)
        return steps / (_LEVELS - 1), np.linalg.norm(points - path[steps], axis=1)

    @cached_property
    def _table(self) -> Pixels:
        cube = (np.indices((2**_BITS,) * 3).reshape(3, -1).T + 0.5) * 2 ** (8 - _BITS)
        levels = np.concatenate([self.nearest(part)[0] for part in np.split(cube, 64)])
        return (levels * 255 + 0.5).astype(np.uint8)


@dataclass(frozen=True)
class Match:
    """The palette nearest to a picture's colours."""

    palette: Palette
    # The colours' mean distance from the palette, over their mean distance from grey.
    misfit: float
    # How much of the palette they cover, 0..1.
    span: float


@cache
def palettes() -> list[Palette]:
    """Every known palette."""
    return [Palette(name) for name in _STOPS]


def match_palette(colours: Pixels) -> Match:
    """Fit every palette to a few hundred of a picture's (n, 3) colours."""
    points = colours.astype(np.float32)
    chroma = float(np.linalg.norm(_perceived(points)[:, 1:], axis=1).mean()) + 1e-3
    matches = []
    for palette in palettes():
        levels, distances = palette.nearest(points)
        levels.sort()
        span = float(levels[-1 - len(levels) // 50] - levels[len(levels) // 50])
        matches.append(Match(palette, float(distances.mean()) / chroma, span))
    # Iron is by far the commonest, in many versions, so it gets the benefit of the doubt.
    return min(
        matches, key=lambda match: match.misfit * (0.6 if "iron" in match.palette.name else 1)
    )


def _perceived(colours: Floats) -> Floats:
    return colours.astype(np.float32) @ (_TO_YCC * _WEIGHTS)
