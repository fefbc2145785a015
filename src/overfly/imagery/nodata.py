"""Fill that a file does not declare: collars and wedges, told from dark sea and bright roofs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overfly.core.arrays import Floats, Mask
from overfly.imagery.raster import Values

# No sensor measures these; they are the customary marks for "no value".
_SENTINELS = (-9999, -32768, -32767, -99999, -999)
_MIN_COLLAR_SHARE = 0.002
_RINGING_PX = 3


@dataclass(frozen=True)
class Nodata:
    """`value` is nodata wherever it lies; `collar` only where it runs in from an edge."""

    value: float | None = None
    collar: float | None = None
    # Whether the file has an alpha band or a mask, which the raster applies.
    masked: bool = False

    @np.errstate(over="ignore")
    def valid(self, values: Values) -> Mask | None:
        """Where (height, width, bands) values are data; None if all are."""
        missing = []
        if values.dtype.kind == "f":
            # Minus infinity is a zero in decibels: a measurement like any other.
            missing.append(~_every_band((values < 1e30) & ((values > -1e30) | (values == -np.inf))))
        if self.value is not None:
            missing.append(_every_band(values == self.value))
        if self.collar is not None:
            missing.append(_edge_runs(_every_band(values == self.collar)))
        missing = [mask for mask in missing if mask.any()]
        return ~np.logical_or.reduce(missing) if missing else None

    def __str__(self) -> str:
        parts = [] if self.value is None else [f"{self.value:g}"]
        parts += [] if self.collar is None else [f"an undeclared border of {self.collar:g}"]
        parts += ["the file's alpha band or mask"] if self.masked else []
        return " and ".join(parts) or "none"


def find_nodata(patches: Sequence[Values], declared: float | None) -> Nodata:
    """Complete what a file declares, from patches that reach the scene's edges."""
    if declared is not None and np.isnan(declared):
        declared = None
    if declared is None and patches[0].dtype.kind != "u":
        lowest = min(np.nanmin(patch, initial=0) for patch in patches)
        declared = float(lowest) if lowest in _SENTINELS else None
    rims = np.concatenate([side for p in patches for side in (p[0], p[-1], p[:, 0], p[:, -1])])
    levels, counts = np.unique(rims[_every_band(rims == rims[:, :1]), 0], return_counts=True)
    for index in np.argsort(-counts)[:2]:
        level = levels[index].item()
        extreme = level == 0 or index in (0, len(levels) - 1)
        common = counts[index] > 0.02 * len(rims)
        if common and extreme and level != declared and _is_collar(patches, level):
            return Nodata(declared, level)
    return Nodata(declared)


def _is_collar(patches: Sequence[Values], level: float) -> bool:
    """A collar is solid, and ends in a step. Dark sea and cloud are ragged, and fade out."""
    fills = [_every_band(patch == level) for patch in patches]
    runs = [_edge_runs(fill) for fill in fills]
    solid = sum(map(np.count_nonzero, runs))
    share = solid / sum(fill.size for fill in fills)
    if share < _MIN_COLLAR_SHARE or solid < 0.8 * sum(map(np.count_nonzero, fills)):
        return False
    # Above zero it may be a saturated ship at the edge, or the flat ground of a drawing.
    in_corner = any(fill[[0, 0, -1, -1], [0, -1, 0, -1]].any() for fill in fills)
    if level > 0 and not (in_corner and 0.02 < share < 0.95):
        return False
    rims, bodies = [], []
    for patch, fill, run in zip(patches, fills, runs, strict=True):
        # Lossy compression rings for a few pixels beside a step.
        near = _grow(run, _RINGING_PX)
        rims.append(patch[_grow(near, 1) & ~near & ~fill])
        bodies.append(patch[::3, ::3][~fill[::3, ::3]])
    rim, body = (np.concatenate(parts, axis=None).astype(float) for parts in (rims, bodies))
    return _is_step(level, rim[np.isfinite(rim)], body[np.isfinite(body)])


def _is_step(level: float, rim: Floats, body: Floats) -> bool:
    """A step puts the rim among ordinary values; a fade keeps it among those nearest the fill."""
    if not body.size:
        return False
    low, high = np.percentile(body, (5, 95))
    if low == high or (low < level < high and level != 0):
        return False
    if not rim.size:
        return True
    middle = np.median(rim)
    nearer = body < middle if level <= low else body > middle
    return bool(nearer.mean() > 0.1 or abs(middle - level) > 0.25 * (high - low) > 1)


def _every_band(flags: Mask) -> Mask:
    """`all` over the last axis, which NumPy does slowly when that axis is short."""
    result = flags[..., 0]
    for band in range(1, flags.shape[-1]):
        result = result & flags[..., band]
    return result


def _edge_runs(fill: Mask) -> Mask:
    """The fill that a straight run joins to an edge."""
    if fill.all():
        return fill
    runs = np.zeros_like(fill)
    for flags, out in ((fill, runs), (fill.T, runs.T)):
        for step in (1, -1):
            rows = np.flatnonzero(flags[:, ::step][:, 0])
            lines = flags[rows, ::step]
            lengths = np.where(lines.all(1), lines.shape[1], lines.argmin(1))
            out[rows, ::step] |= np.arange(lines.shape[1]) < lengths[:, None]
    return runs


def _grow(mask: Mask, steps: int) -> Mask:
    grown = mask.copy()
    for view in (grown, grown.T) * steps:
        view[1:] |= view[:-1]
        view[:-1] |= view[1:]
    return grown
