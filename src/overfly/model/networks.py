"""The frozen networks that a backbone supplies."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# The heads read the encoder at so many depths: its last layer alone has lost much of the texture.
_POOLED_DEPTHS = 4
# At each depth, each channel's mean over the patches and its spread.
POOLED_PER_CHANNEL = 2 * _POOLED_DEPTHS


class Networks(nn.Module, ABC):
    """A base model's encoder, projector and language model."""

    # Each modality's own embedding starts as a copy of this. It takes pixels from -1 to 1.
    patch_embedding: nn.Conv2d
    # SigLIP's, from transformers.
    positions: nn.Embedding
    encoder: Any
    norm: nn.LayerNorm
    # A transformers decoder without its head, whose attention has `q_proj` and `v_proj`.
    language: Any
    lm_head: nn.Linear

    def encode(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """From (views, patches, width) embeddings: the encoder's output, and pooled features."""
        hidden, layers = patches + self.positions.weight, self.encoder.layers
        taps = [(len(layers) * n - 1) // _POOLED_DEPTHS for n in range(1, _POOLED_DEPTHS + 1)]
        means, spreads = [], []
        for depth, layer in enumerate(layers):
            hidden = layer(hidden, None)
            for _ in range(taps.count(depth)):
                normed = functional.layer_norm(hidden, hidden.shape[-1:]).float()
                means.append(normed.mean(1))
                spreads.append((normed - means[-1][:, None]).square().mean(1).sqrt())
        return self.norm(hidden), torch.cat(means + spreads, dim=1)

    @abstractmethod
    def project(self, features: Tensor) -> Tensor:
        """The encoder's output as (views, view_tokens, hidden size) visual tokens."""
