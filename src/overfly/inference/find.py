"""The `find` operation: scored boxes from a scene of any size, in flat memory."""

import math
import threading
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from overfly.core import boxes
from overfly.core.arrays import Box, Floats, Mask, Pixels
from overfly.core.config import DetectorConfig, Support
from overfly.core.detections import Detections
from overfly.core.errors import InputError
from overfly.core.parallel import cores, map_in_order
from overfly.core.progress import Progress, silent
from overfly.engines.dense import DetectorEngine
from overfly.imagery.coast import far_inland
from overfly.imagery.scene import Scene
from overfly.inference import scales
from overfly.inference.area import Area
from overfly.inference.merge import Candidates, join, merge
from overfly.inference.windows import (
    MARGIN_PX,
    Window,
    clip_view,
    close_windows,
    cut_sides,
    cut_windows,
)

# Below this, every ripple of the score map is a peak.
LEAST_SCORE = 0.001
# A piece of an object scores less than the whole: this share of its threshold earns a second look.
_PIECE_SHARE = 0.4
# The score at which an object too small to be sure of earns a close look.
_HINT_SCORE = 0.15
_SPECK_PX, _SMALL_IMAGE_PX = 16, 1_400_000
# Enlarged, a wave or a rock looks more like an object too.
_SPECK_TRUST = 0.85
# However many scenes are open, only one window per core is in memory.
_IN_MEMORY = threading.BoundedSemaphore(cores())


def find(
    scene: Scene,
    engine: DetectorEngine,
    config: DetectorConfig,
    classes: Collection[str] | None = None,
    min_score: float | None = None,
    area: Area | None = None,
    progress: Progress = silent,
) -> Detections:
    """Boxes of the classes that can be seen in a scene, best first.

    The boxes of one class do not depend on which others are asked for.
    """
    scan = Scan(scene, engine, config, classes, min_score, area)
    return scan.finish([scan.look_through(scan.windows, progress)])


def check_min_score(min_score: float | None) -> None:
    """Refuse a threshold that no score could be compared with."""
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"The minimum score must be from 0 to 1, not {min_score}.")


class _Classes(NamedTuple):
    """One entry per class of the checkpoint. One that is not looked for has infinite scores."""

    labels: NDArray[np.str_]
    networks: NDArray[np.str_]
    largest_px: Floats
    sure_scores: Floats
    min_scores: Floats

    @classmethod
    def of(
        cls, config: DetectorConfig, supports: dict[str, Support], min_score: float | None
    ) -> "_Classes":
        rows = []
        for label in config.classes:
            if entry := supports.get(label):
                least = entry.min_score if min_score is None else max(min_score, LEAST_SCORE)
                rows.append((label, entry.network, entry.size_px[1], entry.min_score, least))
            else:
                rows.append((label, "", math.inf, math.inf, math.inf))
        return cls(*map(np.array, zip(*rows, strict=True)))


class Scan:
    """One search of one scene, cut into windows that any thread or machine can take."""

    def __init__(
        self,
        scene: Scene,
        engine: DetectorEngine,
        config: DetectorConfig,
        classes: Collection[str] | None = None,
        min_score: float | None = None,
        area: Area | None = None,
    ) -> None:
        check_min_score(min_score)
        self._scene, self._engine, self._area = scene, engine, area or Area()
        self._area.check(scene)
        resolution = scales.resolution_of(scene)
        visible = scales.visible(config.supported(scene.modality), resolution)
        self.searched = [label for label in visible if classes is None or label in classes]
        # A network's other classes are found too, as one may be the better name for a box.
        networks = {visible[label].network for label in self.searched}
        self._supports = {label: e for label, e in visible.items() if e.network in networks}
        self._classes = _Classes.of(config, self._supports, min_score)
        self._shrinks = {
            label: scales.shrinks_for(support, resolution, scene.size_px)
            for label, support in visible.items()
        }
        close = [
            label
            for label, entry in self._supports.items()
            if scales.needs_close_look(entry, resolution)
        ]
        self._close = np.isin(config.classes, close)
        # In a small image, a second look at every speck costs little.
        quick = math.prod(scene.size_px) <= _SMALL_IMAGE_PX
        self._enlarged = self._close | quick
        self.windows = self._choose_windows()

    def look_through(self, windows: list[Window], progress: Progress = silent) -> Candidates:
        """Scan some of the windows, on every core."""
        parts = []
        for done, part in enumerate(map_in_order(self._look, windows), 1):
            parts.append(part)
            progress(f"Scanning {self._scene.name}", done, len(windows))
        return join(parts)

    def finish(self, parts: Iterable[Candidates]) -> Detections:
        """Merge what all the windows hold, across seams and scales."""
        found = join(parts)
        found = found.take(scales.is_possible(self._detections(found), self._supports, self._scene))
        found = merge(found, self._classes.sure_scores, self._classes.networks)
        detections = self._detections(found)
        keep = found.scores >= self._classes.min_scores[found.class_ids]
        detections = detections[keep & np.isin(detections.labels, self.searched)]
        detections = detections[self._area.holds(detections)]
        ships = detections.labels == "ship"
        if detections.place is None or not ships.any():
            return detections
        return replace(detections, inland=ships & far_inland(detections.lonlat))

    def _choose_windows(self) -> list[Window]:
        needed = {shrink for label in self._supports for shrink in self._shrinks[label]}
        # The grid is that of a search for everything, so that asking for less changes no box.
        every = {shrink for shrinks in self._shrinks.values() for shrink in shrinks}
        return [
            window
            for window in cut_windows(self._scene.size_px, every)
            if needed.intersection(window.shrinks)
            and self._area.touches(window.view_px, self._scene.place)
        ]

    def _look(self, window: Window) -> Candidates:
        with _IN_MEMORY:
            found = self._scan(window)
            # Enlarging takes four times the work, so it is done only where something may be.
            small = self._close[found.class_ids] & (self._excess(found) < scales.CLOSE)
            small &= found.shrinks == 1
            hints = (small | self._is_speck(found)) & (found.scores >= _HINT_SCORE)
            hints_px = boxes.centres(found.xyxy_px[hints])
            closer = join(map(self._scan, close_windows(window, hints_px, self._scene.size_px)))
            closer = closer.take(self._close[closer.class_ids] | self._is_speck(closer))
            trust = np.where(self._close[closer.class_ids], 1, _SPECK_TRUST)
            found = join([found.take(~small), closer._replace(scores=closer.scores * trust)])
        found = found._replace(scores=found.scores * self._trust(found))
        least = np.minimum(self._classes.min_scores, self._classes.sure_scores)[found.class_ids]
        return found.take(found.scores >= least)

    def _is_speck(self, found: Candidates) -> Mask:
        tiny = boxes.sizes(found.xyxy_px).max(axis=1) < _SPECK_PX
        return tiny & (found.shrinks <= 1) & self._enlarged[found.class_ids]

    def _scan(self, window: Window) -> Candidates:
        """The whole objects that a window owns, at each of its scales."""
        pixels, valid = self._read(window.view_px, window.shrinks[0])
        parts = []
        for shrink in () if _is_blank(pixels) else window.shrinks:
            smaller = _reduced(pixels, round(shrink / window.shrinks[0]))
            found = self._peaks(smaller, valid, window.view_px, shrink)
            found = found.take(window.owns(found.xyxy_px, shrink))
            sides = cut_sides(found.xyxy_px, window.view_px, self._scene.size_px, shrink)
            cut = sides.sum(axis=1) > 0
            parts += [found.take(~cut), *self._look_again(found.take(cut), window.view_px)]
        return join(parts)

    def _look_again(self, pieces: Candidates, view_px: Box) -> Iterable[Candidates]:
        """See whole each object that a seam cuts, in a small view of its own."""
        sure_scores, networks = self._classes.sure_scores, self._classes.networks
        pieces = pieces.take(pieces.scores >= sure_scores[pieces.class_ids] * _PIECE_SHARE)
        pieces = merge(pieces, sure_scores, networks)
        for piece_px, _, class_id, shrink in zip(*pieces, strict=True):
            beyond = cut_sides(piece_px, view_px, self._scene.size_px, shrink)
            reach_px = (
                np.where(beyond, scales.REACH * self._classes.largest_px[class_id], 0)
                + 2 * MARGIN_PX
            )
            wider_px = clip_view(boxes.grown(piece_px, reach_px * shrink), self._scene.size_px)
            found = self._peaks(*self._read(wider_px, shrink), wider_px, shrink)
            whole = ~cut_sides(found.xyxy_px, wider_px, self._scene.size_px, shrink).any(axis=1)
            covers = boxes.intersections(found.xyxy_px, piece_px) > boxes.areas(piece_px) / 3
            yield found.take(whole & covers & (networks[found.class_ids] == networks[class_id]))

    def _read(self, view_px: Box, shrink: float) -> tuple[Pixels, Mask | None]:
        width, height = (math.ceil(side / shrink) for side in boxes.sizes(np.array(view_px)))
        return self._scene.read(view_px, None if shrink == 1 else (width, height))

    def _peaks(self, pixels: Pixels, valid: Mask | None, view_px: Box, shrink: float) -> Candidates:
        """Run the detector, and bring its boxes to the scene's pixels."""
        classes = self._classes
        wanted = [shrink in self._shrinks.get(label, ()) for label in classes.labels]
        floors = np.minimum(classes.min_scores, classes.sure_scores * _PIECE_SHARE)
        floors = np.where(self._enlarged, np.minimum(floors, _HINT_SCORE), floors)
        floors = np.where(self._enlarged if shrink == scales.CLOSE else wanted, floors, math.inf)
        peaks = self._engine.peaks(pixels, self._scene.modality, floors)
        shares = (peaks.xyxy_px / np.tile(pixels.shape[1::-1], 2)).clip(0, 1)
        xyxy_px = shares * np.tile(boxes.sizes(np.array(view_px)), 2) + view_px[:2] * 2
        found = Candidates(xyxy_px, peaks.scores, peaks.class_ids, np.full(len(shares), shrink))
        return found.take((boxes.sizes(xyxy_px) >= 1).all(axis=1) & _on_data(shares, valid))

    def _trust(self, found: Candidates) -> Floats:
        """A class's coarser scales add only what is too large for its finer ones.

        Trust starts at a half for the largest size learnt, and is full at twice that size.
        """
        finest = np.array([self._shrinks.get(label, [0])[0] for label in self._classes.labels])
        excess = self._excess(found) * scales.STEP
        trust = np.where(excess < 1, 0, np.minimum(excess / scales.REACH, 1))
        return np.where(found.shrinks <= finest[found.class_ids], 1, trust)

    def _excess(self, found: Candidates) -> Floats:
        """The size of each box as the detector saw it, over the largest that it learnt."""
        seen_px = boxes.sizes(found.xyxy_px).max(axis=1) / found.shrinks
        return seen_px / self._classes.largest_px[found.class_ids]

    def _detections(self, found: Candidates) -> Detections:
        labels = self._classes.labels[found.class_ids]
        return Detections(found.xyxy_px, labels, found.scores, self._scene.place)


def _is_blank(pixels: Pixels) -> bool:
    return bool(np.ptp(pixels[::16, ::16]) == 0 and np.ptp(pixels) == 0)


def _reduced(pixels: Pixels, factor: int) -> Pixels:
    return pixels if factor == 1 else np.asarray(Image.fromarray(pixels).reduce(factor))


def _on_data(shares: Floats, valid: Mask | None) -> Mask:
    """Whether the centre of each box, or else most of it, lies on valid pixels."""
    if valid is None:
        return np.ones(len(shares), bool)
    steps = np.array([0.2, 0.5, 0.8])[:, None]
    spots = shares[:, None, :2] + steps * boxes.sizes(shares)[:, None]
    x, y = (spots * (np.array(valid.shape[::-1]) - 1e-6)).astype(int).transpose(2, 0, 1)
    samples = valid[y[:, :, None], x[:, None, :]]
    return samples[:, 1, 1] | (samples.mean(axis=(1, 2)) > 0.5)
