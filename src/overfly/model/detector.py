"""The detector: a stem per modality, a slim residual trunk and one dense head."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from overfly.core.files import atomic_path
from overfly.core.modality import MODALITIES, Modality

# Per stage: output width, then each block's inner width. The deep blocks are cheap and give
# the head the 500 px of context that tells a quay from a ship.
_STAGES = ((64, (64,)), (128, (128, 64)), (256, (256, 64)), (256, (128, 128, 128)))
_NECK, _HEAD = 96, 128
# The head runs at stride 8 and predicts 2 x 2 cells, so that crowded objects stay apart.
_CELLS = 4
_PRIOR_LOGIT = -6.0


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    padding = (size - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, bias=False), nn.BatchNorm2d(outputs)
    )


class _Block(nn.Module):
    """A residual block, with ResNet's tensor names."""

    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, inner, stride=stride)
        self.conv2, self.bn2 = _conv(inner, outputs)
        self.downsample = _conv(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(inner)) + self.downsample(x)).relu()


class Detector(nn.Module):
    """Maps pixels in 0..1 to a box and a score per class in each cell."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.stems = nn.ModuleDict({name: _conv(3, 64, 8, 4) for name in MODALITIES})
        self.layers = nn.ModuleList()
        inputs = 64
        for depth, (width, inners) in enumerate(_STAGES):
            first = _Block(inputs, inners[0], width, 2 if depth else 1)
            rest = (_Block(width, inner, width, 1) for inner in inners[1:])
            self.layers.append(nn.Sequential(first, *rest))
            inputs = width
        self.laterals = nn.ModuleList(_conv(width, _NECK, 1) for width, _ in _STAGES[1:])
        self.blend = _conv(_NECK, _NECK)
        self.head = nn.Sequential(_conv(_NECK, _NECK), nn.ReLU(), _conv(_NECK, _HEAD), nn.ReLU())
        self.out = nn.Conv2d(_HEAD, (4 + classes) * _CELLS, 1)
        with torch.no_grad():
            self.out.weight.normal_(std=0.01)
            self.get_parameter("out.bias").fill_(_PRIOR_LOGIT)[: 4 * _CELLS] = math.log(12)

    def forward(self, pixels: Mapping[Modality, Tensor]) -> Tensor:
        """Give (batch, (4 + classes) * 4, height / 8, width / 8), batches in the order given.

        After a pixel shuffle the channels are the log distances in pixels from the cell's centre
        to the left, top, right and bottom of its box, then one logit per class.
        """
        stems = [self.stems[modality](batch) for modality, batch in pixels.items()]
        x = (torch.cat(stems) if len(stems) > 1 else stems[0]).relu()
        features = []
        for layer in self.layers:
            x = layer(x)
            features.append(x)
        fine, middle, coarse = (f(x) for f, x in zip(self.laterals, features[1:], strict=True))
        middle = self.blend(middle + functional.interpolate(coarse, scale_factor=2)).relu()
        x = self.head(fine + functional.interpolate(middle, scale_factor=2))
        # Scores and distances need more than the 8 bits of bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            return self.out(x.float())

    @classmethod
    def load(cls, path: Path, classes: int | None = None) -> Self:
        """Load a network, with fresh channels for any classes past those that it has."""
        tensors = load_file(path)
        detector = cls(classes or len(tensors["out.bias"]) // _CELLS - 4)
        detector._adopt({name: tensors[name] for name in detector.state_dict()})
        return detector

    @classmethod
    def from_resnet(cls, path: Path, classes: int) -> Self:
        """Start from as much of an ImageNet ResNet-18 as fits."""
        detector = cls(classes)
        # Under batch norm a filter's size only sets how slowly it learns, and these are large.
        resnet = {
            name: value / value.std() * value[0].numel() ** -0.5 * 2 if value.ndim == 4 else value
            for name, value in load_file(path).items()
        }
        tensors = {f"layers.{int(k[5]) - 1}{k[6:]}": v for k, v in resnet.items() if "layer" in k}
        for stem in MODALITIES:
            tensors[f"stems.{stem}.0.weight"] = functional.pad(resnet["conv1.weight"], (0, 1, 0, 1))
            tensors |= {f"stems.{stem}.1.{k}": resnet[f"bn1.{k}"] for k in ("weight", "bias")}
        detector._adopt(tensors)
        return detector

    def _adopt(self, tensors: Mapping[str, Tensor]) -> None:
        for name, own in self.state_dict().items():
            if name in tensors:
                shared = tuple(map(slice, map(min, own.shape, tensors[name].shape)))
                own[shared] = tensors[name][shared]

    def save(self, path: Path) -> None:
        """Write the weights in half precision. Vectors are small, and variances need the range."""
        tensors = {
            name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
            for name, tensor in self.state_dict().items()
        }
        with atomic_path(path) as scratch:
            scratch.write_bytes(save(tensors))
