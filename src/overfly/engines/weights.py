"""The base model's tensors without torch, and with a checkpoint's adapters merged in."""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from overfly.core.arrays import Floats, Ints
from overfly.core.checkpoint import Checkpoint
from overfly.core.errors import SetupError
from overfly.model.backbone import Backbone
from overfly.model.parts import misfit, part_path, read_part

_TABLE = "model.text_model.embed_tokens.weight"
PATCH_EMBEDDING = "model.vision_model.embeddings.patch_embedding"
_LANGUAGE = "model.text_model."
_HEAD = "lm_head.weight"
# NumPy has no bfloat16, so its bits are kept as integers until they are needed.
_DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


class Weights:
    """Float32 tensors by their names in SmolVLM's files."""

    def __init__(self, checkpoint: Checkpoint, backbone: Backbone) -> None:
        config = checkpoint.config.language
        self.base_files = sorted(backbone.folder.glob("model*.safetensors"))
        self.adapters_path = part_path(checkpoint.folder, "adapters")
        self.lora_scale = config.lora_alpha / config.lora_rank
        self._special_ids = np.array(list(backbone.vocabulary.special_ids.values()))
        self._adapters = read_part(checkpoint.folder, "adapters")
        self._base = {name: t for path in self.base_files for name, t in _mapped(path).items()}
        if self._adapters:
            self._check_adapters(config.lora_rank)

    def __contains__(self, name: str) -> bool:
        return name in self._base

    def __getitem__(self, name: str) -> Floats:
        weight, layer = _widen(self._base[name]), _layer(name)
        if (down := self._adapters.get(f"{layer}.lora_A")) is not None:
            weight += self.lora_scale * self._adapters[f"{layer}.lora_B"] @ down
        if name == _HEAD and self._adapters:
            weight[self._special_ids] = self._adapters["output_rows"]
        return weight

    def embed(self, ids: Ints) -> Floats:
        """Input rows, read without the rest of the table."""
        embeds = _widen(self._base[_TABLE][ids])
        if self._adapters:
            places, rows = np.nonzero(ids[:, None] == self._special_ids)
            embeds[places] = self._adapters["input_rows"][rows]
        return embeds

    def _check_adapters(self, rank: int) -> None:
        rows = len(self._special_ids), self._base[_TABLE].shape[1]
        shapes = {"input_rows": rows, "output_rows": rows}
        for name, tensor in self._base.items():
            if name.startswith(_LANGUAGE) and name.endswith(("q_proj.weight", "v_proj.weight")):
                shapes[f"{_layer(name)}.lora_A"] = rank, tensor.shape[1]
                shapes[f"{_layer(name)}.lora_B"] = tensor.shape[0], rank
        if shapes != {name: tensor.shape for name, tensor in self._adapters.items()}:
            raise misfit(self.adapters_path)


def _layer(name: str) -> str:
    return name.removeprefix(_LANGUAGE).removesuffix(".weight")


def _widen(stored: np.ndarray) -> Floats:
    if stored.dtype.kind == "u":
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32)


def _mapped(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file's tensors, left on disk. The library itself cannot give NumPy bfloat16."""
    try:
        safe_open(path, "np")  # Checks the header against the file.
    except (SafetensorError, OSError) as error:
        raise SetupError(f"{path} is damaged. Delete it, and download it again.") from error
    raw = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    return {
        name: raw[start:][slice(*entry["data_offsets"])]
        .view(_DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in json.loads(raw[8:start].tobytes()).items()
        if entry.get("dtype") in _DTYPES
    }
