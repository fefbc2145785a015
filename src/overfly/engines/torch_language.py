"""The language side on torch: for GPUs, and for backbones without ONNX graphs."""

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from overfly.core.arrays import Floats, Ints, Pixels
from overfly.core.checkpoint import Checkpoint
from overfly.core.modality import Modality
from overfly.engines.language import Pass
from overfly.model.trajectory import WIDTH
from overfly.model.vision_language import VisionLanguageModel


class TorchEngine:
    """Runs in bfloat16 on a GPU that has it, and otherwise in float32."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        on_gpu = torch.cuda.is_available()
        half = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._device = torch.device("cuda" if on_gpu else "cpu")
        self._dtype = torch.bfloat16 if half else torch.float32
        self._model = VisionLanguageModel.load(checkpoint, self._dtype).to(self._device)

    @torch.inference_mode()
    def encode(self, views: Pixels, modality: Modality) -> tuple[Floats, Floats]:
        tokens, pooled = self._model.encode(self._tensor(views), modality)
        return _array(tokens), _array(pooled)

    @torch.inference_mode()
    def embed(self, ids: Ints) -> Floats:
        return _array(self._model.embed(self._tensor(ids)))

    def new_cache(self) -> DynamicCache:
        return DynamicCache()

    @torch.inference_mode()
    def extend(self, cache: DynamicCache, step: Pass) -> tuple[Floats, Floats]:
        kept, mask = int(step.positions[0]), None
        if surplus := cache.get_seq_length() - kept:
            cache.crop(-surplus)
        if step.visible is not None:
            seen = np.pad(np.tril(step.visible), ((0, 0), (kept, 0)), constant_values=True)
            mask = self._tensor(seen)[None, None]
        embeds = self._tensor(step.embeds).to(self._dtype)[None]
        positions = self._tensor(step.positions)[None]
        # By position, as the cache's keyword differs between the releases that we support.
        output = self._model.base.language(None, mask, positions, cache, embeds, use_cache=True)
        hidden = output.last_hidden_state[0, self._tensor(step.wanted)]
        return _array(hidden), _array(self._model.logits(hidden))

    @torch.inference_mode()
    def fly(self, inputs: list[Floats], memory: Floats | None) -> tuple[Floats, Floats]:
        assert self._model.trajectory is not None
        if memory is None:
            memory = np.zeros((1, WIDTH), np.float32)
        pose, state = self._model.trajectory(*map(self._tensor, [*inputs, memory]))
        return _array(pose), _array(state)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device)


def _array(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()
