"""Measure the figures of docs/imagery.md.

python scripts/score_imagery.py modality recipes/bundled.yaml [SPLIT]
python scripts/score_imagery.py scales recipes/bundled.yaml [SPLIT]
"""

import io
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from overfly.core.arrays import Floats
from overfly.core.boxes import iou
from overfly.datasets.record import Record
from overfly.datasets.sources import Source, read_source
from overfly.imagery.scene import Scene

CROP_PX, CROPS_PER_SOURCE, JPEG_QUALITY = 256, 100, 90
SCALES: dict[str, Callable[[Floats], np.ndarray]] = {
    "uint16": lambda amplitude: (amplitude * 200).astype(np.uint16),
    "power": lambda amplitude: (amplitude / 255) ** 2,
    "dB": lambda amplitude: 10 * np.log10((amplitude / 255) ** 2 + 1e-6),
}


def records(source: Source, split: str) -> list[Record]:
    """A source's images in one split."""
    return [record for record in read_source(source) if record.split == split]


def crops(source: Source, split: str, side_px: int) -> Iterator[tuple[str, Image.Image]]:
    """One random crop of each image, as a JPEG without metadata; optical ones also in grey."""
    rng = np.random.default_rng(0)
    found = records(source, split)
    for index in rng.permutation(len(found))[:CROPS_PER_SOURCE]:
        image = Image.open(found[index].image).convert("RGB")
        size = np.minimum(image.size, side_px)
        corner = rng.integers(image.size - size + 1)
        crop = image.crop((*corner, *(corner + size)))
        versions = {source.modality: crop}
        if source.modality == "opt":
            versions["grey opt"] = crop.convert("L").convert("RGB")
        for kind, version in versions.items():
            file = io.BytesIO()
            version.save(file, "JPEG", quality=JPEG_QUALITY)
            yield kind, Image.open(file)


def score_modality(sources: list[Source], split: str, side_px: int = CROP_PX) -> None:
    """Print how often recognition is right. A declined crop is a miss."""
    rights: dict[str, list[bool]] = defaultdict(list)
    for source in sources:
        if source.name == "resisc12-grey":  # Optical pictures that the detector takes as infrared.
            continue
        misses: Counter[str] = Counter()
        for kind, crop in crops(source, split, side_px):
            scene = Scene.open(crop)
            guess = "declined" if scene.declined else scene.modality
            for group in (kind, "all"):
                rights[group].append(guess == source.modality)
            misses.update([] if guess == source.modality else [f"{kind} as {guess}"])
        if misses:
            print(f"  {source.name}: {dict(misses)}")
    for kind, right in sorted(rights.items()):
        print(f"{kind}: {np.mean(right):.1%} of {len(right)}")
    print(f"always optical: {len(rights['opt'] + rights['grey opt']) / len(rights['all']):.1%}")


def score_scales(sources: list[Source], split: str) -> None:
    """Print the F1, at IoU 0.5, of ships in every fourth image, rescaled against 8-bit."""
    from overfly import Agent

    agent, shared, total = Agent(), Counter[str](), Counter[str]()
    for record in records(next(source for source in sources if source.name == "ssdd"), split)[::4]:
        amplitude = np.asarray(Image.open(record.image).convert("L"), np.float32)
        expected = agent.detect(record.image).detections
        for name, convert in SCALES.items():
            found = agent.detect(convert(amplitude)).detections
            total[name] += len(expected or ()) + len(found or ())
            if expected and found:
                pairs = iou(expected.xyxy_px[:, None], found.xyxy_px) >= 0.5
                shared[name] += min(pairs.any(0).sum(), pairs.any(1).sum())
    for name in SCALES:
        print(f"{name}: F1 {2 * shared[name] / total[name]:.3f}")


if __name__ == "__main__":
    from overfly.training.recipe import Recipe

    what, recipe, *rest = sys.argv[1:]
    score = {"modality": score_modality, "scales": score_scales}[what]
    score(Recipe.read(Path(recipe)).sources, rest[0] if rest else "test")
