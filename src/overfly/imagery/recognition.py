"""Which modality an image has."""

from dataclasses import dataclass

from overfly.core.modality import Modality
from overfly.imagery.bands import Bands
from overfly.imagery.raster import Header
from overfly.imagery.sampling import Patch


@dataclass(frozen=True)
class Recognition:
    """A modality, what showed it, and whether that is enough to go on."""

    modality: Modality
    reason: str
    sure: bool = True


def recognise(header: Header, bands: Bands, patches: list[Patch]) -> Recognition:
    """Recognise from metadata."""
    if header.dtype.kind == "c" or "sentinel-1" in str(header.tags).lower():
        return Recognition("sar", "from its metadata")
    return Recognition("opt", "by default")
