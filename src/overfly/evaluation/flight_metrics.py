"""CityNav's four measures, and how closely one flight follows another."""

from collections.abc import Sequence

import numpy as np

from overfly.core.arrays import Floats
from overfly.evaluation.exam import Scores, percent
from overfly.flight import track
from overfly.flight.limits import REACH_M

_COMPARED_POINTS = 50


def navigation(paths_m: Sequence[Floats], goals_m: Sequence[Floats], suffix: str = "") -> Scores:
    """NE, SR, OSR and SPL over the ground, for (n, 2 or more) paths that begin at the start."""
    errors_m, oracle, weighted = [], [], []
    for path_m, goal_m in zip(paths_m, goals_m, strict=True):
        gaps_m = np.hypot(*(path_m[:, :2] - goal_m[:2]).T)
        longer_m = max(gaps_m[0], track.distances_m(path_m[:, :2])[-1])
        errors_m.append(gaps_m[-1])
        oracle.append(bool(gaps_m.min() <= REACH_M))
        weighted.append(gaps_m[0] / longer_m if longer_m and gaps_m[-1] <= REACH_M else 0.0)
    return {
        f"NE (m){suffix}": float(np.mean(errors_m)),
        f"SR{suffix}": percent([bool(error_m <= REACH_M) for error_m in errors_m]),
        f"OSR{suffix}": percent(oracle),
        f"SPL{suffix}": percent(weighted),
    }


def departure_m(path_m: Floats, reference_m: Floats) -> float:
    """The mean distance between points at equal shares of two paths' lengths."""
    ours, theirs = (track.resample(points, _COMPARED_POINTS) for points in (path_m, reference_m))
    return float(np.linalg.norm(ours - theirs, axis=1).mean())
