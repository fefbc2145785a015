"""What results need to know of an image's place on Earth."""

from typing import Protocol

from overfly.core.arrays import Floats


class Place(Protocol):
    """Pixel corners are whole numbers: (0, 0) is the top left corner of the image."""

    @property
    def kind(self) -> str:
        """What places the image, in words: "affine transform", "drone camera"."""

    @property
    def crs_name(self) -> str:
        """The name of the CRS."""

    @property
    def crs_wkt(self) -> str:
        """The image's own CRS, or WGS 84 where it has none."""

    def to_lonlat(self, xy_px: Floats) -> Floats:
        """Map (n, 2) pixels to WGS 84 degrees; NaN where a pixel has no place."""

    def to_px(self, lonlat: Floats) -> Floats:
        """Map (n, 2) degrees to pixels, inside the image or not; NaN where it cannot be seen."""

    def uncertainty_m(self, xy_px: Floats) -> Floats | None:
        """How far off each of (n, 2) pixels may be; None for a georeferenced raster."""
