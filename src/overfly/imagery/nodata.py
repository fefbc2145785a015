"""Fill that a file does not declare: collars and wedges, told from dark sea and bright roofs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overfly.core.arrays import Mask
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
    filled = solid = total = 0
    shore, inside = [], []
    for patch in patches:
        fill = _every_band(patch == level)
        runs = _edge_runs(fill)
        filled, solid, total = filled + fill.sum(), solid + runs.sum(), total + fill.size
        # Lossy compression rings for a few pixels beside a step.
        near = _grow(runs, _RINGING_PX)
        shore += [patch[_grow(near, 1) & ~near & ~fill].ravel()]
        inside += [patch[::3, ::3][~fill[::3, ::3]].ravel()]
    if solid < max(_MIN_COLLAR_SHARE * total, 0.8 * filled):
        return False
    # A saturated ship or roof at the edge is solid too, but is small, and seldom fills a corner.
    corners = (patch[y, x] for patch in patches for y in (0, -1) for x in (0, -1))
    if level > 0 and not (solid > 0.02 * total and any((c == level).all() for c in corners)):
        return False
    edge, body = (np.concatenate(parts).astype(float) for parts in (shore, inside))
    edge, body = edge[np.isfinite(edge)], body[np.isfinite(body)]
    if not edge.size or not body.size:
        return bool(body.size)
    low, high = np.percentile(body, (5, 95))
    if low < level < high and level != 0:
        return False
    # A step puts the rim among the ordinary values; a fade keeps it among those nearest the fill.
    nearer = body < np.median(edge) if level <= low else body > np.median(edge)
    return bool(nearer.mean() > 0.1 or abs(np.median(edge) - level) > 0.25 * (high - low) > 1)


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
