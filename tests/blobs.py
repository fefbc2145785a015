"""A detector whose right answer is known, for testing everything around the network."""

import numpy as np
import rasterio
from rasterio import Affine, features

from overfly.core.config import DetectorConfig, Support
from overfly.engines.dense import Peaks

GROUND = 40
# Two shades a class, so that neighbours can touch.
SHADES = {"vehicle": [(255, 0, 0), (255, 255, 0)], "ship": [(0, 0, 255), (0, 255, 255)]}
CONFIG = DetectorConfig(
    classes=["vehicle", "ship", "person"],
    support=[
        Support(label="vehicle", modality="opt", min_score=0.4, size_px=(20, 80),
                resolution_m=(0.05, 0.2), length_m=(2.5, 20)),
        Support(label="ship", modality="opt", min_score=0.4, size_px=(15, 200),
                resolution_m=(0.3, 4), length_m=(5, 400)),
        Support(label="person", modality="ir", min_score=0.4, size_px=(8, 25)),
    ],
)  # fmt: skip


class Blobs:
    """Boxes patches of pure colour. Like a network, it sees only sizes near those it learnt."""

    def __init__(self):
        self.pixels_seen = 0

    def peaks(self, pixels, modality, min_scores):
        self.pixels_seen += pixels.shape[0] * pixels.shape[1]
        codes = (pixels > 147) @ np.array([1, 2, 4], np.uint8)
        rows = []
        for shape, code in features.shapes(codes, codes > 0, transform=Affine.translation(1, 1)):
            ring = np.array(shape["coordinates"][0]) - 1
            class_id = int(code >= 4)
            smallest, largest = CONFIG.support[class_id].size_px
            if smallest / 3 <= np.ptp(ring, axis=0).max() <= largest * 2:
                rows.append([*ring.min(axis=0), *ring.max(axis=0), 0.9, class_id])
        rows = np.reshape(rows, (-1, 6))
        rows = rows[rows[:, 4] >= min_scores[rows[:, 5].astype(int)]]
        return Peaks(rows[:, :4], rows[:, 4], rows[:, 5].astype(int))


def paint(size_px, **boxes):
    pixels = np.full((size_px[1], size_px[0], 3), GROUND, np.uint8)
    for label, xyxy in boxes.items():
        for index, (x1, y1, x2, y2) in enumerate(np.round(xyxy).astype(int)):
            pixels[y1:y2, x1:x2] = SHADES[label][index % 2]
    return pixels


def utm(resolution_m, east=500_000, north=6_000_000, turn_deg=0):
    scale = Affine.scale(resolution_m, -resolution_m)
    return Affine.translation(east, north) @ Affine.rotation(turn_deg) @ scale


def write_tif(path, pixels, transform, crs="EPSG:32631", **options):
    bands = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **options
    ) as file:
        file.write(bands)
    return path
