"""Train the network that recognises modality, on the training splits of a recipe's sources.

python -m overfly.training.modality RECIPE modality.safetensors
"""

import io
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageFilter
from safetensors.numpy import save_file
from torch import Tensor, nn

from overfly.core.arrays import Floats, Ints, Pixels
from overfly.core.files import atomic_path
from overfly.core.modality import MODALITIES, Modality
from overfly.datasets.sources import Source, read_source
from overfly.imagery import texture
from overfly.imagery.radiometry import Stretch
from overfly.imagery.texture import GROUP, LAYERS, TILE_PX
from overfly.training.schedule import Schedule

# Groups of tiles. Grey optical and infrared are the pair that is hard to tell apart.
GROUPS: dict[Modality, int] = {"opt": 30_000, "sar": 7_000, "ir": 17_000}
SCHEDULE = Schedule(steps=18_000, batch=24, lr=2.5e-3, warmup=0.05)
# The last is optical pictures that the detector takes as infrared. The others are kept out to
# measure how recognition does on sources that it has not seen.
LEFT_OUT = ("hrsid", "rsscn7", "psu-cars", "resisc12-grey")
_MOST_IMAGES = 2000


class TextureNetwork(nn.Module):
    """The network of imagery/texture.py, with batch norms that are folded away on saving."""

    def __init__(self) -> None:
        super().__init__()
        widths = [2, *(width for *_, width in LAYERS)]
        self.convolutions = nn.ModuleList(
            nn.Conv2d(before, width, side, stride, 1, bias=False)
            for before, (side, stride, width) in zip(widths, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:])
        self.hidden = nn.Linear(2 * widths[-1], widths[-1])
        self.head = nn.Linear(widths[-1], len(MODALITIES))

    def forward(self, groups: Tensor) -> Tensor:
        t = groups.flatten(0, 1).float()  # (groups x tiles, height, width)
        centre = t[:, 1:-1, 1:-1]
        around = t[:, :-2, 1:-1] + t[:, 2:, 1:-1] + t[:, 1:-1, :-2] + t[:, 1:-1, 2:]
        inputs = [(centre - 96) / 64, torch.asinh((4 * centre - around) / 2) / 3]
        maps = torch.stack(inputs, dim=-1).permute(0, 3, 1, 2)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            maps = norm(convolution(maps)).relu_()
        cells = maps.permute(0, 2, 3, 1).reshape(len(groups), -1, maps.shape[1])
        pooled = torch.cat([cells.mean(1), cells.amax(1)], dim=1)
        return self.head(self.hidden(pooled).relu())

    def arrays(self) -> dict[str, Floats]:
        """The weights as imagery/texture.py reads them."""
        tensors: dict[str, Any] = {}
        for name, dense in (("hidden", self.hidden), ("head", self.head)):
            tensors |= {f"{name}.kernel": dense.weight.T, f"{name}.bias": dense.bias}
        for index, pair in enumerate(zip(self.convolutions, self.norms, strict=True)):
            fused: Any = nn.utils.fuse_conv_bn_eval(*pair)  # type: ignore[type-var, arg-type]
            tensors[f"{index}.kernel"] = fused.weight.permute(2, 3, 1, 0).flatten(0, 2)
            tensors[f"{index}.bias"] = fused.bias
        return {name: value.detach().half().contiguous().numpy() for name, value in tensors.items()}


def cut_groups(sources: list[Source], rng: np.random.Generator) -> tuple[Pixels, Ints]:
    """Groups of tiles and their labels. A source's share grows with the root of its size."""
    images = [[r.image for r in read_source(source) if r.split == "train"] for source in sources]
    weights = np.sqrt([min(len(paths), _MOST_IMAGES) for paths in images])
    kinds = np.array([source.modality for source in sources])
    jobs = []
    for source, paths, weight in zip(sources, images, weights, strict=True):
        count = int(GROUPS[source.modality] * weight / weights[kinds == source.modality].sum())
        repeats = np.bincount(np.resize(rng.permutation(len(paths)), count))
        jobs += [(paths[i], source.modality, repeats[i]) for i in np.flatnonzero(repeats)]
    with ProcessPoolExecutor() as pool:
        cuts = pool.map(_cut, *zip(*jobs, strict=True), rng.spawn(len(jobs)), chunksize=16)
        groups, modalities = zip(*(pair for cut in cuts for pair in cut), strict=True)
    return np.stack(groups), np.array([MODALITIES.index(modality) for modality in modalities])


def _cut(
    path: Path, modality: Modality, count: int, rng: np.random.Generator
) -> list[tuple[Pixels, Modality]]:
    with Image.open(path) as image:
        colour = image.convert("RGB")
    greys = [colour.convert("L")] * 15 + list(colour.split())
    return [_augment(greys[rng.integers(len(greys))], modality, rng) for _ in range(count)]


def _augment(
    image: Image.Image, modality: Modality, rng: np.random.Generator
) -> tuple[Pixels, Modality]:
    """Tiles of one crop, as another sensor, scale, bit depth or encoder might have given it."""
    crop = _crop(image, rng)
    if rng.random() < 0.08:
        crop = crop.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    values: Floats = np.asarray(crop, np.float32)
    if modality == "opt" and rng.random() < 0.06:
        values, modality = _speckle(values, rng), "sar"
    if modality == "ir" and values.mean() > 70 and rng.random() < 0.2:
        values = 255 - values
    if modality != "sar" and rng.random() < 0.12:
        values = values + rng.normal(0, rng.uniform(0.4, 3), values.shape)
    levels = _retone(values.clip(0, 255), modality, rng)
    levels = _compress(levels, rng) if rng.random() < 0.55 else levels
    tiles = [levels[part] for part in texture.tile_slices(levels.shape)]
    chosen = np.resize(rng.permutation(len(tiles)), GROUP)
    return np.stack([texture.fill_tile(tiles[index]) for index in chosen]), modality


def _crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    scale = 1.0 if rng.random() < 0.65 else np.exp(rng.uniform(np.log(0.35), np.log(1.8)))
    side_px = 2 * TILE_PX if rng.random() < 0.5 else rng.integers(48, 3 * TILE_PX)
    size = np.minimum(image.size, round(side_px / scale))
    corner = rng.integers(np.subtract(image.size, size) + 1)
    crop = image.crop((*corner, *(corner + size)))
    return crop.resize(
        tuple(np.ceil(size * scale).astype(int)), Image.Resampling(int(rng.integers(4)))
    )


def _speckle(values: Floats, rng: np.random.Generator) -> Floats:
    """Rule-made SAR: speckle on an optical scene, so that grain counts and subject does not."""
    looks, grain_px = np.exp(rng.uniform(0, 2.3)), max(rng.uniform(0.3, 2), 1)
    coarse = rng.gamma(looks, 1 / looks, np.ceil(np.divide(values.shape, grain_px)).astype(int))
    grain = Image.fromarray(np.sqrt(coarse).astype(np.float32)).resize(values.shape[::-1])
    contrast = (values + 1) / (values.mean() + 1)
    return rng.uniform(10, 100) * contrast ** rng.uniform(0, 2) * np.asarray(grain)


def _retone(values: Floats, modality: Modality, rng: np.random.Generator) -> Pixels:
    choice = rng.random()
    if choice < (0.35 if modality == "sar" else 0.12):
        # As a file of more than 8 bits reaches the network: SAR as amplitude, power or dB.
        scales = [values + 0.25, values**2 + 0.25, np.log(values + rng.uniform(0.01, 1)) - 9]
        wide = scales[rng.integers(3) if modality == "sar" else 0]
        return Stretch.fit(wide, "opt")(wide)
    if choice < 0.5:
        values = 255 * (values / 255) ** np.exp(rng.normal(0, 0.25)) * rng.uniform(0.75, 1.3)
    return (values + 0.5).clip(0, 255).astype(np.uint8)


def _compress(levels: Pixels, rng: np.random.Generator) -> Pixels:
    file = io.BytesIO()
    if rng.random() < 0.8:
        Image.fromarray(levels).save(file, "JPEG", quality=int(rng.integers(65, 98)))
    else:
        Image.fromarray(levels).save(file, "WEBP", quality=int(rng.integers(70, 95)), method=0)
    return np.asarray(Image.open(file).convert("L"))


def train(groups: Pixels, labels: Ints, schedule: Schedule = SCHEDULE) -> TextureNetwork:
    """Fit the network to groups of tiles, turned, mirrored and shifted at random."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs, targets = torch.from_numpy(groups).to(device), torch.from_numpy(labels).to(device)
    network = TextureNetwork().to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    step, start_s = 0, time.monotonic()
    while (done := schedule.done(step, time.monotonic() - start_s)) < 1:
        optimiser.param_groups[0]["lr"] = schedule.rate(done)
        rows = torch.randint(len(targets), (schedule.batch,), device=device)
        top, left = torch.randint(5, (2,)).tolist()
        batch = inputs[rows][..., top : top + TILE_PX - 4, left : left + TILE_PX - 4]
        batch = batch.rot90(step, (2, 3)).flip([3] if step // 4 % 2 else [])
        with torch.autocast(device, torch.bfloat16):
            logits = network(batch)
        loss = nn.functional.cross_entropy(logits.float(), targets[rows], label_smoothing=0.02)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        step += 1
    print(f"{step} steps on {len(labels)} groups; last loss {loss.item():.3f}")
    return network.cpu().eval()


def main(recipe: Path, output: Path) -> None:
    """Train, and write the weights."""
    from overfly.training.recipe import Recipe

    sources = [source for source in Recipe.read(recipe).sources if source.name not in LEFT_OUT]
    network = train(*cut_groups(sources, np.random.default_rng(0)))
    with atomic_path(output) as scratch:
        save_file(network.arrays(), scratch, {"format_version": "1"})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
