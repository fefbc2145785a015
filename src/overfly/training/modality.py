"""Train the network that recognises modality, on the training splits of a recipe's sources.

python -m overfly.training.modality recipes/bundled.yaml
"""

import io
import sys
from pathlib import Path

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
from overfly.imagery.texture import LAYERS, TILE_PX

# Grey optical and infrared are the pair that is hard to tell apart.
TILES: dict[Modality, int] = {"opt": 48_000, "sar": 18_000, "ir": 42_000}
STEPS, BATCH, LEARNING_RATE = 9000, 64, 4e-3
_MOST_IMAGES = 1500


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
        self.head = nn.Linear(2 * widths[-1], len(MODALITIES))

    def forward(self, tiles: Pixels) -> Tensor:
        maps = torch.from_numpy(texture.features(tiles)).permute(0, 3, 1, 2)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            maps = norm(convolution(maps)).relu_()
        return self.head(torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], dim=1))

    def arrays(self) -> dict[str, Floats]:
        """The weights as imagery/texture.py reads them."""
        tensors = {"head.kernel": self.head.weight.T, "head.bias": self.head.bias}
        for index, pair in enumerate(zip(self.convolutions, self.norms, strict=True)):
            fused = nn.utils.fuse_conv_bn_eval(*pair)
            tensors[f"{index}.kernel"] = fused.weight.permute(2, 3, 1, 0).flatten(0, 2)
            tensors[f"{index}.bias"] = fused.bias
        return {name: value.detach().half().contiguous().numpy() for name, value in tensors.items()}


def cut_tiles(sources: list[Source], rng: np.random.Generator) -> tuple[Pixels, Ints]:
    """Augmented tiles and their labels. A source's share grows with the root of its size."""
    images = [[r.image for r in read_source(source) if r.split == "train"] for source in sources]
    weights = np.sqrt([min(len(paths), _MOST_IMAGES) for paths in images])
    kinds = np.array([source.modality for source in sources])
    tiles, labels = np.empty((sum(TILES.values()), TILE_PX, TILE_PX), np.uint8), []
    for source, paths, weight in zip(sources, images, weights, strict=True):
        count = int(TILES[source.modality] * weight / weights[kinds == source.modality].sum())
        chosen = rng.permutation(len(paths))[:_MOST_IMAGES]
        for index, repeats in zip(
            *np.unique(np.resize(chosen, count), return_counts=True), strict=True
        ):
            with Image.open(paths[index]) as image:
                colour = image.convert("RGB")
            greys = [colour.convert("L")] * 9 + list(colour.split())
            for _ in range(repeats):
                grey = greys[rng.integers(len(greys))]
                tiles[len(labels)], modality = _augment(grey, source.modality, rng)
                labels.append(MODALITIES.index(modality))
    return tiles[: len(labels)], np.array(labels)


def _augment(
    image: Image.Image, modality: Modality, rng: np.random.Generator
) -> tuple[Pixels, Modality]:
    """One tile as another sensor, scale, bit depth or encoder might have given it."""
    tile = _crop(image, rng)
    if rng.random() < 0.08:
        tile = tile.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
    values = np.asarray(tile, np.float32)
    if modality == "opt" and rng.random() < 0.05:
        values, modality = _speckle(values, rng), "sar"
    if modality == "ir" and values.mean() > 70 and rng.random() < 0.2:
        values = 255 - values
    if modality != "sar" and rng.random() < 0.12:
        values = values + rng.normal(0, rng.uniform(0.4, 3), values.shape)
    levels = _retone(values.clip(0, 255), modality, rng)
    return texture.fill_tile(_compress(levels, rng) if rng.random() < 0.55 else levels), modality


def _crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    scale = 1.0 if rng.random() < 0.65 else np.exp(rng.uniform(np.log(0.35), np.log(1.8)))
    side_px = TILE_PX if rng.random() < 0.95 else rng.integers(48, TILE_PX)
    size = np.minimum(image.size, round(side_px / scale))
    corner = rng.integers(np.subtract(image.size, size) + 1)
    tile = image.crop((*corner, *(corner + size)))
    method = Image.Resampling(rng.integers(4))
    return tile.resize(tuple(np.clip((size * scale).round(), 1, TILE_PX).astype(int)), method)


def _speckle(values: Floats, rng: np.random.Generator) -> Floats:
    """Rule-made SAR: speckle on an optical scene, so that grain counts and subject does not."""
    looks, grain_px = rng.uniform(1, 8), rng.uniform(1, 2)
    coarse = rng.gamma(looks, 1 / looks, (np.divide(values.shape, grain_px) + 1).astype(int))
    grain = Image.fromarray(np.sqrt(coarse).astype(np.float32)).resize(values.shape[::-1])
    return 200 * (values / 255) ** rng.uniform(1, 2) * np.asarray(grain)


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


def train(
    tiles: Pixels, labels: Ints, rng: np.random.Generator, steps: int = STEPS
) -> TextureNetwork:
    """Fit the network to tiles, turned and mirrored at random."""
    torch.manual_seed(0)
    network = TextureNetwork().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.15)
    for _ in range(steps):
        rows = rng.integers(len(labels), size=BATCH)
        batch = np.rot90(tiles[rows], int(rng.integers(4)), (1, 2))[:, :: rng.choice([1, -1])]
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(np.ascontiguousarray(batch))
        loss = nn.functional.cross_entropy(logits.float(), torch.from_numpy(labels[rows]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def main(recipe: Path) -> None:
    """Train, and replace the packaged weights."""
    from overfly.training.recipe import Recipe

    rng = np.random.default_rng(0)
    network = train(*cut_tiles(Recipe.read(recipe).sources, rng), rng)
    with atomic_path(texture.WEIGHTS_FILE) as scratch:
        save_file(network.arrays(), scratch, {"format_version": "1"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
