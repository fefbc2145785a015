"""A few full-detail patches that stand for a scene of any size."""

from dataclasses import dataclass

import numpy as np

from overfly.core.arrays import Mask
from overfly.imagery.nodata import Nodata, find_nodata
from overfly.imagery.raster import Raster, Size, Values, Window

_WHOLE_PIXELS = 1280 * 1280
_SAMPLE_SIDE_PX = 1024
_SEARCH_SIDE_PX = 2048
_COLOURS = 400


@dataclass(frozen=True, eq=False)
class Patch:
    """Real (height, width, bands) values, and where they are data: None if everywhere."""

    values: Values
    valid: Mask | None

    def __getitem__(self, part: tuple[slice, slice]) -> "Patch":
        return Patch(self.values[part], None if self.valid is None else self.valid[part])

    @property
    def share(self) -> float:
        """How much of the patch is data, 0..1."""
        return 1.0 if self.valid is None else np.count_nonzero(self.valid) / self.valid.size

    def varies(self) -> bool:
        """Whether the data has more than one value."""
        parts = (patch.data() for patch in (self[::7, ::7], self))
        return any((data != data[:1]).any() for data in parts)

    def data(self) -> Values:
        """The valid pixels, as (n, bands)."""
        flat = self.values.reshape(-1, self.values.shape[-1])
        return flat if self.valid is None else flat.compress(self.valid.ravel(), axis=0)


def read_patch(
    raster: Raster, bands: tuple[int, ...], window: Window, size_px: Size, nodata: Nodata
) -> Patch:
    """Read a window, with complex values as amplitudes and a palette as its colours."""
    values = raster.read(bands, window, size_px)
    if values.dtype.kind == "c":
        values = np.abs(values)
    elif values.dtype == np.float16:
        values = values.astype(np.float32)
    valid = _both(raster.read_mask(window, size_px), nodata.valid(values))
    if raster.header.palette is not None:
        colours = raster.header.palette.take(values[..., 0], axis=0, mode="clip")
        values, valid = colours[..., :3], _both(valid, colours[..., 3] != 0)
    return Patch(values, valid)


def sample_scene(raster: Raster, bands: tuple[int, ...]) -> tuple[list[Patch], Nodata]:
    """Patches for statistics, and the scene's nodata.

    Overviews are not used, because averaging narrows the histogram and removes speckle. The
    grid reaches the last pixel, so a truncated file is noticed here.
    """
    header = raster.header
    declared = Nodata(header.nodata, masked=header.masked or "alpha" in header.colours)

    def read(windows: list[Window]) -> list[Patch]:
        return [read_patch(raster, bands, w, (w[2] - w[0], w[3] - w[1]), declared) for w in windows]

    patches = read(_grid(raster))
    if len(patches) > 1 and sum(map(Patch.varies, patches)) < 4:
        patches += read(_search(raster, bands, declared))
    if header.palette is not None or any(declared.masked and p.share < 1 for p in patches):
        return patches, declared
    nodata = find_nodata([patch.values for patch in patches], header.nodata)
    if nodata != declared:
        patches = [Patch(p.values, _both(p.valid, nodata.valid(p.values))) for p in patches]
    return patches, nodata


def is_blank(patches: list[Patch]) -> bool:
    """Whether every valid pixel has one value."""
    if any(map(Patch.varies, patches)):
        return False
    return len({data[0].tobytes() for patch in patches if len(data := patch.data())}) < 2


def value_sample(patches: list[Patch]) -> Values:
    """Every valid value, of all bands."""
    return np.concatenate([patch.data() for patch in patches]).ravel()


def colour_sample(patches: list[Patch]) -> Values:
    """A few hundred valid pixels, as (n, bands)."""
    pixels = sum(patch.values.size // patch.values.shape[-1] * patch.share for patch in patches)
    step = max(int(np.sqrt(pixels / _COLOURS)), 1)
    grid = np.s_[step // 2 :: step, step // 2 :: step]
    return np.concatenate([patch[grid].data() for patch in patches])


def is_colourful(colours: Values) -> bool:
    """Whether the bands differ by more than compression, or a caption on a grey picture, does."""
    if not len(colours):
        return False
    slack = 2.0 if colours.dtype == np.uint8 else 0.0
    return bool(np.mean(colours.max(axis=1) > colours.min(axis=1) + slack) > 0.25)


def _grid(raster: Raster) -> list[Window]:
    width_px, height_px = raster.header.width_px, raster.header.height_px
    if width_px * height_px <= _WHOLE_PIXELS:
        return [(0, 0, width_px, height_px)]
    side_px = _SAMPLE_SIDE_PX // (4 if raster.costly_seeks else 8)
    xs, ys = (
        np.linspace(
            0, max(length - side_px, 0), min(_SAMPLE_SIDE_PX, length) // side_px or 1, dtype=int
        )
        for length in (width_px, height_px)
    )
    return [
        (x, y, min(x + side_px, width_px), min(y + side_px, height_px))
        for y in ys.tolist()
        for x in xs.tolist()
    ]


def _search(raster: Raster, bands: tuple[int, ...], declared: Nodata) -> list[Window]:
    """Windows on the data of a scene so empty that the grid missed it."""
    whole = (0, 0, raster.header.width_px, raster.header.height_px)
    extent = np.array(whole[2:])
    size = np.minimum(extent, _SEARCH_SIDE_PX)
    view = read_patch(raster, bands, whole, tuple(size.tolist()), declared)
    level = view.values[..., 0]
    changes = _both(view.valid, level != np.roll(level, 1, axis=1))
    found = np.argwhere(np.ones_like(level, bool) if changes is None else changes)[:, ::-1]
    chosen = found[np.unique(np.linspace(0, len(found) - 1, 32, dtype=int))] if len(found) else []
    corners = [np.clip((xy + 0.5) * extent / size - 64, 0, None).astype(int) for xy in chosen]
    return [(*xy.tolist(), *np.minimum(xy + 128, extent).tolist()) for xy in corners]


def _both(first: Mask | None, second: Mask | None) -> Mask | None:
    mask = second if first is None else first if second is None else first & second
    return None if mask is None or mask.all() else mask
