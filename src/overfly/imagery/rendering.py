"""From a scene's stored values to the grey or colour picture that the models take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from overfly.core.arrays import Pixels
from overfly.core.modality import Modality
from overfly.imagery.radiometry import Stretch
from overfly.imagery.raster import Header, Values
from overfly.imagery.sampling import Patch


@dataclass(frozen=True)
class Rendering:
    """Optical colour stays colour. SAR and infrared become one grey channel."""

    stretch: Stretch
    grey: bool

    @classmethod
    def fit(cls, patches: list[Patch], modality: Modality, header: Header) -> Self:
        """Fit to a scene's sample."""
        grey = modality != "opt"
        if modality != "sar" and patches[0].values.dtype == np.uint8:
            return cls(Stretch("linear", 0, 255), grey)
        if grey:
            patches = [Patch(to_grey(patch.values), patch.valid) for patch in patches]
        sample = np.concatenate([patch.data() for patch in patches]).ravel()
        return cls(Stretch.fit(sample, modality), grey)

    def __call__(self, patch: Patch) -> Pixels:
        """(height, width) or (height, width, 3) pixels, with nodata black."""
        pixels = self.stretch(to_grey(patch.values) if self.grey else patch.values)
        if patch.valid is not None:
            pixels = pixels * patch.valid[..., None]
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def to_grey(values: Values) -> Values:
    """(height, width, 1): the brightness of an 8-bit picture, or the first band of measurements."""
    if values.shape[-1] == 3 and values.dtype == np.uint8:
        return np.asarray(Image.fromarray(values).convert("L"))[..., None]
    return values[..., :1]
