"""Views on their way to the encoder."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from overfly.core.modality import Modality
from overfly.datasets.pixels import read_pixels, view_pixels
from overfly.datasets.sample import View
from overfly.model.backbone import Backbone, Grid
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.loop import Run


class Cut(NamedTuple):
    """Pictures cut into the encoder's views, with those of one modality stacked together."""

    grids: list[Grid]
    stacks: dict[Modality, Tensor]
    # For each view in the pictures' own order, its row in the stacks end to end.
    order: Tensor


def cut_views(views: Sequence[View], backbone: Backbone, tiles: int) -> Cut:
    """Read and tile pictures."""
    grids, pieces = [], []
    # Views of one image mostly follow one another.
    whole = lru_cache(maxsize=1)(read_pixels)
    for view in views:
        pixels = view_pixels(view, whole(view.image, view.modality))
        grids.append(backbone.grid(pixels.shape[1], pixels.shape[0], tiles))
        pieces += [(view.modality, piece) for piece in backbone.views(pixels, grids[-1])]
    rows = sorted(range(len(pieces)), key=lambda row: pieces[row][0])
    stacks = {
        modality: torch.from_numpy(np.stack([pieces[row][1] for row in own]))
        for modality, own in groupby(rows, lambda row: pieces[row][0])
    }
    return Cut(grids, stacks, torch.tensor(rows, dtype=torch.long).argsort())


def encode_cut(model: VisionLanguageModel, cut: Cut) -> tuple[Tensor, Tensor]:
    """Visual tokens and pooled encoder output of every view, in the pictures' order."""
    device = model.input_rows.device
    encoded = [model.encode(x.to(device), modality) for modality, x in cut.stacks.items()]
    tokens, pooled = (torch.cat(part)[cut.order] for part in zip(*encoded, strict=True))
    return tokens, pooled


def encode_all(
    model: VisionLanguageModel, views: Sequence[View], tiles: int, run: Run
) -> Iterator[tuple[Grid, Tensor, Tensor]]:
    """For each picture: its grid, the tokens of its views and its global view's pooled output."""
    accelerator = run.accelerator
    model.to(accelerator.device)
    loader: DataLoader[View] = DataLoader(
        views,  # type: ignore[arg-type]
        batch_size=64 if accelerator.device.type == "cuda" else 2,
        collate_fn=partial(cut_views, backbone=model.backbone, tiles=tiles),
        num_workers=run.workers,
    )
    for done, cut in enumerate(loader):
        with torch.no_grad(), accelerator.autocast():
            tokens, pooled = encode_cut(model, cut)
        counts = [model.backbone.view_count(tuple(grid)) for grid in cut.grids]
        run.progress("Encoding views", done + 1, len(loader))
        for grid, own, mean in zip(
            cut.grids, tokens.split(counts), pooled.split(counts), strict=True
        ):
            yield tuple(grid), own, mean[0]
