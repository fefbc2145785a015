"""The files of a checkpoint's language side: trained parts, and graphs without weights."""

from pathlib import Path
from typing import Literal, get_args

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from overfly.core.arrays import Floats
from overfly.core.errors import SetupError

Part = Literal["embeddings", "heads", "adapters", "trajectory"]
PARTS: tuple[Part, ...] = get_args(Part)
Graph = Literal["encoder", "decoder", "trajectory"]
GRAPHS: tuple[Graph, ...] = get_args(Graph)
# The domain of the graphs' one operator of our own, `Linear`, which binding replaces.
DOMAIN = "overfly"


def graph_path(folder: Path, graph: Graph) -> Path:
    """Where a graph is kept. Its weights are inputs, named as their files name them."""
    return folder / f"{graph}.onnx"


def part_path(folder: Path, part: Part) -> Path:
    """Where a part is kept. Without that file, the part is as the base model has it."""
    return folder / f"{part}.safetensors"


def read_part(folder: Path, part: Part) -> dict[str, Floats]:
    """A part's tensors in float32; none if it was not trained."""
    path = part_path(folder, part)
    if not path.is_file():
        return {}
    try:
        return {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
    except (SafetensorError, OSError) as error:
        raise SetupError(f"{path} is damaged. Copy the checkpoint again.") from error


def misfit(path: Path) -> SetupError:
    """The error for a file that belongs to another model."""
    return SetupError(
        f"{path} does not fit the checkpoint's config or base, or is damaged. Copy it again."
    )
