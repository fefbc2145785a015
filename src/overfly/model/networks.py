"""The frozen networks that a backbone supplies."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn


class Networks(nn.Module, ABC):
    """A base model's encoder, projector and language model."""

    # Each modality's own embedding starts as a copy of this. It takes pixels from -1 to 1.
    patch_embedding: nn.Conv2d
    # A transformers decoder without its head, whose attention has `q_proj` and `v_proj`.
    language: Any
    lm_head: nn.Linear

    @abstractmethod
    def encode(self, patches: Tensor) -> Tensor:
        """Add positions to (views, patches, width) embeddings, and run the encoder."""

    @abstractmethod
    def project(self, features: Tensor) -> Tensor:
        """The encoder's output as (views, view_tokens, hidden size) visual tokens."""
