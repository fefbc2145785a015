"""SmolVLM's tiling and chat format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

from overfly.core.arrays import Ints, Pixels
from overfly.dialect.tokens import SPECIAL_TOKENS
from overfly.model.backbone import Backbone, Grid
from overfly.model.vocabulary import Vocabulary

if TYPE_CHECKING:
    import torch

    from overfly.model.networks import Networks

# The base has a position token for six rows and six columns of tiles.
MAX_SIDE_TILES = 6


@dataclass
class SmolVLM(Backbone):
    """An Idefics3 model. The paper's tokens take the rows that its vocabulary keeps in reserve."""

    controls: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = json.loads((folder / "config.json").read_bytes())
        vision, text = config["vision_config"], config["text_config"]
        tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        added = tokenizer.get_added_tokens_decoder()
        controls = {token.content: number for number, token in added.items()}
        special_ids = {
            token: controls[f"<|reserved_special_token_{place}|>"]
            for place, token in enumerate(SPECIAL_TOKENS)
        }
        return cls(
            folder,
            Vocabulary(tokenizer, special_ids, text["vocab_size"]),
            view_px=vision["image_size"],
            view_tokens=(vision["image_size"] // vision["patch_size"] // config["scale_factor"])
            ** 2,
            context_tokens=text["max_position_embeddings"],
            image_id=controls["<image>"],
            stop_id=controls["<end_of_utterance>"],
            response_lead=" ",
            controls=controls,
        )

    def networks(self, dtype: "torch.dtype") -> "Networks":
        from overfly.model.smolvlm_networks import SmolVLMNetworks

        return SmolVLMNetworks(self.folder, dtype)

    def grid(self, width_px: int, height_px: int, tiles: int = 1) -> Grid:
        across, down = super().grid(width_px, height_px, tiles)
        return min(across, MAX_SIDE_TILES), min(down, MAX_SIDE_TILES)

    def views(self, pixels: Pixels, grid: Grid) -> Pixels:
        picture, side = Image.fromarray(pixels), self.view_px
        whole = np.array(picture.resize((side, side), Image.Resampling.LANCZOS))[None]
        if grid == (1, 1):
            return whole
        across, down = grid
        mosaic = np.asarray(picture.resize((across * side, down * side), Image.Resampling.LANCZOS))
        tiles = mosaic.reshape(down, side, across, side, 3).swapaxes(1, 2)
        return np.concatenate([whole, tiles.reshape(-1, side, side, 3)])

    def view_count(self, grid: Grid) -> int:
        return 1 if grid == (1, 1) else 1 + grid[0] * grid[1]

    def visual_order(self, grid: Grid) -> Ints:
        # The global view is read last.
        return np.roll(np.arange(self.view_count(grid) * self.view_tokens), -self.view_tokens)

    def prompt_ids(self, text: str, grids: Sequence[Grid], first: bool) -> list[int]:
        encode = self.vocabulary.encode
        ids = [self.controls["<|im_start|>"]] if first else encode("\n")
        if grids:
            images = [token for grid in grids for token in self._image_ids(grid)]
            ids += encode("User:") + images + encode(text)
        else:
            ids += encode(f"User: {text}")
        return [*ids, self.stop_id, *encode("\nAssistant:")]

    def _image_ids(self, grid: Grid) -> list[int]:
        fence, view = self.controls["<fake_token_around_image>"], [self.image_id] * self.view_tokens
        across, down = (0, 0) if grid == (1, 1) else grid
        ids = []
        for row in range(1, down + 1):
            for column in range(1, across + 1):
                ids += [fence, self.controls[f"<row_{row}_col_{column}>"], *view]
            ids += self.vocabulary.encode("\n\n" if row == down else "\n")
        return [*ids, fence, self.controls["<global-img>"], *view, fence]
