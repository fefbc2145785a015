"""The paper's two stages: patch embeddings, adapters and trajectory decoder, on dialogues."""

import logging
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any, Literal

import numpy as np
import torch
from accelerate import Accelerator
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from overfly.core.errors import InputError
from overfly.datasets.sample import Sample, View
from overfly.dialect.tokens import TRAJECTORY
from overfly.model.backbone import MAX_TILES, Backbone, Chat, Grid
from overfly.model.batch import Batch
from overfly.model.parts import Part
from overfly.model.trajectory import MSE_WEIGHT
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.loop import Run, optimise
from overfly.training.schedule import Schedule
from overfly.training.views import cut_views, encode_all, encode_cut

log = logging.getLogger(__name__)

# Gives every training sample once: shuffled by a seed, or with None in any order.
Samples = Callable[[int | None], Iterator[Sample]]


class LanguageStage(Schedule):
    """With `embeddings` off, `cache` encodes each view once and keeps its tokens on the device."""

    kind: Literal["language"] = "language"
    embeddings: bool = True
    cache: bool = False
    tiles: PositiveInt = Field(1, le=MAX_TILES)
    # Which samples to use. With none given, all.
    tasks: list[str] = []
    modes: list[Literal["paper", "grounded"]] = []
    # Longer dialogues are left out.
    max_tokens: PositiveInt = 4096
    # At 0 all response tokens count alike, as in the paper; at 1 all dialogues do.
    balance: float = Field(0, ge=0, le=1)
    # Factors on the learning rate.
    embeddings_rate: float = 1
    trajectory_rate: float = 1
    # Compile the language model's layers, which pays off on a GPU within minutes.
    compile: bool = False

    def takes(self, sample: Sample) -> bool:
        """Whether the stage trains on a sample."""
        return sample.task in (self.tasks or [sample.task]) and sample.mode in (
            self.modes or [sample.mode]
        )


def train_language(
    stage: LanguageStage, samples: Samples, model: VisionLanguageModel, run: Run
) -> list[Part]:
    """Train the model in place, and name the parts that changed."""

    def usable(seed: int | None) -> Iterator[Sample]:
        flies = model.trajectory is not None
        return (s for s in samples(seed) if stage.takes(s) and (flies or s.flight is None))

    views: dict[View, None] = {}
    total = 0
    for sample in usable(None):
        total += 1
        if stage.cache and not stage.embeddings:
            views.update(dict.fromkeys(sample.views))
    if not total:
        raise InputError(f"The stage {run.name!r} has no samples. Check its tasks and modes.")
    log.info("%s: %d samples, %d cached views", run.name, total, len(views))
    places, tokens = _cache(model, list(views), stage.tiles, run)
    model.heads.requires_grad_(False)
    model.embeddings.requires_grad_(stage.embeddings)
    for layer in model.base.language.layers if stage.compile else ():
        layer.compile(dynamic=True)
    optimise(
        _Loss(model, tokens, run.accelerator),
        _Batches(usable, stage, model.backbone, places, run.share(stage.batch), run.seed),
        stage.over(total),
        run,
        {"model.embeddings.": stage.embeddings_rate, "model.trajectory.": stage.trajectory_rate},
    )
    parts: list[Part] = ["adapters", "trajectory"]
    return [*parts, "embeddings"] if stage.embeddings else parts


def _cache(
    model: VisionLanguageModel, views: Sequence[View], tiles: int, run: Run
) -> tuple[dict[View, tuple[Grid, range]], Tensor | None]:
    """Each view's grid and rows in one stack of tokens."""
    if not views:
        return {}, None
    places, stack, filled = {}, [], 0
    for view, (grid, tokens, _) in zip(views, encode_all(model, views, tiles, run), strict=True):
        places[view] = grid, range(filled, filled + len(tokens))
        stack.append(tokens)
        filled += len(tokens)
    return places, torch.cat(stack)


class _Batches:
    """Call with rising steps. Samples stream, so memory does not grow with the dataset."""

    def __init__(
        self,
        samples: Samples,
        stage: LanguageStage,
        backbone: Backbone,
        places: dict[View, tuple[Grid, range]],
        rows: range,
        seed: int,
    ) -> None:
        self._stream = (sample for epoch in count() for sample in samples(seed * 1000 + epoch))
        self._stage, self._backbone, self._places, self._rows = stage, backbone, places, rows
        self._next_step = 0

    def __call__(self, step: int) -> dict[str, Any]:
        size, backbone = self._stage.batch, self._backbone
        skipped, self._next_step = (step - self._next_step) * size, step + 1
        everyone = list(islice(self._stream, skipped, skipped + size))
        samples = [everyone[row] for row in self._rows]
        views = [view for sample in samples for view in sample.views]
        cut = None if self._places else cut_views(views, backbone, self._stage.tiles)
        grids = iter(cut.grids if cut else [self._places[view][0] for view in views])
        chats = [backbone.chat(list(islice(grids, len(s.views))), s.turns) for s in samples]
        for index, chat in enumerate(chats):
            if len(chat.ids) > self._stage.max_tokens:
                # An empty stand-in keeps the visual tokens of the others in their places.
                chats[index] = Chat(
                    chat.ids[:1], chat.labelled[:1], chat.visual_rows[:1], chat.visual_count
                )
        counts = np.array([chat.labelled.sum() for chat in chats])
        weights = np.repeat(counts.clip(1) ** -float(self._stage.balance), counts)
        # The row of each dialogue's global view, and the dialogues that end in a trajectory.
        firsts = np.cumsum([0, *(chat.visual_count // backbone.view_tokens for chat in chats)])
        ends = [i for i, s in enumerate(samples) if counts[i] and _has_trajectory(s)]
        flights = [(firsts[i], k, f) for k, i in enumerate(ends) if (f := samples[i].flight)]
        return {
            "text": Batch.of(chats, backbone),
            "weights": torch.tensor(weights, dtype=torch.float32),
            "cut": cut,
            "cached": torch.tensor([r for v in views if not cut for r in self._places[v][1]]),
            "flights": [
                torch.tensor(column)
                for column in zip(
                    *((first, k, f.start, f.goal, f.poses) for first, k, f in flights), strict=True
                )
            ],
        }


def _has_trajectory(sample: Sample) -> bool:
    return any(TRAJECTORY in response for _, response in sample.turns)


class _Loss(nn.Module):
    """Cross-entropy on the responses, plus five times the squared error of the poses."""

    def __init__(
        self, model: VisionLanguageModel, cached: Tensor | None, accelerator: Accelerator
    ) -> None:
        super().__init__()
        self.model, self._cached, self._accelerator = model, cached, accelerator

    def forward(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        visual = None
        if self._cached is not None and len(batch["cached"]):
            visual = self._cached[batch["cached"]]
        elif batch["cut"] and batch["cut"].grids:
            visual, _ = encode_cut(self.model, batch["cut"])
        text, weights, flights = batch["text"], batch["weights"], batch["flights"]
        output = self.model(text, visual)
        # Means are over all processes' samples, so that their number does not change the result.
        flown = len(flights[0]) if flights else 0
        own = torch.stack([weights.sum(), weights.new_full((), flown)])
        all_weights, all_flown = self._accelerator.reduce(own, "mean").clamp(min=1e-6)
        errors = nn.functional.cross_entropy(output.logits.float(), text.targets, reduction="none")
        losses = {"text": (errors * weights).sum() / all_weights}
        if flights and visual is not None and self.model.trajectory is not None:
            global_views, hidden_rows, start, goal, poses = flights
            hidden = output.trajectory_hidden[hidden_rows]
            error = self.model.trajectory.loss(
                hidden, visual[global_views].float().mean(1), start, goal, poses
            )
            losses["flight"] = MSE_WEIGHT * error * flown / all_flown
        return losses
