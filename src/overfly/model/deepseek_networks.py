"""DeepSeek-VL2's networks, from transformers' classes."""

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn
from transformers import SiglipVisionConfig, SiglipVisionModel
from transformers.models.deepseek_ocr2.configuration_deepseek_ocr2 import DeepseekOcr2TextConfig
from transformers.models.deepseek_ocr2.modeling_deepseek_ocr2 import (
    DeepseekOcr2TextModel,
    DeepseekOcr2TextTopkRouter,
)

from overfly.model.deepseek_config import DeepSeekConfig, LanguageSettings, VisionSettings
from overfly.model.networks import Networks


class DeepSeekNetworks(Networks):
    """Built without memory: the parameters have shapes, and `load_weights` gives them values."""

    def __init__(self, config: DeepSeekConfig) -> None:
        super().__init__()
        projector, language = config.projector_config, config.language_config
        self._side_patches, self._cell = config.side_patches, projector.downsample_ratio
        inner_size = projector.n_embed * projector.mlp_ratio
        with init_empty_weights():
            vision = _tower(config.vision_config)
            self.patch_embedding = vision.embeddings.patch_embedding
            self.positions = vision.embeddings.position_embedding
            self.encoder = vision.encoder
            self.norm = vision.post_layernorm
            # SigLIP's pooling head is in the checkpoint, though DeepSeek-VL2 never runs it.
            self.pool = vision.head
            self.projector = nn.Sequential(
                nn.Linear(projector.input_dim * self._cell**2, inner_size),
                nn.GELU(),
                nn.Linear(inner_size, projector.n_embed),
            )
            self.row_end = nn.Parameter(torch.empty(projector.n_embed))
            self.separator = nn.Parameter(torch.empty(projector.n_embed))
            self.language = _decoder(language)
            self.lm_head = nn.Linear(language.hidden_size, language.vocab_size, bias=False)

    def project(self, features: Tensor) -> Tensor:
        side, cell = self._side_patches, self._cell
        grid = features.transpose(1, 2).unflatten(2, (side, side))  # views, width, rows, columns
        padded = nn.functional.pad(grid, (0, -side % cell, 0, -side % cell))
        # In a cell's vector, each channel's patches stand together.
        cells = nn.functional.pixel_unshuffle(padded, cell).flatten(2).transpose(1, 2)
        tokens = self.projector(cells)
        markers = torch.stack([self.row_end, self.separator]).expand(len(tokens), -1, -1)
        return torch.cat([tokens, markers.to(tokens.dtype)], dim=1)


class _Router(DeepseekOcr2TextTopkRouter):
    """Stays in float32 under autocast, where rounding would change which experts are picked."""

    def forward(self, hidden_states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(hidden_states.device.type, enabled=False):
            return super().forward(hidden_states)


def _tower(settings: VisionSettings) -> SiglipVisionModel:
    config = SiglipVisionConfig(
        hidden_size=settings.width,
        intermediate_size=int(settings.width * settings.mlp_ratio),
        num_hidden_layers=settings.layers,
        num_attention_heads=settings.heads,
        image_size=settings.image_size,
        patch_size=settings.patch_size,
        hidden_act="gelu_pytorch_tanh",
        layer_norm_eps=1e-6,
    )
    return SiglipVisionModel(config)


def _decoder(settings: LanguageSettings) -> DeepseekOcr2TextModel:
    """DeepSeek-OCR 2 has this decoder. transformers' DeepSeek-V2 has only latent attention."""
    dense = settings.first_k_dense_replace
    config = DeepseekOcr2TextConfig(
        **settings.model_dump(include=set(DeepseekOcr2TextConfig().to_dict())),
        rope_parameters={"rope_type": "default", "rope_theta": settings.rope_theta},
        mlp_layer_types=["dense"] * dense + ["sparse"] * (settings.num_hidden_layers - dense),
    )
    decoder = DeepseekOcr2TextModel(config)
    # The grouped kernel needs rows of whole 16-byte words, which is 8 half-precision values.
    if settings.hidden_size % 8 or settings.moe_intermediate_size % 8:
        decoder.set_experts_implementation("eager")
    for layer in decoder.layers[dense:]:
        layer.mlp.gate = _Router(config)
    return decoder
