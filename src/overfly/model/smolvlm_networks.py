"""SmolVLM's networks, from transformers' classes."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor
from transformers import Idefics3ForConditionalGeneration
from transformers.utils.logging import disable_progress_bar

from overfly.core.errors import SetupError
from overfly.model.networks import Networks


class SmolVLMNetworks(Networks):
    """Views always have the encoder's own size, so positions need no bucketing."""

    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        super().__init__()
        base = _load(folder, dtype)
        self.stored_names = {parameter: name for name, parameter in base.named_parameters()}
        vision = base.model.vision_model
        self.patch_embedding = vision.embeddings.patch_embedding
        self.positions = vision.embeddings.position_embedding
        self.encoder = vision.encoder
        self.norm = vision.post_layernorm
        self.projector = base.model.connector
        self.language = base.model.text_model
        self.lm_head = base.lm_head

    def project(self, features: Tensor) -> Tensor:
        return self.projector(features)


def _load(folder: Path, dtype: torch.dtype) -> Any:
    disable_progress_bar()
    try:
        base, report = Idefics3ForConditionalGeneration.from_pretrained(
            folder,
            dtype=dtype,
            use_safetensors=True,
            attn_implementation="sdpa",
            output_loading_info=True,
        )
    except (SafetensorError, OSError) as error:
        raise SetupError(f"The weights in {folder} are damaged. Download them again.") from error
    # transformers would only warn, and run with random weights.
    if missing := sorted(report["missing_keys"]):
        raise SetupError(f"The weights in {folder} lack {missing[0]}. Download them again.")
    return base
