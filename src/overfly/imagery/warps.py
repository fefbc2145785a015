"""Smooth maps of the plane: a spline through control points, and the inverse of any such map."""

from collections.abc import Callable

import numpy as np

from overfly.core.arrays import Floats

Warp = Callable[[Floats], Floats]

_MAX_POINTS = 1024
_CHUNK = 2048


class Spline:
    """A thin-plate spline over a polynomial trend.

    A plain thin plate goes flat at its rim, where a radar swath keeps curving. So the trend's
    degree is the one that best predicts each control point from the others.
    """

    def __init__(self, sources: Floats, targets: Floats) -> None:
        rows = np.unique(sources, axis=0, return_index=True)[1]
        rows = np.random.default_rng(0).permutation(rows)[:_MAX_POINTS]
        sources, targets = sources[rows], targets[rows]
        self._centre, self._scale = sources.mean(0), max(np.ptp(sources, axis=0).max() / 2, 1e-9)
        self._knots = (sources - self._centre) / self._scale
        self._offset = targets.mean(0)
        fits = [fit for degree in (1, 2, 3) if (fit := self._fit(targets - self._offset, degree))]
        if not fits:
            raise ValueError("the control points lie on one line")
        _, self._degree, self._weights = min(fits, key=lambda fit: fit[0])

    def __call__(self, points: Floats) -> Floats:
        scaled = (points - self._centre) / self._scale
        chunks = np.split(scaled, range(_CHUNK, len(scaled), _CHUNK))
        mapped = [self._terms(chunk, self._degree) @ self._weights for chunk in chunks]
        return np.concatenate(mapped) + self._offset

    def _terms(self, points: Floats, degree: int) -> Floats:
        x, y = points.T
        squares = (x[:, None] - self._knots[:, 0]) ** 2 + (y[:, None] - self._knots[:, 1]) ** 2
        trend = [x**i * y**j for i in range(degree + 1) for j in range(degree + 1 - i)]
        return np.column_stack([squares * np.log(np.maximum(squares, 1e-300)), *trend])

    def _fit(self, targets: Floats, degree: int) -> tuple[float, int, Floats] | None:
        """The leave-one-out error, the degree and the weights; None if the points are too few."""
        count = len(targets)
        terms = self._terms(self._knots, degree)
        trend = terms[:, count:]
        extra = trend.shape[1]
        if np.linalg.matrix_rank(trend, tol=1e-4) < extra or (degree > 1 and count < extra + 3):
            return None
        inverse = np.linalg.inv(np.vstack([terms, np.pad(trend.T, ((0, 0), (0, extra)))]))
        weights = inverse[:, :count] @ targets
        misses = weights[:count] / np.maximum(np.abs(inverse.diagonal()[:count, None]), 1e-12)
        return float(np.mean(misses**2)), degree, weights


def invert(warp: Warp, targets: Floats, start: Floats, step: float) -> Floats:
    """Solve `warp(points) = targets` by Newton's method; NaN where it does not settle.

    `step` is a small distance among the points, such as a pixel.
    """
    points = np.tile(np.asarray(start, float), (len(targets), 1))
    moving = np.ones(len(targets), bool)
    with np.errstate(all="ignore"):
        for _ in range(20):
            here = warp(points[moving])
            (a, c), (b, d) = ((warp(points[moving] + move) - here).T for move in np.eye(2) * step)
            u, v = (targets[moving] - here).T
            steps = np.column_stack([d * u - b * v, a * v - c * u]) / (a * d - b * c)[:, None]
            points[moving] += steps * step
            moving[moving] = np.abs(steps).max(1) > 1e-3
            if not moving.any():
                break
    points[moving | ~np.isfinite(points).all(1)] = np.nan
    return points
