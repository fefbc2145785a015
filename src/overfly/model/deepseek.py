"""DeepSeek-VL2's tiling and chat format."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image, ImageOps
from tokenizers import Tokenizer

from overfly.core.arrays import Ints, Pixels
from overfly.dialect.tokens import SPECIAL_TOKENS
from overfly.model.backbone import Backbone, Chat, Grid, Turn
from overfly.model.deepseek_config import DeepSeekConfig
from overfly.model.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from overfly.model.networks import Networks

PADDING_GREY = (127, 127, 127)
# With more images than this in a dialogue, the base was trained on one tile for each.
MAX_TILED_IMAGES = 2


@dataclass(kw_only=True)
class DeepSeekVL2(Backbone):
    """A view's visual tokens are its grid by rows, then the row's end and the view separator."""

    config: DeepSeekConfig
    # The tokenizer also has these two with full-width bars, which the chat format does not use.
    user_id: int
    assistant_id: int

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = DeepSeekConfig.read(folder / "config.json")
        language = config.language_config
        tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        known = tokenizer.get_vocab()
        return cls(
            folder,
            Vocabulary(tokenizer, _special_ids(known, language.vocab_size), language.vocab_size),
            view_px=config.vision_config.image_size,
            view_tokens=config.side_tokens**2 + 2,
            context_tokens=language.max_position_embeddings,
            image_id=known["<image>"],
            stop_id=language.eos_token_id,
            config=config,
            user_id=known["<|User|>"],
            assistant_id=known["<|Assistant|>"],
        )

    def networks(self, dtype: "torch.dtype") -> "Networks":
        from overfly.model.deepseek_networks import DeepSeekNetworks
        from overfly.model.deepseek_weights import load_weights

        networks = DeepSeekNetworks(self.config)
        load_weights(networks, self.folder, dtype)
        return networks

    def grid(self, width_px: int, height_px: int, tiles: int = 1) -> Grid:
        """The mosaic that keeps most of the picture's pixels, and then the smallest."""

        def merit(grid: Grid) -> tuple[int, int]:
            scale = min(grid[0] * self.view_px / width_px, grid[1] * self.view_px / height_px)
            kept = int(width_px * scale) * int(height_px * scale)
            return min(kept, width_px * height_px), -math.prod(grid)

        sizes_px = self.config.candidate_resolutions
        grids = [(width // self.view_px, height // self.view_px) for width, height in sizes_px]
        return max([(1, 1), *(grid for grid in grids if math.prod(grid) <= tiles)], key=merit)

    def views(self, pixels: Pixels, grid: Grid) -> Pixels:
        picture = Image.fromarray(pixels)
        whole = self._padded(picture, (1, 1))
        if grid == (1, 1):
            return whole[None]
        rows = np.vsplit(self._padded(picture, grid), grid[1])
        return np.stack([whole, *(tile for row in rows for tile in np.hsplit(row, grid[0]))])

    def view_count(self, grid: Grid) -> int:
        return 1 if grid == (1, 1) else 1 + math.prod(grid)

    def visual_order(self, grid: Grid) -> Ints:
        side, (across, down) = self.config.side_tokens, grid
        row_end, separator = side**2, side**2 + 1
        starts = np.arange(self.view_count(grid)) * self.view_tokens
        views = starts[:, None, None] + np.arange(side**2).reshape(side, side)
        # A single tile is the global view again, so it is encoded once and read twice.
        tiles = views[-across * down :].reshape(down, across, side, side)
        mosaic = tiles.swapaxes(1, 2).reshape(down * side, across * side)
        whole, parts = (
            np.pad(rows, ((0, 0), (0, 1)), constant_values=row_end).ravel()
            for rows in (views[0], mosaic)
        )
        return np.concatenate([whole, [separator], parts])

    def chat(self, grids: Sequence[Grid], turns: Sequence[Turn]) -> Chat:
        """Of many images, only the global views are read."""
        if len(grids) <= MAX_TILED_IMAGES:
            return super().chat(grids, turns)
        chat = super().chat([(1, 1)] * len(grids), turns)
        starts = np.cumsum([0, *map(self.view_count, grids)]) * self.view_tokens
        image, row = np.divmod(chat.visual_rows, self.view_tokens)
        rows = np.where(chat.visual_rows < 0, -1, starts[image] + row)
        return chat._replace(visual_rows=rows, visual_count=int(starts[-1]))

    def prompt_ids(self, text: str, grids: Sequence[Grid], first: bool) -> list[int]:
        texts = ["", *["\n"] * len(grids)]
        texts[-1] += text
        return self.message_ids(texts, grids, first)

    def message_ids(self, texts: Sequence[str], grids: Sequence[Grid], first: bool) -> list[int]:
        """A user's turn with an image between each two texts, which are tokenized apart."""
        encode = self.vocabulary.encode
        texts = [f": {texts[0]}", *texts[1:]]
        ids = [self.config.language_config.bos_token_id] * first + [self.user_id]
        for text, grid in zip(texts[:-1], grids, strict=True):
            ids += encode(text) + [self.image_id] * len(self.visual_order(grid))
        return [*ids, *encode(f"{texts[-1]}\n\n"), self.assistant_id, *encode(":")]

    def _padded(self, picture: Image.Image, grid: Grid) -> Pixels:
        size_px = grid[0] * self.view_px, grid[1] * self.view_px
        # Pillow would round a very thin picture to no pixels at all.
        scale = min(size_px[0] / picture.width, size_px[1] / picture.height)
        if min(picture.size) * scale < 1:
            width, height = (max(1, round(side * scale)) for side in picture.size)
            picture = picture.resize((width, height))
        return np.array(ImageOps.pad(picture, size_px, color=PADDING_GREY))


def _special_ids(known: dict[str, int], vocabulary_size: int) -> dict[str, int]:
    """The base knows `ref` and `det`. The paper's other tokens take rows that have no token."""
    free = itertools.count(max(known.values()) + 1)
    ids = {token: known[token] if token in known else next(free) for token in SPECIAL_TOKENS}
    if next(free) > vocabulary_size:
        raise ValueError("its tokenizer leaves too few rows for the task tokens")
    return ids
