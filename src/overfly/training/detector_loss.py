"""What the detector is taught: in each object, a score that peaks where its box is best."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from overfly.engines.dense import STRIDE_PX
from overfly.model.detector import Detector

# Class ids of rows that are not objects.
PADDING, IGNORED = -1, -2
# The peak's deviation, as a share of the box's side.
_SPREAD = 0.13
_MIN_SPREAD_PX = 2.0


class DetectorLoss(nn.Module):
    """Scores a batch from `training.crops`."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        pixels = {
            modality: x.expand(-1, -1, -1, 3).contiguous().permute(0, 3, 1, 2) / 255
            for modality, x in batch["pixels"].items()
        }
        maps = functional.pixel_shuffle(self.detector(pixels), 2)
        with torch.autocast(maps.device.type, enabled=False):
            return dense_losses(maps, batch["boxes"], batch["complete"])


def dense_losses(maps: Tensor, boxes: Tensor, complete: Tensor) -> dict[str, Tensor]:
    """`boxes` is (batch, n, 6): x1, y1, x2, y2, class id, and 1 if exact or 0 if only rough.

    `complete` is (batch, classes): only there does the lack of a box mean that nothing is there.
    """
    size, classes = maps.shape[-1], complete.shape[1]
    axis_px = (torch.arange(size, device=maps.device) + 0.5) * STRIDE_PX
    nearness, owner, mass = _assign(boxes, axis_px)
    owned = boxes.gather(1, owner.flatten(1)[..., None].expand(-1, -1, 6))
    x1, y1, x2, y2, class_id, exact = owned.unflatten(1, (size, size)).unbind(-1)
    x, y = axis_px, axis_px[:, None]
    iou, giou = _overlap(
        maps[:, :4].clamp(max=8).exp(), torch.stack([x - x1, y - y1, x2 - x, y2 - y], 1)
    )
    objects = (boxes[..., 4] >= 0).sum().clamp(min=len(boxes))
    box_loss = ((1 - giou) * nearness / mass * (0.15 + 0.85 * exact)).sum() / objects

    # A rough box says little about how good a predicted one is.
    quality = torch.where(exact > 0, iou.detach(), iou.detach().clamp(min=0.7))
    own = class_id[:, None] == torch.arange(classes, device=maps.device)[:, None, None]
    own &= nearness[:, None] > 0
    logits = maps[:, 4:]
    target = own * _aligned((logits.detach().sigmoid() * own).sum(1), quality, nearness, owner)
    # What is at the centre of one object is no other, whatever else the set leaves unlabelled.
    judged = complete[..., None, None] & ~_ignored(boxes, axis_px)[:, None]
    judged |= nearness[:, None] > 0.5
    # Large objects cover more cells, and should not count for much more.
    weight = torch.where(own, (4 / mass).sqrt().clamp(max=1.5)[:, None], judged.float())
    focal = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    focal = focal * (logits.sigmoid() - target).abs().clamp(min=1e-6) ** 1.5
    return {"score": (focal * weight).sum() / objects, "box": 5 * box_loss}


def _assign(boxes: Tensor, axis_px: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: its nearness in 0..1 to an object's centre, that object, and its area."""
    centres = (boxes[..., :2] + boxes[..., 2:4]) / 2
    spread = ((boxes[..., 2:4] - boxes[..., :2]) * _SPREAD).clamp(min=_MIN_SPREAD_PX)
    squares = ((axis_px - centres[..., None]) / spread[..., None]) ** 2  # batch, n, 2, size
    bells = torch.exp((squares.amin(-1, keepdim=True) - squares) / 2)
    bells = bells * (boxes[..., 4] >= 0)[..., None, None]
    nearness, owner = (bells[:, :, 1, :, None] * bells[:, :, 0, None, :]).max(1)
    mass = bells.sum(-1).prod(-1).clamp(min=1).gather(1, owner.flatten(1)).view_as(owner)
    return nearness * (nearness > 0.05), owner, mass


def _aligned(score: Tensor, quality: Tensor, nearness: Tensor, owner: Tensor) -> Tensor:
    """Task-aligned targets: an object's best cell gets its IoU, and the others less.

    The network has a say in which cell is best, since labels put centres a few pixels off.
    """

    def best(values: Tensor) -> Tensor:
        values, owners = values.flatten(1), owner.flatten(1)
        tops = torch.zeros_like(values).scatter_reduce(1, owners, values, "amax")
        return tops.gather(1, owners).view_as(owner)

    merit = (score * nearness).sqrt() * quality**6
    return (merit / (best(merit) + 1e-12) * best(quality * (nearness > 0)))[:, None]


def _ignored(boxes: Tensor, axis_px: Tensor) -> Tensor:
    low, high = boxes[..., :2, None] - STRIDE_PX, boxes[..., 2:4, None] + STRIDE_PX
    inside = (axis_px > low) & (axis_px < high) & (boxes[..., 4] == IGNORED)[..., None, None]
    return inside[:, :, 1].float().mT @ inside[:, :, 0].float() > 0


def _overlap(ours: Tensor, true: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes given as distances from one point to their four sides."""

    def area(reach: Tensor) -> Tensor:
        width, height = (reach[:, :2] + reach[:, 2:]).clamp(min=0).unbind(1)
        return width * height

    shared, hull = area(torch.minimum(ours, true)), area(torch.maximum(ours, true)) + 1e-6
    union = area(ours) + area(true) - shared + 1e-6
    return shared / union, shared / union - (hull - union) / hull
