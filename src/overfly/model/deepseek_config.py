"""DeepSeek-VL2's config.json, which leaves out every key that has its default value."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from overfly.core.config import first_fault
from overfly.core.errors import SetupError


class VisionSettings(BaseModel):
    """The SigLIP tower."""

    layers: PositiveInt
    width: PositiveInt
    patch_size: PositiveInt
    mlp_ratio: float
    heads: PositiveInt = 16
    image_size: PositiveInt = 384
    class_token: Literal[False] = False


class ProjectorSettings(BaseModel):
    """Two linear layers on square cells of patches."""

    n_embed: PositiveInt
    input_dim: PositiveInt = 1152
    mlp_ratio: PositiveInt = 1
    downsample_ratio: PositiveInt = 2
    projector_type: Literal["downsample_mlp_gelu"] = "downsample_mlp_gelu"
    depth: Literal[2] = 2


class LanguageSettings(BaseModel):
    """The mixture of experts. A key with one allowed value differs only in the larger models."""

    use_mla: Literal[False] = Field(True, validate_default=True)
    scoring_func: Literal["softmax"] = "softmax"
    topk_method: Literal["greedy"] = "greedy"
    norm_topk_prob: Literal[False] = False
    moe_layer_freq: Literal[1] = 1
    rope_scaling: None = None
    tie_word_embeddings: Literal[False] = False
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    moe_intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    first_k_dense_replace: int
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    n_routed_experts: PositiveInt
    n_shared_experts: PositiveInt
    num_experts_per_tok: PositiveInt
    max_position_embeddings: PositiveInt
    bos_token_id: int
    eos_token_id: int
    hidden_act: str = "silu"
    attention_bias: bool = False
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000.0
    routed_scaling_factor: float = 1.0


class DeepSeekConfig(BaseModel):
    """The keys that change what the model computes. Others are ignored."""

    model_type: Literal["deepseek_vl_v2"]
    language_config: LanguageSettings
    vision_config: VisionSettings
    projector_config: ProjectorSettings
    # Width and height of each mosaic of tiles, in pixels. The earlier wins a tie.
    candidate_resolutions: list[tuple[PositiveInt, PositiveInt]] = Field(min_length=1)
    tile_tag: Literal["2D"] = "2D"
    global_view_pos: Literal["head"] = "head"

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a config, and refuse one of a model that would be computed wrongly."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise SetupError(
                f"{path}: {first_fault(error, 'the file')}. Of the DeepSeek-VL2 models, only "
                "deepseek-ai/deepseek-vl2-tiny is supported. Set `base` to it or to a copy."
            ) from error

    @property
    def side_patches(self) -> int:
        """Patches along a view's side. Pixels that are left over are not seen."""
        return self.vision_config.image_size // self.vision_config.patch_size

    @property
    def side_tokens(self) -> int:
        """Visual tokens along a view's side."""
        return -(-self.side_patches // self.projector_config.downsample_ratio)
