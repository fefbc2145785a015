"""SmolVLM's networks, from transformers' classes."""

from pathlib import Path

import torch
from torch import Tensor
from transformers import Idefics3ForConditionalGeneration
from transformers.utils.logging import disable_progress_bar

from overfly.model.networks import Networks


class SmolVLMNetworks(Networks):
    """Views always have the encoder's own size, so positions need no bucketing."""

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        super().__init__()
        disable_progress_bar()
        base = Idefics3ForConditionalGeneration.from_pretrained(
            folder, dtype=dtype, attn_implementation="sdpa", use_safetensors=True
        )
        self.stored_names = {parameter: name for name, parameter in base.named_parameters()}
        vision = base.model.vision_model
        self.patch_embedding = vision.embeddings.patch_embedding
        self.positions = vision.embeddings.position_embedding
        self.encoder = vision.encoder
        self.norm = vision.post_layernorm
        self.projector = base.model.connector
        self.language = base.model.text_model
        self.lm_head = base.lm_head

    def encode(self, patches: Tensor) -> Tensor:
        return self.norm(self.encoder(patches + self.positions.weight).last_hidden_state)

    def project(self, features: Tensor) -> Tensor:
        return self.projector(features)
