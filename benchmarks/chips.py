"""The inputs of the language benchmarks."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from PIL import Image

from overfly.core.config import LanguageConfig
from overfly.imagery.scene import Scene
from overfly.imagery.simulate import write_harbour

SIDE_PX = 512
PEERS = Path(__file__).parent / "peers"


def stock_command(peers_python: Path, config: LanguageConfig) -> list[str | Path]:
    """Stock transformers needs the base's processor files, which Overfly does not download."""
    patterns = ["*.json", "*.txt", "*.jinja", "*.safetensors"]
    base = snapshot_download(config.base, revision=config.revision, allow_patterns=patterns)
    return [peers_python, PEERS / "stock.py", base]


@contextmanager
def chips(count: int) -> Iterator[list[Path]]:
    """PNG files of simulated SAR, each around a different ship."""
    with tempfile.TemporaryDirectory() as folder:
        harbour = Path(folder, "harbour.tif")
        ships = write_harbour(harbour, seed=7)
        paths = [Path(folder, f"chip-{number}.png") for number in range(count)]
        with Scene.open(harbour, "sar") as scene:
            for ship, path in zip(ships, paths, strict=False):
                centre_px = np.reshape(ship.xyxy_px, (2, 2)).mean(axis=0)
                left, top = (
                    min(max(0, round(centre) - SIDE_PX // 2), side - SIDE_PX)
                    for centre, side in zip(centre_px, scene.size_px, strict=True)
                )
                pixels, _ = scene.read((left, top, left + SIDE_PX, top + SIDE_PX))
                Image.fromarray(pixels).save(path)
        yield paths
