"""All that differs between base models, behind one interface that needs no torch."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from overfly.core.arrays import Ints, Mask, Pixels
from overfly.core.config import LanguageConfig
from overfly.core.errors import SetupError
from overfly.model.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from overfly.model.networks import Networks

MAX_TILES = 9
BASE_VARIABLE = "OVERFLY_BASE"
BASE_FILES = ["config.json", "processor_config.json", "tokenizer.json", "model*.safetensors"]
BACKBONES = {"smolvlm": ("smolvlm", "SmolVLM"), "deepseek-vl2": ("deepseek", "DeepSeekVL2")}

# Tiles across and down.
Grid = tuple[int, int]
# A prompt and its response; None for the response that is still to be written.
Turn = tuple[str, str | None]


class Chat(NamedTuple):
    """A dialogue as the language model reads it. The arrays have one entry per position."""

    ids: Ints
    # True on the responses and their stop tokens.
    labelled: Mask
    # The row of the images' stacked visual tokens that stands here, or -1 for text.
    visual_rows: Ints
    # The height of that stack: every token of every view, image after image.
    visual_count: int


@dataclass
class Backbone(ABC):
    """A base model's files, its tiling and its chat format."""

    folder: Path
    vocabulary: Vocabulary
    view_px: int
    # Rows that `Networks.project` gives for one view.
    view_tokens: int
    context_tokens: int
    image_id: int
    stop_id: int
    # What the chat format puts before a response's text, and tokenizes with it.
    response_lead: str = ""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> "Backbone":
        """Read the config and the tokenizer, but no weights."""

    @abstractmethod
    def networks(self, dtype: "torch.dtype") -> "Networks":
        """Load the base model's weights."""

    @abstractmethod
    def views(self, pixels: Pixels, grid: Grid) -> Pixels:
        """Cut a picture into (views, view_px, view_px, 3): the global view, then tiles by rows."""

    @abstractmethod
    def view_count(self, grid: Grid) -> int:
        """How many views `views` gives."""

    @abstractmethod
    def visual_order(self, grid: Grid) -> Ints:
        """For each `image_id` of an image, its row among that image's stacked visual tokens."""

    @abstractmethod
    def prompt_ids(self, text: str, grids: Sequence[Grid], first: bool) -> list[int]:
        """A user's turn, images first, up to where the response starts."""

    def grid(self, width_px: int, height_px: int, tiles: int = 1) -> Grid:
        """The paper's tiling: the fewest tiles that hold the picture, or the best of `tiles`."""
        budget = max(1, min(tiles, MAX_TILES))

        def merit(grid: Grid) -> tuple[float, float, int]:
            kept = [
                min(1.0, count * self.view_px / side)
                for count, side in zip(grid, (width_px, height_px), strict=True)
            ]
            return min(kept), max(kept), -math.prod(grid)

        grids = [(x, y) for x in range(1, budget + 1) for y in range(1, budget // x + 1)]
        return max(grids, key=merit)

    def response_ids(self, text: str) -> list[int]:
        """A whole response, with its stop token."""
        return [*self.vocabulary.encode(self.response_lead + text.strip()), self.stop_id]

    def chat(self, grids: Sequence[Grid], turns: Sequence[Turn]) -> Chat:
        """Lay out a dialogue, for training and inference alike. Images open the first turn."""
        ids: list[int] = []
        labelled: list[bool] = []
        for prompt, response in turns:
            asked = self.prompt_ids(prompt.strip(), () if ids else grids, first=not ids)
            answered = [] if response is None else self.response_ids(response)
            ids += asked + answered
            labelled += [False] * len(asked) + [True] * len(answered)
        order: list[Ints] = [np.empty(0, np.int64)]
        count = 0
        for grid in grids:
            order.append(self.visual_order(grid) + count)
            count += self.view_count(grid) * self.view_tokens
        id_array = np.array(ids, np.int64)
        visual_rows = np.full(len(ids), -1)
        visual_rows[id_array == self.image_id] = np.concatenate(order)
        return Chat(id_array, np.array(labelled), visual_rows, count)


def open_backbone(config: LanguageConfig) -> Backbone:
    """The backbone that a config names, downloaded if this is its first use."""
    module, name = BACKBONES[config.backbone]
    kind: type[Backbone] = getattr(import_module(f"overfly.model.{module}"), name)
    folder = _base_folder(config)
    if not _holds_model(folder):
        raise SetupError(
            f"{folder} does not hold the base model {config.base}. It needs config.json, "
            "tokenizer.json and the safetensors weights."
        )
    try:
        return kind.load(folder)
    except (KeyError, ValueError) as error:
        raise SetupError(
            f"{folder} is not a {config.backbone} model, or its config is damaged ({error}). "
            f"It should hold {config.base}."
        ) from error


def _holds_model(folder: Path) -> bool:
    return all(any(folder.glob(name)) for name in BASE_FILES if name != "processor_config.json")


def _base_folder(config: LanguageConfig) -> Path:
    if chosen := os.environ.get(BASE_VARIABLE):
        return Path(chosen)
    if Path(config.base).is_dir():
        return Path(config.base)
    from huggingface_hub.constants import HF_HUB_CACHE

    # The hub's client takes as long to import as the model does to load.
    repository = f"models--{config.base.replace('/', '--')}"
    pinned = Path(HF_HUB_CACHE, repository, "snapshots", config.revision or "main")
    if _holds_model(pinned):
        return pinned
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(config.base, revision=config.revision, allow_patterns=BASE_FILES)
        )
    except Exception as error:  # The hub client has no common base for its errors.
        raise SetupError(
            f"The base model {config.base} could not be downloaded from huggingface.co. "
            f"Check your connection, or set {BASE_VARIABLE} to a folder that holds it. "
            "`overfly detect` works without it."
        ) from error
