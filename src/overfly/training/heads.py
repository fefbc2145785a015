"""The stage that fits the scene and contents heads to the frozen encoder's pooled output."""

import logging
import random
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from overfly.core.boxes import centres, sizes
from overfly.core.config import Strict
from overfly.core.errors import InputError
from overfly.datasets.record import Record
from overfly.datasets.sample import View
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.loop import Run
from overfly.training.views import encode_all

log = logging.getLogger(__name__)
# What `finetune` needs to add scenes without forgetting these, when their images are not at hand.
MEANS_FILE = "scene-means.safetensors"
_PENALTIES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
# Scenes overlap, so this share of each target is spread over all. That flattens the head's
# probabilities, and a factor on its logits makes them true again.
_SMOOTHING = 0.2
_SHARPENINGS = (1, 1.5, 2, 2.5, 3)
_MIN_CROP_PX = 48

# The mean loss of some rows' logits.
Loss = Callable[[Tensor, Tensor], Tensor]


class HeadsStage(Strict):
    """The heads are fitted afresh, to the scenes and contents that the sources name."""

    kind: Literal["heads"] = "heads"
    # How many turned and cropped views each image of a source gives. With none given, one.
    views: dict[str, float] = {}


def train_heads(
    stage: HeadsStage, records: Iterable[Record], model: VisionLanguageModel, run: Run
) -> dict[str, Tensor]:
    """Replace the model's heads and their labels in its config. Give the tensors of MEANS_FILE."""
    shown, views = _views(stage, records, random.Random(run.seed))
    if not any(record.split == "train" for record in shown):
        raise InputError("No training image has a scene or contents. Drop the heads stage.")
    features = torch.stack([pooled for _, _, pooled in encode_all(model, views, 1, run)]).cpu()
    config = model.config
    config.scenes = sorted({(r.modality, r.scene) for r in shown if r.scene and r.split == "train"})
    config.contents = sorted({name for r in shown for name in r.contains or []})
    config.captioned_scenes = sorted({r.scene for r in shown if r.scene and r.typical_caption})
    model.heads, means = nn.ModuleDict(), {}
    if config.scenes:
        rows = [i for i, r in enumerate(shown) if (r.modality, r.scene) in config.scenes]
        own = [shown[row] for row in rows]
        targets, foreign = _scene_targets(own, config.scenes)
        train = [index for index, record in enumerate(own) if record.split == "train"]
        means = _means(features[rows][train], targets[train], len(config.scenes))
        loss, judge = (partial(_scene_loss, targets, foreign, s) for s in (_SMOOTHING, 0))
        model.heads["scenes"] = _fit(features[rows], own, len(config.scenes), loss, judge)
    if config.contents:
        rows = [i for i, r in enumerate(shown) if r.contains is not None]
        own = [shown[row] for row in rows]
        present = np.array([np.isin(config.contents, r.contains or []) for r in own])
        loss = partial(_contents_loss, torch.tensor(present).to(features))
        model.heads["contents"] = _fit(features[rows], own, len(config.contents), loss, loss)
    return means


def _means(features: Tensor, targets: Tensor, scenes: int) -> dict[str, Tensor]:
    means = torch.stack([features[targets == scene].mean(0) for scene in range(scenes)])
    return {
        "means": means.half(),
        "spread": (features - means[targets]).std(0, correction=0).half(),
    }


def _views(
    stage: HeadsStage, records: Iterable[Record], rng: random.Random
) -> tuple[list[Record], list[View]]:
    shown, views = [], []
    for record in records:
        if record.split == "test" or (record.scene is None and record.contains is None):
            continue
        times = stage.views.get(record.source, 0) if stage.views else 1
        times = times if record.split == "train" else min(times, 1)
        for copy in range(int(times + rng.random())):
            shown.append(record)
            views.append(_view(record, rng, varied=copy > 0 or rng.random() > times))
    return shown, views


def _view(record: Record, rng: random.Random, varied: bool) -> View:
    """Crops of boxed objects go down to chips, so that size alone tells no class."""
    view = View(image=record.image, modality=record.modality)
    if not varied:
        return view
    size_px = np.array([record.width_px, record.height_px])
    centre_px, least_px = size_px * (rng.random(), rng.random()), size_px.min() * 0.7
    if record.xyxy_px:
        box = np.array(rng.choice(record.xyxy_px))
        centre_px, least_px = centres(box), max(1.5 * sizes(box).max(), _MIN_CROP_PX)
    elif record.modality == "sar":
        least_px = max(size_px.min() * 0.15, _MIN_CROP_PX)
    extent_px = np.minimum(least_px * (1.3 * size_px.max() / least_px) ** rng.random(), size_px)
    corner_px = (centre_px - extent_px / 2).clip(0, size_px - extent_px)
    crop = tuple(np.hstack([corner_px, corner_px + extent_px]).round().tolist())
    return view.model_copy(update={"crop_xyxy_px": crop, "turn": rng.randrange(8)})


def _scene_targets(
    records: Sequence[Record], scenes: Sequence[tuple[str, str]]
) -> tuple[Tensor, Tensor]:
    """Each record's scene, and the scenes of other modalities, which it is never compared with."""
    targets = [scenes.index((record.modality, record.scene or "")) for record in records]
    foreign = [[modality != record.modality for modality, _ in scenes] for record in records]
    return torch.tensor(targets), torch.tensor(foreign)


def _scene_loss(
    targets: Tensor, foreign: Tensor, smoothing: float, logits: Tensor, rows: Tensor
) -> Tensor:
    own = ~foreign[rows]
    shares = functional.one_hot(targets[rows], own.shape[1]) * (1 - smoothing)
    shares = shares + own * smoothing / own.sum(1, keepdim=True)
    return functional.cross_entropy(logits.masked_fill(~own, -1e4), shares)


def _contents_loss(present: Tensor, logits: Tensor, rows: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, present[rows]) * present.shape[1]


def _fit(
    features: Tensor, records: Sequence[Record], outputs: int, loss: Loss, judge: Loss
) -> nn.Linear:
    """Logistic regression on standardised features, as penalised and sharp as suits `val` best."""
    train = torch.tensor([record.split == "train" for record in records])
    judged = train if train.all() else ~train
    mean, spread = features[train].mean(0), features[train].std(0, correction=0) + 1e-3
    standard = (features - mean) / spread
    fits = []
    for penalty in _PENALTIES[:3] if train.all() else _PENALTIES:
        head = regress(standard[train], outputs, partial(loss, rows=train), penalty)  # type: ignore[call-arg]
        logits = head(standard[judged])
        for sharpening in _SHARPENINGS[:1] if train.all() else _SHARPENINGS:
            fits.append((judge(logits * sharpening, judged).item(), penalty, sharpening, head))
    error, penalty, sharpening, head = min(fits, key=lambda fit: fit[0])
    log.info("A head of %d outputs: penalty %g, loss %.3f", outputs, penalty, error)
    weight, bias = sharpening * head.weight.detach() / spread, sharpening * head.bias.detach()
    head.load_state_dict({"weight": weight, "bias": bias - weight @ mean})
    return head


def regress(
    features: Tensor, outputs: int, loss: Callable[[Tensor], Tensor], penalty: float
) -> nn.Linear:
    head = nn.Linear(features.shape[1], outputs)
    nn.init.zeros_(head.weight)
    optimiser = torch.optim.LBFGS(
        head.parameters(), max_iter=150, history_size=10, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        total = loss(head(features)) + penalty * head.weight.square().sum()
        total.backward()
        return total

    optimiser.step(closure)
    return head
