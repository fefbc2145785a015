"""The base model's tensors without torch, and with a checkpoint's adapters merged in."""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Importing it teaches NumPy bfloat16.
import numpy as np
from safetensors import SafetensorError, safe_open

from overfly.core.arrays import Floats
from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import SetupError
from overfly.model.backbone import Backbone
from overfly.model.parts import misfit, part_path, read_part

EMBEDDING_TABLE = "model.text_model.embed_tokens.weight"
PATCH_EMBEDDING = "model.vision_model.embeddings.patch_embedding"
_LANGUAGE = "model.text_model."
_HEAD = "lm_head.weight"


class Weights:
    """Float32 tensors by their names in SmolVLM's files."""

    def __init__(self, checkpoint: Checkpoint, backbone: Backbone) -> None:
        config = checkpoint.config.language
        self.base_files = sorted(backbone.folder.glob("model*.safetensors"))
        self.adapters_path = part_path(checkpoint.folder, "adapters")
        self.lora_scale = config.lora_alpha / config.lora_rank
        self._special_ids = list(backbone.vocabulary.special_ids.values())
        self._adapters = read_part(checkpoint.folder, "adapters")
        opened = [_open(path) for path in self.base_files]
        self._files = {name: file for file in opened for name in file.keys()}  # noqa: SIM118
        if self._adapters:
            self._check_adapters(config.lora_rank)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> Floats:
        weight = self._files[name].get_tensor(name).astype(np.float32)
        layer = name.removeprefix(_LANGUAGE).removesuffix(".weight")
        if (down := self._adapters.get(f"{layer}.lora_A")) is not None:
            weight += self.lora_scale * self._adapters[f"{layer}.lora_B"] @ down
        if name == _HEAD and self._adapters:
            weight[self._special_ids] = self._adapters["output_rows"]
        return weight

    def embedding(self, token: int) -> Floats:
        """One token's input row, read without the rest of the table."""
        if self._adapters and token in self._special_ids:
            return self._adapters["input_rows"][self._special_ids.index(token)]
        return self._slice(EMBEDDING_TABLE)[token : token + 1][0].astype(np.float32)

    def _slice(self, name: str) -> Any:
        return self._files[name].get_slice(name)

    def _check_adapters(self, rank: int) -> None:
        width = self._slice(EMBEDDING_TABLE).get_shape()[1]
        shapes = dict.fromkeys(["input_rows", "output_rows"], (len(self._special_ids), width))
        for name in self._files:
            if name.startswith(_LANGUAGE) and name.endswith(("q_proj.weight", "v_proj.weight")):
                layer = name.removeprefix(_LANGUAGE).removesuffix(".weight")
                outputs, inputs = self._slice(name).get_shape()
                shapes |= {f"{layer}.lora_A": (rank, inputs), f"{layer}.lora_B": (outputs, rank)}
        if shapes != {name: tensor.shape for name, tensor in self._adapters.items()}:
            raise misfit(self.adapters_path)


def _open(path: Path) -> safe_open:
    try:
        return safe_open(path, "np")
    except (SafetensorError, OSError) as error:
        raise SetupError(f"{path} is damaged. Delete it, and download it again.") from error
