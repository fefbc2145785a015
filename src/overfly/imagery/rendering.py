"""From a scene's stored values to the grey or colour picture that the models take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from overfly.core.arrays import Pixels
from overfly.core.modality import Modality
from overfly.imagery.palettes import Palette, match_palette
from overfly.imagery.radiometry import Stretch
from overfly.imagery.raster import Values
from overfly.imagery.sampling import Patch, colour_sample, is_colourful, value_sample

# Infrared colours further than this from every palette are taken by their brightness.
_PALETTE_MISFIT = 0.45


@dataclass(frozen=True)
class Rendering:
    """Optical colour stays colour. SAR and infrared become one grey channel."""

    stretch: Stretch
    grey: bool
    palette: Palette | None = None

    @classmethod
    def fit(cls, patches: list[Patch], modality: Modality, in_db: bool) -> Self:
        """Fit to a scene's sample."""
        grey, values = modality != "opt", patches[0].values
        if modality != "sar" and values.dtype == np.uint8:
            palette = _find_palette(patches) if grey and values.shape[-1] == 3 else None
            return cls(Stretch("linear", 0, 255), grey, palette)
        if grey:
            patches = [Patch(to_grey(patch.values), patch.valid) for patch in patches]
        return cls(Stretch.fit(value_sample(patches), modality, in_db), grey)

    def __call__(self, patch: Patch) -> Pixels:
        """(height, width) or (height, width, 3) pixels, with nodata black."""
        values = patch.values
        if self.grey:
            values = self.palette.to_grey(values) if self.palette else to_grey(values)
        pixels = self.stretch(values)
        if patch.valid is not None:
            pixels = pixels * patch.valid[..., None]
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels

    def __str__(self) -> str:
        return f"{self.palette.name} palette back to grey" if self.palette else str(self.stretch)


def to_grey(values: Values) -> Values:
    """(height, width, 1): the brightness of an 8-bit picture, or the first band of measurements."""
    if values.shape[-1] == 3 and values.dtype == np.uint8:
        return np.asarray(Image.fromarray(values).convert("L"))[..., None]
    return values[..., :1]


def _find_palette(patches: list[Patch]) -> Palette | None:
    colours = colour_sample(patches)
    if not is_colourful(colours):
        return None
    match = match_palette(colours)
    return match.palette if match.misfit < _PALETTE_MISFIT else None
