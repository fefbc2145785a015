"""Learning folders of classes: new rows of the scene head, with the old scenes replayed."""

import random
import time
from collections.abc import Sequence
from itertools import islice

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.datasets.record import Record
from overfly.datasets.sample import View
from overfly.evaluation.settings import Row
from overfly.evaluation.words import Classify
from overfly.model.vision_language import VisionLanguageModel
from overfly.training.finetune.job import Job, Outcome
from overfly.training.finetune.scoring import Scorer
from overfly.training.heads import MEANS_FILE, regress
from overfly.training.stages import load_model
from overfly.training.views import encode_all

# More turned copies than this add nothing to a linear head.
_VIEWS_PER_SCENE = 160
_LEAST_VIEWS = 4
_REPLAYS_PER_SCENE = 64
_PENALTY = 1e-3


def learn_scenes(records: list[Record], job: Job) -> list[Outcome]:
    """Encode as many views as there is time for, and refit the head."""
    train = [record for record in records if record.split == "train" and record.scene]
    scorer = Scorer([(Classify, Row(exam="classify"), "accuracy")], records, job)
    before = scorer.score(job.start)
    run = job.run("Learning scenes")
    model = load_model(job.checkpoint, run)
    shown = _views(train, random.Random(job.options.seed))
    end_s = time.monotonic() + 60 * job.minutes_left(reserve_s=scorer.took_s + 10)
    features, scenes = [], {record.scene for record in train}
    for _, _, pooled in encode_all(model, [view for view, _ in shown], 1, run):
        features.append(pooled.float().cpu())
        each = len(features) // len(scenes)
        if (each and job.stop.is_set()) or (each >= _LEAST_VIEWS and time.monotonic() > end_s):
            break
    names = [scene for _, scene in shown[: len(features)]]
    _refit(model, job.checkpoint, torch.stack(features), names, train[0].modality)
    model.save(job.checkpoint.folder, ["heads"])
    job.checkpoint.save_config()
    return scorer.outcomes(before, scorer.score(job.checkpoint))


def _views(train: Sequence[Record], rng: random.Random) -> list[tuple[View, str]]:
    """The scenes in turn, so that stopping anywhere leaves them even; turned copies come last."""
    by_scene: dict[str, list[Record]] = {}
    for record in rng.sample(train, len(train)):
        by_scene.setdefault(record.scene or "", []).append(record)
    ranked = [
        (rank, scene, View(image=record.image, modality=record.modality, turn=turn))
        for scene, own in by_scene.items()
        for rank, (turn, record) in enumerate(
            islice(((turn, r) for turn in range(8) for r in own), max(_VIEWS_PER_SCENE, len(own)))
        )
    ]
    return [(view, scene) for _, scene, view in sorted(ranked, key=lambda row: row[:2])]


def _refit(
    model: VisionLanguageModel,
    checkpoint: Checkpoint,
    features: Tensor,
    names: list[str],
    modality: Modality,
) -> None:
    """Stand-ins drawn round each old scene's mean keep the new rows from taking its images."""
    config, path = checkpoint.config.language, checkpoint.folder / MEANS_FILE
    old = len(config.scenes)
    config.scenes += sorted({(modality, name) for name in names} - set(config.scenes))
    targets = torch.tensor([config.scenes.index((modality, name)) for name in names])
    weight, bias = (
        torch.zeros(len(config.scenes), features.shape[1]),
        torch.zeros(len(config.scenes)),
    )
    means, spread = weight.clone(), features.std(0, correction=0)
    if old:
        weight[:old], bias[:old] = (p.detach().cpu() for p in model.heads["scenes"].parameters())
        stored = load_file(checkpoint.part(MEANS_FILE))
        means[:old], spread = stored["means"].float(), stored["spread"].float()
    for row in range(old, len(config.scenes)):
        means[row] = features[targets == row].mean(0)
    own = torch.tensor([kind == modality for kind, _ in config.scenes])
    replayed = own[:old].nonzero()[:, 0].repeat(_REPLAYS_PER_SCENE)
    # The user's images vary as real ones do, which noise of the right size does not.
    centres = {row: features[targets == row].mean(0) for row in set(targets.tolist())}
    residues = features - torch.stack([centres[row] for row in targets.tolist()])
    noise = residues[torch.randint(len(features), replayed.shape)]
    noise = noise + torch.randn_like(noise) * spread
    features = torch.cat([features, means[replayed] + noise * 0.8])
    head = _shifted(weight, bias, features, torch.cat([targets, replayed]), own)
    model.heads["scenes"] = head
    path.write_bytes(save({"means": means.half(), "spread": spread.half()}))


def _shifted(
    weight: Tensor, bias: Tensor, features: Tensor, targets: Tensor, own: Tensor
) -> nn.Linear:
    """The head nearest the old one that fits, with every scene counting alike."""
    mean, scale = features.mean(0), features.std(0, correction=0) + 1e-3
    start = functional.linear(features, weight, bias).masked_fill(~own, -1e4)
    balance = 1 / torch.bincount(targets, minlength=len(own)).clamp(min=1)
    head = regress(
        (features - mean) / scale,
        len(own),
        lambda shift: functional.cross_entropy(start + shift, targets, balance),
        _PENALTY,
    )
    shift = head.weight.detach() / scale * own[:, None]
    offset = head.bias.detach() * own - shift @ mean
    head.load_state_dict({"weight": weight + shift, "bias": bias + offset})
    return head
