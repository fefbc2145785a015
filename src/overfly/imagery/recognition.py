"""Which modality an image has: by its metadata, else its colours, else its texture."""

from dataclasses import dataclass

import numpy as np

from overfly.core.arrays import Floats, Pixels
from overfly.core.modality import MODALITIES, Modality
from overfly.imagery import texture
from overfly.imagery.bands import Bands
from overfly.imagery.clues import from_metadata
from overfly.imagery.palettes import match_palette
from overfly.imagery.radiometry import Stretch
from overfly.imagery.raster import Header, Values
from overfly.imagery.rendering import to_grey
from overfly.imagery.sampling import Patch, colour_sample, is_colourful, value_sample

# Below this the likeliest modality is no likelier than the other two together.
_SURE = 0.5
# Tiles are looked at a group at a time, until they leave no doubt.
_MOST_TILES, _SETTLED = 24, 0.95
# Added to the logit of optical; chosen on validation crops.
_LEAN_TO_OPTICAL = 0.5
_PALETTE_MISFIT, _PALETTE_SPAN = 0.25, 0.05


@dataclass(frozen=True)
class Recognition:
    """A modality, what showed it, and whether that is enough to go on."""

    modality: Modality
    reason: str
    sure: bool = True


def recognise(header: Header, bands: Bands, patches: list[Patch]) -> Recognition:
    """Recognise a scene from its header and its sample."""
    if clue := from_metadata(header, bands):
        return Recognition(*clue)
    values = patches[0].values
    if values.shape[-1] == 3 and is_colourful(colours := colour_sample(patches)):
        return _from_colour(colours, patches)
    sample = value_sample(patches)[::7] if values.dtype != np.uint8 else np.zeros(0)
    if sample.dtype.kind == "f" and sample.size and _in_kelvin(sample):
        return Recognition("ir", "from values that read as kelvin")
    odds = _odds(patches, _leans(sample))
    reason = f"from its texture, {odds.max():.0%} likely"
    return Recognition(MODALITIES[odds.argmax()], reason, bool(odds.max() >= _SURE))


def _from_colour(colours: Pixels, patches: list[Patch]) -> Recognition:
    if colours.dtype == np.uint8:
        match = match_palette(colours)
        if match.misfit < _PALETTE_MISFIT and match.span > _PALETTE_SPAN:
            return Recognition("ir", f"from its {match.palette.name} palette")
    elif _odds(patches, {})[MODALITIES.index("sar")] > _SETTLED:  # A stack of polarisations.
        return Recognition("sar", "from its texture")
    return Recognition("opt", "from its colours")


def _in_kelvin(sample: Values) -> bool:
    return bool(sample.min() > 180 and 240 < np.median(sample) < 330)


def _leans(sample: Values) -> dict[Modality, float]:
    """What the values of more than 8 bits add to each logit, which the stretch hides."""
    if sample.size and -40 < np.median(sample) < -4:
        # Backscatter in dB, or else a frost in degrees Celsius; never light.
        return {"opt": -20, "sar": 2}
    if sample.size and sample.dtype.kind in "ui" and sample.min() < sample.max() / 2:
        # Thermal counts sit on a high pedestal.
        return {"opt": _LEAN_TO_OPTICAL, "ir": -1.5}
    return {"opt": _LEAN_TO_OPTICAL}


def _odds(patches: list[Patch], leans: dict[Modality, float]) -> Floats:
    """The probability of each modality, from the mean logits of groups of tiles."""
    greys = [Patch(to_grey(patch.values), patch.valid) for patch in patches]
    stretch = Stretch.fit(value_sample(greys), "opt")
    tiles, rows = _tiles(greys), []
    odds: Floats = np.full(len(MODALITIES), 1 / len(MODALITIES))
    for start in range(0, len(tiles), texture.GROUP):
        group = [
            _levels(tile, stretch) for tile in (tiles[start:] + tiles[:start])[: texture.GROUP]
        ]
        rows.append(texture.logits(np.stack(group)))
        mean = np.mean(rows, axis=0) + [leans.get(modality, 0) for modality in MODALITIES]
        odds = np.exp(mean - np.logaddexp.reduce(mean))
        if odds.max() > _SETTLED:
            break
    return odds


def _tiles(patches: list[Patch]) -> list[Patch]:
    """Tiles from all over the scene: those with the least nodata, and none that are flat."""
    tiles = [patch[part] for patch in patches for part in texture.tile_slices(patch.values.shape)]
    order = np.random.default_rng(0).permutation(len(tiles))
    tiles = [tiles[index] for index in order if tiles[index].varies()]
    best = max((tile.share for tile in tiles), default=0)
    return [tile for tile in tiles if tile.share >= 0.9 * best][:_MOST_TILES]


def _levels(tile: Patch, stretch: Stretch) -> Pixels:
    levels = stretch(tile.values[..., 0])
    if tile.valid is not None and not tile.valid.all():
        levels = np.where(tile.valid, levels, np.uint8(np.median(levels[tile.valid])))
    return texture.fill_tile(levels)
